"""The input statistics that ImageNet weights were trained with."""

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def statistics_for(values: tuple[float, ...], channels: int) -> list[float]:
    """Stored statistics for an input with this many channels: as they are, or else their mean in each."""
    return list(values) if len(values) == channels else [round(sum(values) / len(values), 3)] * channels
