"""What each task adds after the user's layers: a classifier, a U-Net decoder or a detection pyramid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from ..spec.problems import Fault, Place
from ..spec.tasks import Task
from .entries import BlockDefinition, Entry
from .graph import INPUT, Map, Step, dimensions, ops_of
from .kinds.norm import BIAS_FREE_NORMS
from .layer import ShapeFault, Slot, positional
from .terms import Term
from .walk import Frame, Walker, is_sequential

ENDS_THE_MAP = ("global_avg_pool", "adaptive_avg_pool", "flatten", "fc")
PLACE: Place = ("model",)
BARE = {"norm": "none", "activation": "none", "bias": True}
DECODER_CHANNELS = range(32, 257)  # a level has its skip's channels, kept within these
VOLUME_DECODER_CHANNELS = range(8, 257)  # the finest level of a volume is most of the work
DETECTION_STRIDE = 8  # of the finest level
SMALL_IMAGE = 128  # below this, the finest level is twice as fine


@dataclass(frozen=True)
class Body:
    """The model's own steps."""

    steps: list[Step]
    backbone: list[Step]  # the user's layers up to the head, one step each
    grids: tuple[tuple[int, ...], ...] = ()  # detection: the height and width of each level


def decoder_norm(model_norm: str) -> str:
    """The decoder is new, so it has batch norm on any backbone, unless group or instance norm was chosen."""
    return model_norm if model_norm in BIAS_FREE_NORMS else "batch"


def decoder_block(model_norm: str) -> BlockDefinition:
    norm = decoder_norm(model_norm)
    conv = Entry("conv", PLACE, {"conv": "channels", "norm": norm, "activation": "relu", "bias": False})
    return BlockDefinition(PLACE, {"channels": 64}, (conv, conv), "One level of the decoder: two convolutions.")


def build_body(task: Task, entries: Sequence[Entry], walker: Walker, frame: Frame) -> Body:
    if task.dense:
        entries = without_classifier(entries)
    steps, end = walker.walk(entries, frame.labels[INPUT], frame)
    plain = all(is_sequential(step) and not step.name for step in steps)
    if not task.trains:
        return headless_body(steps, plain, walker)
    own_output = walker.record.has_scores or any(entry.uses("outputs") for entry in entries)
    if task.dense:
        return dense_body(task, steps, end, plain, own_output, walker, frame)
    tail = walker.vector_from(end, PLACE, 0, frame, walker.defaults.head or "global_avg_pool")
    end = tail[-1].output if tail else end
    if own_output:
        check_output(end, frame)
    else:
        keys = {"fc": "outputs", "dropout": 0, **BARE} | ({} if plain else {"name": free_label("fc", frame)})
        tail += walker.walk([Entry("fc", PLACE, keys)], end, frame)[0]
    steps += tail
    first_vector = next(index for index, step in enumerate(steps) if not step.output.is_spatial)
    backbone = steps[: next(index for index, step in enumerate(steps) if starts_head(step))]
    if plain:
        sections = {"features": steps[:first_vector], "classifier": steps[first_vector:]}
        steps = [section(name, chains, walker) for name, chains in sections.items() if chains]
    return Body(steps, backbone)


def headless_body(steps: list[Step], plain: bool, walker: Walker) -> Body:
    if not steps:
        raise ShapeFault("features needs at least one layer", "List some under `layers`.")
    backbone = list(takewhile(lambda step: not starts_head(step), steps))
    return Body([section("features", steps, walker)] if plain else steps, backbone)


def section(name: str, steps: Sequence[Step], walker: Walker) -> Step:
    """`features` or `classifier`: the steps as one nn.Sequential."""
    return walker.group(in_order(steps), (), name=name)


def in_order(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Numbers the sites of steps afresh, since they came from several lists."""
    return tuple(replace(step, site=(index,)) for index, step in enumerate(steps))


def starts_head(step: Step) -> bool:
    ops = ops_of(step)
    return not step.output.is_spatial or (len(ops) == 1 and ops[0].kind in ENDS_THE_MAP)


def without_classifier(entries: Sequence[Entry]) -> Sequence[Entry]:
    end = next((index for index, entry in enumerate(entries) if entry.kind in ENDS_THE_MAP), None)
    if end is None:
        return entries
    end = next((index for index, entry in enumerate(entries[:end]) if entry.uses("outputs")), end)
    while end and entries[end - 1].kind == "dropout":
        end -= 1
    return entries[:end]


def check_output(end: Map, frame: Frame) -> None:
    outputs = frame.scope.values["outputs"]
    if end.shape[0] != outputs:
        message = (
            f"the list uses `outputs`, so it must end with {outputs} of them; it ends with {dimensions(end.shape)}"
        )
        raise ShapeFault(message, "Give the last layer `outputs` channels or units, or let the task add that layer.")


def free_label(name: str, frame: Frame) -> str:
    """A name for a layer that the task adds, which none of the user's has."""
    while name in frame.labels:
        name += "_out"
    return name


def dense_body(
    task: Task, steps: list[Step], end: Map, plain: bool, own_output: bool, walker: Walker, frame: Frame
) -> Body:
    """Adds the decoder. A `plain` list becomes one nn.Sequential; with `own_output` it has its last layer already."""
    if not end.is_spatial or not steps:
        raise ShapeFault(
            f"{task.name} needs layers that end on a map", "List some convolutions, outside a block that flattens."
        )
    if own_output and task.head == "boxes":
        raise Fault("a detector's last layer cannot be written with `outputs`", "Leave it out: the task adds it.")
    full_size = frame.labels[INPUT].shape[1:]
    levels = last_at_each_stride(steps, end)
    if task.head == "boxes":
        finest = DETECTION_STRIDE if min(full_size) >= SMALL_IMAGE else DETECTION_STRIDE // 2
        levels = [index for index in levels if min(steps[index].output.jump) >= finest] or levels[-1:]
    if own_output or (task.head == "pixels" and end.shape[1:] == full_size and max(end.jump) == 1):
        levels = levels[-1:]
    for number, index in enumerate(levels[:-1], 1):
        label = steps[index].label or free_label(f"skip{number}", frame)
        steps[index] = replace(steps[index], label=label)
        frame.labels[label] = steps[index].output
    entries, outputs = decoder([steps[index] for index in levels], task.head == "boxes", walker, frame)
    if own_output:
        check_output(end, frame)
    elif task.head == "pixels":
        name = free_label("classifier" if plain else "fc", frame)
        entries.append(Entry("conv", PLACE, {"conv": "outputs", "kernel": 1, "name": name, **BARE}))
    first = steps[levels[0]].output
    if task.head == "pixels" and (first.shape[1:] != full_size or max(first.jump) != 1):
        entries.append(Entry("upsample", PLACE, {"like": INPUT, "mode": "bilinear"}))
    walker.defaults = replace(
        walker.defaults, width=1.0, norm_eps=1e-5, norm=decoder_norm(walker.defaults.norm), drop_path=0.0
    )  # the skips are scaled already
    in_backbone, walker.projection_name = {key: walker.seen[key] for key in ("adds", "blocks")}, "lateral"
    tail, end = walker.walk(entries, end, frame)
    for key, count in in_backbone.items():  # `drop_path` rises over those alone
        walker.seen[key] = count
    grids: tuple[tuple[int, ...], ...] = ()
    if task.head == "boxes":
        if walker.defaults.neck:
            tail += (added := towers(outputs, walker, frame))
            outputs, end = [step.label or "" for step in added], added[-1].output
        tail.append(box_head(outputs[::-1], end, walker, frame))
        grids = tuple(frame.labels[label].shape[1:] for label in outputs[::-1])
    return Body([*([section("features", steps, walker)] if plain else steps), *tail], steps, grids)


def last_at_each_stride(steps: Sequence[Step], end: Map) -> list[int]:
    """The steps that a decoder builds on, finest first. Maps coarser than `end` were the list's own to upsample."""
    last = {step.output.jump: index for index, step in enumerate(steps) if step.output.is_spatial}
    learned = next((index for index, step in enumerate(steps) if any(op.weights for op in ops_of(step))), 0)
    finer = [
        index for jump, index in sorted(last.items()) if math.prod(jump) < math.prod(end.jump) and index >= learned
    ]
    return [*finer, len(steps) - 1]


def decoder(levels: Sequence[Step], pyramid: bool, walker: Walker, frame: Frame) -> tuple[list[Entry], list[str]]:
    """Upsamples from the coarsest level to the finest. Returns its layers, and the name of each level's result."""
    entries: list[Entry] = []
    names: list[str] = []
    neck = walker.defaults.neck
    if neck:  # a feature pyramid: every level is projected to one width, and summed with the coarser one
        norm = decoder_norm(walker.defaults.norm)
        keys = {"conv": neck, "kernel": 1, "norm": norm, "activation": "none", "bias": False}
        entries.append(Entry("conv", PLACE, keys | {"name": free_label("lateral", frame)}))
    for number, level in reversed(list(enumerate(levels, 1))):
        if number < len(levels):
            entries.append(Entry("upsample", PLACE, {"like": level.label}))
            entries.append(Entry(join := "add" if neck else "concat", PLACE, {join: level.label}))
        elif not pyramid:
            continue
        allowed = VOLUME_DECODER_CHANNELS if level.output.axes == 3 else DECODER_CHANNELS
        channels = neck or min(max(level.output.shape[0], allowed[0]), allowed[-1])
        names.append(free_label(f"decode{number}", frame))
        entries.append(Entry("block", PLACE, {"block": "Decode", "channels": channels, "name": names[-1]}))
    return entries, names


def towers(levels: Sequence[str], walker: Walker, frame: Frame) -> list[Step]:
    """A convolution between each level and its boxes, which leaves the level itself general for the finer ones."""
    steps = []
    for number, label in zip(range(len(levels), 0, -1), levels, strict=True):
        source, name = frame.labels[label], free_label(f"tower{number}", frame)
        keys = {"conv": 2 * source.shape[0], "norm": walker.defaults.norm, "activation": "relu", "bias": False}
        (step,), _ = walker.walk([Entry("conv", PLACE, keys | {"name": name})], source, frame)
        steps.append(replace(step, start=label))
    return steps


def box_head(levels: Sequence[str], end: Map, walker: Walker, frame: Frame) -> Step:
    maps, classes = [frame.labels[label] for label in levels], frame.scope.terms["outputs"]
    width, points = 4 + classes.value, [math.prod(map.shape[1:]) for map in maps]
    weights: dict[str, tuple[int, ...]] = {}
    for index, level in enumerate(maps):
        weights |= {f"convs.{index}.weight": (width, level.shape[0], 1, 1), f"convs.{index}.bias": (width,)}
    layer = walker.layer("box_head", PLACE, {}, end, frame)
    others = "".join(f", {{{index + 1}}}" for index in range(len(levels) - 1))
    op = layer.add(
        Slot.MAIN,
        "box_head",
        replace(end, shape=(sum(points), width)),
        *maps[1:],
        callee="BoxHead",
        arguments=positional(channels=Term(tuple(level.shape[0] for level in maps)), num_classes=classes),
        forward=f"{{module}}([{{x}}{others}], {{0}})",
        reads=(INPUT, *levels[1:]),
        weights=weights,
        macs=sum(width * level.shape[0] * count for level, count in zip(maps, points, strict=True)),
        math=(f"points: {' + '.join(dimensions(level.shape[1:], '*') for level in maps)} = {sum(points):,}",),
    )
    return replace(walker.chain((), [op]), name=free_label("head", frame))
