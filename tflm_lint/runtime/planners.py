"""TFLM's two memory planners: where each buffer goes in the arena's head."""

from collections.abc import Callable, Sequence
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
    occupancy = Occupancy(max((request.last for request in requests), default=0))
    offsets = [0] * len(requests)

    def turn(index: int) -> tuple[bool, int, int]:
        # Of two buffers of one size, TFLM places the later one first.
        return requests[index].offline_offset is None, -requests[index].padded_size, -index

    for index in sorted(range(len(requests)), key=turn):
        request = requests[index]
        if size := request.padded_size:
            offset = request.offline_offset
            if offset is None:
                offset = occupancy.first_gap(request.first, request.last, size)
            occupancy.take(request.first, request.last, offset, size)
            offsets[index] = offset
    return offsets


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
