"""One class for each block, and one for the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..network.attributes import align, first
from ..network.build import Architecture, build_network
from ..network.graph import ops_of
from ..network.network import Network
from ..spec.tasks import TASKS
from .constructor import Constructor, signature
from .forward import Forward
from .initialisation import initialisation_lines
from .scope import ClassScope, Parameter


@dataclass(frozen=True)
class ClassSource:
    """The pieces of one generated class."""

    name: str
    note: str | None
    parameters: list[str]
    signature: str
    init: list[str]
    forward: list[str]
    libraries: set[str]  # which of `torch` and `F` it uses


def write_classes(architecture: Architecture, network: Network, init: str) -> list[ClassSource]:
    """Blocks first, the model last.

    The model is built a second time with more classes, and both are written as uses of one class. Whatever depends on
    the number of classes then differs between uses, and so stays an expression.
    """
    twin = build_network(replace(architecture, labels=2 * architecture.labels), [])
    if twin and outline(twin) == outline(network) and (classes := classes_of(architecture, [network, twin], init)):
        return classes
    classes = classes_of(architecture, [network], init)
    assert classes
    return classes


def outline(network: Network) -> list[tuple[int, str, str]]:
    return [(op.id, op.kind, op.callee) for op in network.ops]


def classes_of(architecture: Architecture, networks: Sequence[Network], init: str) -> list[ClassSource] | None:
    """None if something depends on the number of classes in a way that cannot be written."""
    network = networks[0]
    signatures: dict[str, list[Parameter]] = {}
    classes = []
    for name in network.uses:
        uses = [use for each in networks for use in each.uses[name]]
        scope = ClassScope(network.blocks[name], uses)
        constructor = Constructor(network, scope, signatures)
        rows = align({use: use.steps for use in uses})
        # A decoder is made after the backbone's weights are set, and so keeps PyTorch's own initialisation.
        is_decoder = [
            name == architecture.name
            and TASKS[architecture.task].dense
            and any(op.id not in network.backbone_ops for op in ops_of(first(row)))
            for row in rows
        ]
        split = is_decoder.index(True) if True in is_decoder and init != "default" else len(rows)
        before, after = constructor.steps(rows[:split], uses), constructor.steps(rows[split:], uses)
        lines = [*scope.local_variables, *before, *constructor.activation_lines()]
        if name == architecture.name:
            if scope.added:
                return None
            lines += initialisation_lines(init, network, gives_scores=TASKS[architecture.task].trains)
        signatures[name] = scope.parameters
        forward = Forward(network, uses, constructor.flags)
        classes.append(
            ClassSource(
                name=name,
                note=network.blocks[name].note,
                parameters=[parameter.name for parameter in scope.parameters],
                signature=signature(scope.parameters, network.root.input.axes),
                init=lines + after,
                forward=forward.body(),
                libraries=forward.libraries,
            )
        )
    return classes
