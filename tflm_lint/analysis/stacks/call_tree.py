"""The deepest call path from a function."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tflm_lint.analysis.stacks.kernels import LAYER, Kernels
from tflm_lint.analysis.stacks.pointers import Place, Pointers
from tflm_lint.analysis.stacks.results import Depth, Gap, Usage
from tflm_lint.analysis.stacks.tflm_layers import LOGGING, is_tflm, layer_of_function
from tflm_lint.code.destinations import Destinations
from tflm_lint.code.origins import Constants, Origins, Scope
from tflm_lint.code.program import Call, Program
from tflm_lint.core.graphs import postorder
from tflm_lint.image.names import qualified_name, short_name
from tflm_lint.platforms.detect import platforms_of
from tflm_lint.report import Frame

# Past these, a function's further callers share a visit that knows nothing of the path to it.
# That can only turn a pointer or a recursion into a gap.
_MOST_VISITS = 64
_MOST_VISITS_IN_ALL = 8000


class Visit(NamedTuple):
    """A function, with as much of the path to it as decides where its pointers lead."""

    function: int
    place: Place = Place()
    arguments: tuple[tuple[int, Constants | None], ...] = ()
    entered: tuple[int, ...] = ()  # the functions on the path whose recursion is bounded


class Branch(NamedTuple):
    """One call, and the functions that it leads to."""

    depth: int  # what the caller holds during the call
    certain: tuple[Visit, ...]
    possible: tuple[Visit, ...]


class Deepest(NamedTuple):
    """The deepest path from a visit."""

    size: int
    own: int  # the function's own part of that
    callee: Visit | None = None


@dataclass
class Node:
    """A visit's own frame, calls and gaps."""

    frame: int
    with_allowances: int = 0  # how deep its calls out of the image may get
    branches: list[Branch] = field(default_factory=list)
    gaps: set[Gap] = field(default_factory=set)


class CallTree:
    """Expands the calls from a function, and adds up the frames along them."""

    def __init__(
        self,
        program: Program,
        origins: Origins,
        pointers: Pointers,
        kernels: Kernels,
        elsewhere: frozenset[int] = frozenset(),
    ) -> None:
        """`elsewhere` are functions that only ever run on another stack."""
        self._program = program
        self._elsewhere = elsewhere
        self._origins = origins
        self._pointers = pointers
        self._kernels = kernels
        platforms = platforms_of(program.firmware)
        self._failing = set(platforms.all(lambda p: p.fatal + p.throwing))
        self._limits = platforms.table(lambda p: p.recursion) | kernels.recursion_limits
        self._open: list[Visit] = []  # the path to the visit at hand
        self._nodes: dict[Visit, Node] = {}
        self._visits: Counter[int] = Counter()
        self._bounds: dict[Visit, Deepest] = {}
        self._known: dict[Visit, Deepest] = {}

    def usage(self, function: int) -> Usage:
        root = Visit(function, self._place(function, Place(), Destinations()))
        for visit in postorder(root, self._callees, self._bounds):
            self._measure(visit)
            self._open.pop()
        gaps = {gap for visit in postorder(root, self._callees) for gap in self._nodes[visit].gaps}
        return Usage(self._path(root, self._bounds), self._path(root, self._known), frozenset(gaps))

    def has_reached(self, function: int) -> bool:
        return function in self._visits

    def _callees(self, visit: Visit) -> Iterator[Visit]:
        if visit not in self._nodes:
            self._nodes[visit] = self._expand(visit)
            self._open.append(visit)
        for branch in self._nodes[visit].branches:
            yield from branch.certain + branch.possible

    def _expand(self, visit: Visit) -> Node:
        self._visits[visit.function] += 1
        name = self._program.layout.name(visit.function)
        function = self._program.function(visit.function)
        node = Node(function.frame)
        if self._pointers.ends_the_program(visit.function):
            return node
        if function.is_dynamic:
            node.gaps.add(Gap("alloca", name))
        if not function.is_decoded:
            node.gaps.add(Gap("code", name))
        scope = Scope(visit.function, dict(visit.arguments).get)
        for call in function.calls:
            if call.target is not None:
                found: Destinations | None = Destinations(frozenset([call.target]))
            else:
                found = self._pointers.destinations(call, scope, visit.place)
            if found is None:
                node.gaps.add(Gap("pointer", name))
                continue
            certain, possible = (
                tuple(self._enter(targets, call, found, visit, scope))
                for targets in (found.certain, found.possible)
            )
            if found.allowance:
                node.with_allowances = max(node.with_allowances, call.depth + found.allowance)
            node.branches.append(Branch(call.depth, certain, possible))
        return node

    def _enter(
        self, targets: frozenset[int], call: Call, found: Destinations, caller: Visit, scope: Scope
    ) -> Iterator[Visit]:
        for target in sorted(targets - self._elsewhere):
            limit = self._limits.get(short_name(self._program.layout.name(target)))
            if limit and caller.entered.count(target) >= limit:
                continue
            if caller.place.layer == LAYER and self._kernels.is_idle(target):
                continue
            place = self._place(target, caller.place, found)
            if self._visits[target] >= _MOST_VISITS or len(self._nodes) >= _MOST_VISITS_IN_ALL:
                yield Visit(target, place)
                continue
            entered = [*caller.entered, target] if limit else caller.entered
            if place.layer == LOGGING:  # it never leads back, so every round may share it
                entered = [f for f in entered if not is_tflm(self._program.layout.name(f))]
            positions = self._pointers.followed_parameters(target)
            yield Visit(
                function=target,
                place=place,
                arguments=tuple((p, self._origins.argument(call, p, scope)) for p in positions),
                entered=tuple(sorted(entered)),
            )

    def _place(self, function: int, caller: Place, found: Destinations) -> Place:
        guesses = caller.guesses + found.is_guess
        if found.layer == LAYER:
            return Place(LAYER, caller.level + 1, guesses)
        name = self._program.layout.name(function)
        layer = layer_of_function(name) or found.layer or caller.layer
        if layer in (LAYER, "graph", "interpreter"):
            return Place(layer, caller.level, guesses)
        return Place(layer, 0, guesses)  # no kernel is reached from here, so levels are alike

    def _measure(self, visit: Visit) -> None:
        """Its callees have been measured, except those that lead back to it."""
        node = self._nodes[visit]
        own = max(node.frame, node.with_allowances)
        bound, known = Deepest(own, own), Deepest(node.frame, node.frame)
        for depth, certain, possible in node.branches:
            for callee in certain + possible:
                if callee not in self._bounds:
                    node.gaps.add(self._cycle(callee))
                elif (size := depth + self._bounds[callee].size) > bound.size:
                    bound = Deepest(size, depth, callee)
            for callee in certain or self._shallowest(possible):
                name = self._program.layout.name(callee.function)
                is_fatal = name in self._failing
                is_again = callee.entered.count(callee.function) > 1  # a limit, not a fact
                if callee in self._known and not (is_fatal or is_again):
                    size = depth + self._known[callee].size
                    known = Deepest(size, depth, callee) if size > known.size else known
        self._bounds[visit], self._known[visit] = bound, known

    def _cycle(self, start: Visit) -> Gap:
        """Recursion by way of a mere candidate is a doubt about that pointer."""
        cycle = self._open[self._open.index(start) :]
        for caller, callee in zip(cycle, [*cycle[1:], start], strict=True):
            is_certain = any(callee in branch.certain for branch in self._nodes[caller].branches)
            if not is_certain:
                return Gap("pointer", self._program.layout.name(caller.function))
        return Gap("recursion", self._program.layout.name(start.function))

    def _shallowest(self, candidates: tuple[Visit, ...]) -> list[Visit]:
        """Whichever of the candidates is called, the stack gets at least as deep as with this."""
        if not all(candidate in self._known for candidate in candidates):
            return []
        return sorted(candidates, key=lambda candidate: self._known[candidate].size)[:1]

    def _path(self, root: Visit, deepest: dict[Visit, Deepest]) -> Depth:
        frames = []
        visit: Visit | None = root
        while visit:
            symbol = self._program.layout.name(visit.function)
            frames.append(Frame(qualified_name(symbol), deepest[visit].own, symbol=symbol))
            visit = deepest[visit].callee
        return Depth(tuple(frames))
