"""Which layers of a pretrained model train, and at what rate."""

from collections.abc import Iterable

# For each `freeze`, the rates of the head, the last stage and the earlier layers, as shares of `lr`. 0 is frozen.
RATES = {"all": (1, 0, 0), "partial": (1, 0.1, 0), "none": (1, 0.1, 0.01)}


def rate_shares(freeze: str, backbone_share: float | None = None) -> list[float]:
    """With a `backbone_share`, all the pretrained layers that train do so at that share of `lr`."""
    head, *backbone = RATES[freeze]
    return [head, *(share and (backbone_share or share) for share in backbone)]


def rate_share(key: str, shares: Iterable[float], head: Iterable[str], last_stage: Iterable[str]) -> float:
    """The share of `lr` at which the parameter `key` trains."""
    head_rate, last_stage_rate, earlier_rate = shares
    return head_rate if within(key, head) else last_stage_rate if within(key, last_stage) else earlier_rate


def needs_new_filters(channels: int, trained_on: int) -> bool:
    """Grey input loses nothing by summed filters. Any other change of channels gives filters that must be trained."""
    return channels not in (1, trained_on)


def within(key: str, modules: Iterable[str]) -> bool:
    return any(key.startswith(f"{module}.") for module in modules)
