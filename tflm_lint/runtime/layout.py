"""Explains an arena: what is live when, and what its bytes are spent on."""

from collections.abc import Sequence
from itertools import accumulate

from tflm_lint.core.spans import covered
from tflm_lint.model.graph import Operator, Subgraph
from tflm_lint.report import ArenaLayout, Buffer, Share
from tflm_lint.runtime.arena import Arena
from tflm_lint.runtime.lifetimes import NEVER, Timeline
from tflm_lint.runtime.planners import PLANNERS, Request
from tflm_lint.vocabulary import ARENA_ALIGNMENT

_MAX_RECOUNTS = 128  # each looks at every buffer

_Placed = tuple[Request, int]


def live_bytes(requests: Sequence[Request], steps: int) -> list[int]:
    """The padded bytes that are live at each step."""
    changes = [0] * (steps + 1)
    for request in requests:
        changes[max(request.first, 0)] += request.padded_size
        changes[request.last + 1] -= request.padded_size
    return list(accumulate(changes[:-1]))


def explain(
    arena: Arena, timeline: Timeline, requests: Sequence[Request], offsets: Sequence[int]
) -> ArenaLayout:
    live = live_bytes(requests, len(timeline.steps))
    placed = list(zip(requests, offsets, strict=True))
    if any(each.offline_offset is not None for each in requests):
        live = _without_shared_bytes(live, placed)
    # If steps tie, name an operator rather than the entry to a subgraph.
    peak = max(range(len(live)), key=lambda at: (live[at], timeline.steps[at][1] is not None))
    reused = PLANNERS[arena.runtime.planner].reuses_memory
    counted = [(each, at) for each, at in placed if each.first <= peak <= each.last or not reused]
    buffers = tuple(
        Buffer(each.name, each.kind, offset, each.size, max(each.first, 0), max(each.last, 0))
        for each, offset in placed
        if each.size and (each.last != NEVER or not reused)
    )
    return ArenaLayout(
        parts=_parts(arena, counted),
        steps=tuple(_step_name(*step) for step in timeline.steps),
        buffers=buffers,
        peak_step=peak if live[peak] else None,
    )


def _without_shared_bytes(live: Sequence[int], placed: Sequence[_Placed]) -> list[int]:
    """In an offline plan buffers may share bytes. Steps that cannot be the peak are left at 0."""
    counted, most = [0] * len(live), 0
    for step in sorted(range(len(live)), key=lambda step: -live[step])[:_MAX_RECOUNTS]:
        if live[step] < most:
            break
        counted[step] = covered(
            (at, each.padded_size) for each, at in placed if each.first <= step <= each.last
        )
        most = max(most, counted[step])
    return counted


def _parts(arena: Arena, at_peak: Sequence[_Placed]) -> tuple[Share, ...]:
    scratch = sum(each.size for each, _ in at_peak if each.kind == "scratch")
    filled = covered((at, each.size) for each, at in at_peak)
    padded = covered((at, each.padded_size) for each, at in at_peak)
    rounding = (arena.minimum - arena.head - arena.tail) % ARENA_ALIGNMENT
    parts = {
        "activations": filled - scratch,
        "scratch": scratch,
        "persistent data": arena.tail - arena.tail_padding,
        "alignment padding": padded - filled + arena.tail_padding + rounding,
    }
    # Gaps that the planner left, and memory that only planning needs.
    parts["planning overhead"] = arena.minimum - sum(parts.values())
    return tuple(Share(name, size) for name, size in parts.items())


def _step_name(subgraph: Subgraph, operator: Operator | None) -> str:
    if operator is None:
        return f"subgraph {subgraph.index}" if subgraph.index else "input"
    prefix = f"{subgraph.index}:" if subgraph.index else ""
    return f"{prefix}{operator.index} {operator.name}"
