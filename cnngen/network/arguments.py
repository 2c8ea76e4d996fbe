"""The parameters of one use of a block, as the block sees them and as its caller would write them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from ..spec.problems import Fault
from .entries import BlockDefinition
from .graph import Map
from .layer import Defaults, times
from .limits import PastLimit
from .options import read_value
from .terms import ONE, Scope, Term, substitute


@dataclass(frozen=True)
class Arguments:
    """The values of a block's parameters in one use, and the maps at its two ends in each side's own terms."""

    inner: Scope  # by the block's names
    outer: Mapping[str, Term]  # with the caller's source

    def entering(self, source: Map) -> Map:
        return replace(source, channels=self.inner.terms["in_channels"], stride=ONE)

    def leaving(self, source: Map, end: Map) -> Map:
        stride = times(source.stride, for_caller(end.stride, self.outer))
        return replace(end, channels=for_caller(end.channels, self.outer), stride=stride)


def bind(
    block: BlockDefinition, given: Mapping[str, Term], source: Map, defaults: Defaults, outside: Collection[str]
) -> Arguments:
    outer = {"in_channels": replace(source.channels, scaled=True)}
    inner = {"in_channels": Term(source.shape[0], "in_channels", scaled=True)}
    for param, default in block.params.items():
        try:
            term = given.get(param) or read_value(default, Scope(inner, outside))
        except Fault as fault:
            raise PastLimit(fault.at((*block.place, "params", param))) from None
        if param in block.channel_params and type(term.value) is int and term.value > 0:
            term = defaults.scaled(term)
        outer[param] = term if param in given else for_caller(term, outer)
        inner[param] = replace(term, text=param)
    return Arguments(Scope(inner, outside), outer)


def for_caller(term: Term, outer: Mapping[str, Term]) -> Term:
    return replace(term, text=substitute(term.text, outer))
