"""Joins buffers into blocks that share bytes: views, and operators that work in place."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from tflm_lint.model.graph import Operator
from tflm_lint.runtime.in_place import Overwrite, View, changed_bytes, overwrite, views
from tflm_lint.runtime.planners import Request
from tflm_lint.shrink.buffers import Head
from tflm_lint.vocabulary import ARENA_ALIGNMENT

Block = dict[int, int]  # buffers, with their offsets from any common origin
Neighbours = Mapping[int, list[int]]

CUTS = ("SLICE", "SPLIT_V")
_MAX_PAIRS = 300_000


def live_together(buffers: Mapping[int, Request]) -> Neighbours | None:
    """For each buffer, those that are live in one of its steps; None if they are too many."""
    neighbours: dict[int, list[int]] = {}
    live: list[int] = []
    pairs = 0
    for index in sorted(buffers, key=lambda index: buffers[index].first):
        live = [other for other in live if buffers[other].last >= buffers[index].first]
        if (pairs := pairs + len(live)) > _MAX_PAIRS:
            return None
        neighbours[index] = live.copy()
        for other in live:
            neighbours[other].append(index)
        live.append(index)
    return neighbours


class Sharing:
    """Each buffer starts as a block of its own. Two blocks join only if no live byte is lost."""

    def __init__(self, head: Head, neighbours: Neighbours) -> None:
        self._head = head
        self._neighbours = neighbours
        self._block_of = {index: {index: 0} for index in head.buffers}
        self._writers = {index: each for each in head.operators for index in each.outputs}
        self._views: defaultdict[int, list[View]] = defaultdict(list)
        for operator in head.operators:
            for view in views(operator, head.tensors):
                self._views[view.output].append(view)

    @property
    def blocks(self) -> list[Block]:
        return list({id(block): block for block in self._block_of.values()}.values())

    def share(self, apart: Collection[int], is_worth: Callable[[Operator], bool]) -> None:
        """Join what can be joined, except the tensors in `apart`."""
        operators = [each for each in self._head.operators if is_worth(each)]
        live = self.live_bytes()
        operators.sort(key=lambda each: -live[self._head.steps[each.index]])
        # One join can rule out another. Concatenations choose first, then views, then the rest.
        for operator in sorted(operators, key=lambda each: each.name != "CONCATENATION"):
            for output in operator.outputs:
                for view in self._views.get(output, ()):
                    if view.source not in apart and output not in apart:
                        self._join(output, view.source, view.shift)
        inputs = self._inputs_and_their_slices()
        for operator in operators:
            for source, shift in self._overwrites(operator):
                output = operator.outputs[0]
                if source in inputs or source in apart or output in apart:
                    continue
                if self._join(output, source, shift - shift % ARENA_ALIGNMENT):
                    break

    def live_bytes(self) -> list[int]:
        """At each step. No plan of these blocks needs less than the largest."""
        buffers = self._head.buffers
        live = [0] * (max([0, *self._head.steps, *(each.last for each in buffers.values())]) + 1)
        for block in self.blocks:
            reached: dict[int, int] = {}
            for index, start in sorted(block.items(), key=lambda member: member[1]):
                buffer = buffers[index]
                end = start + buffer.padded_size
                for step in range(max(buffer.first, 0), buffer.last + 1):
                    floor = max(start, reached.get(step, start))
                    live[step] += max(end - floor, 0)
                    reached[step] = max(end, floor)
        return live

    def _inputs_and_their_slices(self) -> set[int]:
        found = set(self._head.inputs)
        for operator in self._head.operators:
            if operator.name in CUTS and operator.inputs[0] in found:
                block = self._block_of.get(operator.inputs[0], ())
                found.update(index for index in operator.outputs if index in block)
        return found

    def _overwrites(self, operator: Operator) -> Iterator[tuple[int, int]]:
        """The inputs that the output could lie on, with the shift. The newest comes first."""
        buffers = self._head.buffers
        sources = [index for index in operator.inputs if index >= 0 and index in buffers]
        for source in sorted(sources, key=lambda index: -buffers[index].first):
            if allowed := self._overwrite(operator, source):
                yield source, allowed.shift

    def _overwrite(self, operator: Operator, source: int) -> Overwrite | None:
        head = self._head
        if head.buffers[source].last != head.steps[operator.index] or source in head.outputs:
            return None
        return overwrite(operator, head.tensors, source)

    def _join(self, output: int, source: int, shift: int) -> bool:
        """Put `output` at `shift` from `source`, with all that is joined to either."""
        # Vector instructions rely on the alignment that TFLM gives to every buffer.
        if shift % ARENA_ALIGNMENT or not {output, source} <= self._block_of.keys():
            return False
        moving, staying = self._block_of[output], self._block_of[source]
        distance = staying[source] + shift - moving[output]
        if moving is staying:
            return distance == 0
        if len(moving) > len(staying):
            moving, staying, distance = staying, moving, -distance

        def offset_of(index: int) -> int | None:
            return moving[index] + distance if index in moving else staying.get(index)

        for one in moving:
            for other in self._neighbours[one]:
                if other in staying and (
                    self._destroys(one, other, offset_of) or self._destroys(other, one, offset_of)
                ):
                    return False
        staying |= {index: offset + distance for index, offset in moving.items()}
        self._block_of |= dict.fromkeys(moving, staying)
        return True

    def _destroys(self, new: int, old: int, offset_of: Callable[[int], int | None]) -> bool:
        """Whether writing `new` would change bytes of `old` that are still needed."""
        written, live = self._head.buffers[new], self._head.buffers[old]
        shift = (offset_of(new) or 0) - (offset_of(old) or 0)
        if written.first < live.first:
            return False
        ranges = changed_bytes(new, written.size, self._views.get(new, ()), offset_of)
        if not any(shift + start < live.size and shift + end > 0 for start, end in ranges):
            return False
        allowed = self._overwrite(self._writers[new], old) if new in self._writers else None
        return not (allowed and allowed.allows(shift))
