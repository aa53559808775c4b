"""TFLM's two memory planners: where each buffer goes in the arena's head."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

from tflm_lint.core.sizes import align_up
from tflm_lint.runtime.occupancy import Occupancy
from tflm_lint.vocabulary import ARENA_ALIGNMENT


class Request(NamedTuple):
    """A buffer to be placed. It is live from step `first` to step `last`, inclusive."""

    name: str
    kind: Literal["activation", "scratch"]
    size: int
    first: int
    last: int
    offline_offset: int | None = None

    @property
    def padded_size(self) -> int:
        return align_up(self.size, ARENA_ALIGNMENT)


def plan_greedily(requests: Sequence[Request]) -> list[int]:
    """Offline buffers stay put. The rest, largest first, each take the lowest gap that fits."""
    buffers = ((each.padded_size, each.first, each.last, each.offline_offset) for each in requests)
    return list(_greedy_offsets(tuple(buffers)))


@lru_cache(maxsize=4)  # kernel libraries and builds often ask for the same buffers
def _greedy_offsets(buffers: tuple[tuple[int, int, int, int | None], ...]) -> tuple[int, ...]:
    last_step = max((last for _, _, last, _ in buffers), default=0)
    changes = [0] * (last_step + 2)
    for _, first, last, _ in buffers:
        changes[max(first, 0)] += 1
        changes[last + 1] -= 1
    live = list(accumulate(changes))
    occupancy = Occupancy(last_step, busiest=live.index(max(live)))
    offsets = [0] * len(buffers)

    def turn(index: int) -> tuple[bool, int, int]:
        size, _, _, offline_offset = buffers[index]
        # Of two buffers of one size, TFLM places the later one first.
        return offline_offset is None, -size, -index

    for index in sorted(range(len(buffers)), key=turn):
        size, first, last, offset = buffers[index]
        if size:
            if offset is None:
                offset = occupancy.first_gap(first, last, size)
            occupancy.take(first, last, offset, size)
            offsets[index] = offset
    return tuple(offsets)


def plan_linearly(requests: Sequence[Request]) -> list[int]:
    return list(accumulate((request.padded_size for request in requests), initial=0))[:-1]


class Planner(NamedTuple):
    """One of the memory planners, and what it costs in the arena."""

    struct: str
    plan: Callable[[Sequence[Request]], list[int]]
    working_bytes: int  # temporary memory for each buffer
    max_buffers: int | None
    reuses_memory: bool
    takes_offline_plans: bool


PLANNERS = {
    "greedy": Planner(
        "GreedyMemoryPlanner",
        plan_greedily,
        working_bytes=40,
        max_buffers=None,
        reuses_memory=True,
        takes_offline_plans=True,
    ),
    "linear": Planner(
        "LinearMemoryPlanner",
        plan_linearly,
        working_bytes=0,
        max_buffers=1024,
        reuses_memory=False,
        takes_offline_plans=False,
    ),
}
