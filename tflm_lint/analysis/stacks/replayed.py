"""Adds the known depth to a stack that needs it, with inference replayed where that decides."""

from collections.abc import Sequence
from dataclasses import replace

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.stacks.call_tree import CallTree, Visit
from tflm_lint.analysis.stacks.known_depth import KnownDepth
from tflm_lint.analysis.stacks.results import Stack
from tflm_lint.core.sizes import Margin


def with_known_depths(
    stacks: Sequence[Stack], tree: CallTree, deployments: Sequence[Deployment], wanted: Margin
) -> list[Stack]:
    def completed(stack: Stack) -> Stack:
        margin = stack.margin(wanted)
        if stack.measured is None and (margin is None or margin.met):
            return stack
        is_over = stack.room is not None and stack.usage.bound.size > stack.room
        running = [each for each in stacks if _runs_kernels(tree, each)] if is_over else []
        depths = _replayed(deployments, is_alone=len(running) == 1) if stack in running else {}
        known = KnownDepth(tree, depths)
        replayed = known.with_inference(stack.usage) if depths else None
        return replace(stack, known=known.of(stack.usage), replayed=replayed)

    return [completed(stack) for stack in stacks]


def _runs_kernels(tree: CallTree, stack: Stack) -> bool:
    roots = (part for part in stack.usage.certain[0] if isinstance(part, Visit))
    return any(visit.place.level for root in roots for visit in tree.reached_from(root))


def _replayed(deployments: Sequence[Deployment], is_alone: bool) -> dict[int, int]:
    """Where several stacks run inference, nothing says which has the deepest model."""
    measured = [each.replayed.measure_stack() if each.replayed else {} for each in deployments]
    choose = max if is_alone else min
    functions = {function for depths in measured for function in depths}
    chosen = {f: choose(depths.get(f, 0) for depths in measured) for f in functions}
    return {function: depth for function, depth in chosen.items() if depth}
