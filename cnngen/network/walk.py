"""Expands blocks and infers shapes in one walk, since each needs the other."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..spec.inputs import InputKind
from ..spec.problems import MAX_SHOWN, Fault, Place, Problem, suggest
from . import joins
from .arguments import bind
from .entries import COMMON, JOINS, BlockDefinition, Entry
from .graph import INPUT, Branch, Chain, Group, Join, Map, Op, Part, Site, Step, Use
from .kinds import KINDS
from .layer import Defaults, Layer, Record, ShapeFault, Slot
from .limits import MAX_LAYERS, PastLimit, check_layer_count, check_map, check_nesting
from .terms import ONE, ZERO, Scope, Term, literal

RAW_SCORES = {"norm": Term("none"), "activation": Term("none"), "dropout": ZERO}  # the defaults of an output layer


@dataclass
class Frame:
    """One use of a block, or the model's own list, while it is walked."""

    scope: Scope
    labels: dict[str, Map]
    blocks: tuple[str, ...] = ()  # those that enclose it, outermost first

    def find(self, label: str) -> Map:
        if label not in self.labels:
            raise Fault(
                f"no earlier layer here is named `{label}`", suggest(label, self.labels, "The names so far are")
            )
        return self.labels[label]


@dataclass
class Walker:
    """Turns Entries into Steps and Ops. After a fault it goes on, so that one run reports every problem."""

    blocks: Mapping[str, BlockDefinition]
    defaults: Defaults
    problems: list[Problem]
    totals: Counter[str] = field(default_factory=Counter)  # what an earlier walk had `seen` by its end
    record: Record = field(default_factory=Record)
    seen: Counter[str] = field(default_factory=Counter)  # "adds", and the model's own "blocks", for drop_path
    layers_seen: int = 0
    projection_name: str = "downsample"  # as in torchvision
    failed: bool = False
    uncertain: frozenset[str] = frozenset()  # "channels" or "size" of the running map, after a fault

    def walk(self, entries: Sequence[Entry], source: Map, frame: Frame) -> tuple[list[Step], Map]:
        steps: list[Step] = []
        expected = self.layers_seen
        for entry in entries:  # a quick refusal, from the numbers that are written out
            expected += entry.certain_copies
            check_layer_count(expected, entry.place)
        for index, entry in enumerate(entries):
            following = entries[index + 1] if index + 1 < len(entries) else None
            try:
                self.count(entry)
                new = self.expand(entry, index, source, frame, following)
            except Fault as fault:
                self.report(fault, entry.place)
                new = []
            steps += new
            source = new[-1].output if new else source
            if entry.name and (new or self.failed):
                frame.labels[entry.name] = source
        return steps, source

    def report(self, fault: Fault, place: Place) -> None:
        if len(self.problems) > MAX_SHOWN:
            raise PastLimit(self.problems.pop())
        self.record_fault(fault, place)

    def record_fault(self, fault: Fault, place: Place) -> None:
        uncertain = self.uncertain | ({"size"} if self.record.emptied else set())
        follows_from_earlier = isinstance(fault, ShapeFault) and fault.depends_on & uncertain
        if not follows_from_earlier and fault.at(place) not in self.problems:
            self.problems.append(fault.at(place))
        self.lose_track()

    def lose_track(self) -> None:
        self.failed, self.uncertain = True, ShapeFault.depends_on

    def count(self, entry: Entry) -> None:
        self.layers_seen += 1 + len(entry.branches)
        check_layer_count(self.layers_seen, entry.place)

    def expand(self, entry: Entry, index: int, source: Map, frame: Frame, following: Entry | None) -> list[Step]:
        """The steps of one entry: none, one for each copy, or a group of them."""
        if not entry.kind:
            self.lose_track()
            return []
        when = COMMON["when"].read("when", entry.keys.get("when", True), frame.scope)
        if not when.value:
            return []
        count = COMMON["repeat"].read("repeat", entry.keys.get("repeat", 1), frame.scope)
        if entry.name in frame.labels:
            raise Fault(f"two layers are named `{entry.name}`", "Give each a name of its own.", "name")
        if (options := self.read_options(entry, frame.scope, source.input_kind)) is None:
            return []
        before = self.vector_from(source, entry.place, index, frame) if entry.kind == "fc" and count.value else []
        source = before[-1].output if before else source
        copies: list[Step] = []
        for copy in range(count.value):
            layers_before = self.layers_seen
            if copy:
                self.count(entry)
                has_stride = entry.kind == "block" and "stride" in self.blocks[entry.keys["block"]].params
                options = {**options, "stride": ONE} if has_stride or "stride" in entry.keys else options
            next_up = following if copy == count.value - 1 else None
            if step := self.copy(entry, (index, copy), options, source, frame, next_up):
                original = copies[0].id if copies else step.id
                copies.append(replace(step, original=original) if count.value > 1 else step)
                if copy:  # the rest will be like this one, so too many are refused before they are built
                    rest = (self.layers_seen - layers_before) * (count.value - 1 - copy)
                    check_layer_count(self.layers_seen + rest, entry.place)
                source = step.output
                check_map(source, entry.place)
        # Where the number of copies may differ between uses, they cannot be attributes of their own.
        varies = bool(frame.blocks) and isinstance(entry.keys.get("repeat"), str)
        if copies and "repeat" in entry.keys and (entry.name or varies):
            copies = [self.group(copies, (index, 0), count)]
        if copies and ("when" in entry.keys or entry.name or "note" in entry.keys):
            condition = when.text if "when" in entry.keys else None
            copies = [replace(step, when=condition, name=entry.name, label=entry.name) for step in copies]
            copies[0] = replace(copies[0], note=entry.keys.get("note"))
        return before + copies

    def read_options(self, entry: Entry, scope: Scope, kind: InputKind) -> dict[str, Term] | None:
        terms, failed = {}, False
        for key, option in entry.options.items():
            try:
                if key in entry.keys:
                    terms[key] = option.for_input(kind).read(key, entry.keys[key], scope)
                elif option.default is not None:
                    terms[key] = literal(option.default)
            except Fault as fault:
                self.report(fault, entry.place)
                failed = True
        return None if failed else terms

    def vector_from(self, source: Map, place: Place, index: int, frame: Frame, head: str | None = None) -> list[Step]:
        """The head that a map needs before a fully connected layer."""
        if not source.is_spatial:
            return []
        self.record.defaults_used.add("head")
        pooled = source.is_one_cell and source.fixed_size
        pools = (head or self.defaults.head) == "global_avg_pool" and not pooled
        entries = [Entry(kind, place) for kind in (["global_avg_pool", "flatten"] if pools else ["flatten"])]
        steps, _ = self.walk(entries, source, frame)
        return [replace(step, site=(index, position - len(steps))) for position, step in enumerate(steps)]

    def copy(
        self, entry: Entry, site: Site, options: dict[str, Term], source: Map, frame: Frame, following: Entry | None
    ) -> Step | None:
        if entry.kind in JOINS:
            return self.join(entry, site, options["project"].value, source, frame)
        if entry.kind == "block":
            use = self.use(entry, options, source, frame)
            return self.chain(site, [use])
        kind = KINDS[entry.kind]
        if kind.takes == "map" and not source.is_spatial:
            fix = "Move it before the flatten or the first fc."
            raise ShapeFault(f"{kind.name} needs a map, but gets a vector of {source.shape[0]}", fix)
        if kind.sets_channels and options[kind.name].scores:
            options, self.record.has_scores = RAW_SCORES | options, True
        layer = self.layer(kind.name, entry.place, options, source, frame)
        layer.next_kind = following.kind if following and "when" not in following.keys else None
        kind.build(layer)
        if kind.sets_channels:
            self.uncertain -= {"channels"}
        return self.chain(site, layer.ops) if layer.ops else None

    def layer(self, kind: str, place: Place, options: Mapping[str, Term], source: Map, frame: Frame) -> Layer:
        return Layer(kind, place, options, self.defaults, source, self.record, frame.find, bool(frame.blocks))

    def chain(self, site: Site, parts: Sequence[Part]) -> Chain:
        return Chain(id=self.record.new_id(), site=site, output=parts[-1].output, parts=tuple(parts))

    def group(self, steps: Sequence[Step], site: Site, count: Term | None = None, **details: Any) -> Group:
        chains = tuple(step for step in steps if isinstance(step, Chain) and is_sequential(step))
        if len(chains) < len(steps):
            fix = "Put the layer in a block and repeat that, or repeat it by a plain number and without a name."
            raise Fault("a join, or a layer with `like`, cannot be repeated in one nn.Sequential", fix, "repeat")
        return Group(
            id=self.record.new_id(), site=site, output=chains[-1].output, chains=chains, count=count, **details
        )

    def use(self, entry: Entry, given: Mapping[str, Term], source: Map, frame: Frame) -> Use:
        name = entry.keys["block"]
        check_nesting(name, frame.blocks, entry.place)
        block, identifier = self.blocks[name], self.record.new_id()
        arguments = bind(block, given, source, self.defaults, frame.scope.outside or frame.scope.terms)
        start = arguments.entering(source)
        steps, end = self.walk(block.entries, start, Frame(arguments.inner, {INPUT: start}, (*frame.blocks, name)))
        self.seen["blocks"] += not frame.blocks
        output = arguments.leaving(source, end)
        return Use(identifier, (Slot.MAIN,), name, arguments.outer, frozenset(given), tuple(steps), source, output)

    def join(self, entry: Entry, site: Site, project: bool, source: Map, frame: Frame) -> Join:
        if entry.branches:
            walked = [self.walk(branch, source, frame) for branch in entry.branches]
            branches = [Branch(None, tuple(steps), end) for steps, end in walked]
            skips = [not branch for branch in entry.branches]
        else:
            label = entry.keys[entry.kind]
            branches, skips = [Branch(label, (), frame.find(label)), Branch(None, (), source)], [True, False]
        if entry.kind == "add":
            target = branches[skips.index(False) if False in skips else 0].output
            rate, has_skip = self.drop_rate(), any(skips)
            for position, branch in enumerate(branches):
                layer = self.layer("conv", entry.place, {}, branch.output, frame)
                extra: list[Step] = []
                if project and (condition := joins.project(layer, target)):
                    chain = self.chain((0,), layer.ops)
                    extra.append(self.group([chain], (MAX_LAYERS, 0), name=self.projection_name, when=condition.text))
                if rate is not None and has_skip and not skips[position]:
                    extra.append(self.chain((MAX_LAYERS, 1), [joins.drop_path(layer, rate)]))
                branches[position] = Branch(branch.start, (*branch.steps, *extra), layer.map)
        maps = [branch.output for branch in branches]
        op = joins.combine(self.layer(entry.kind, entry.place, {}, maps[0], frame), maps, running=not entry.branches)
        return Join(id=self.record.new_id(), site=site, output=op.output, branches=tuple(branches), op=op)

    def drop_rate(self) -> float | None:
        """Counts an `add`, and gives its rate of stochastic depth."""
        self.seen["adds"] += 1
        if not self.defaults.drop_path:
            return None
        if self.defaults.drop_path_over == "blocks":
            progress = self.seen["blocks"] / max(self.totals["blocks"], 1)
        else:
            progress = (self.seen["adds"] - 1) / (self.totals["adds"] - 1) if self.totals["adds"] > 1 else 1
        return round(self.defaults.drop_path * progress, 4)


def is_sequential(step: Step) -> bool:
    """Whether the step can stand in an nn.Sequential: each part takes only the part before."""
    return isinstance(step, Chain) and not any(isinstance(part, Op) and part.reads for part in step.parts)
