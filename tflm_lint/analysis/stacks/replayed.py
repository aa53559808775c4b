"""Adds the known depth to a stack that needs it, with inference replayed where that decides."""

from collections.abc import Sequence
from dataclasses import replace

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.stacks.call_tree import CallTree, Visit
from tflm_lint.analysis.stacks.interrupts import CONTEXT_SWITCH
from tflm_lint.analysis.stacks.known_depth import KnownDepth
from tflm_lint.analysis.stacks.results import Stack
from tflm_lint.arch.instructions import WORD
from tflm_lint.core.sizes import Margin
from tflm_lint.replay.results import StackUse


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
        known = KnownDepth(tree, {function: use.deepest for function, use in depths.items()})
        replayed = known.with_inference(stack.usage) if depths else None
        if tick := depths and _tick_frame(tree, stack):
            deepest = {
                f: max(use.deepest, use.usual and use.usual + tick) for f, use in depths.items()
            }
            known = KnownDepth(tree, deepest)
        return replace(stack, known=known.of(stack.usage), replayed=replayed)

    return [completed(stack) for stack in stacks]


def _tick_frame(tree: CallTree, stack: Stack) -> int:
    """What a scheduler's tick pushes. It is sure to come where a long run spends its time."""
    frame = tree.program.arch.exception_frame(tree.program.firmware.architecture)
    is_preempted = any(each.function == CONTEXT_SWITCH for each in stack.usage.bound.path)
    return frame.size - WORD if frame and frame.least and is_preempted else 0  # less its padding


def _runs_kernels(tree: CallTree, stack: Stack) -> bool:
    roots = (part for part in stack.usage.certain[0] if isinstance(part, Visit))
    return any(visit.place.level for root in roots for visit in tree.reached_from(root))


def _replayed(deployments: Sequence[Deployment], is_alone: bool) -> dict[int, StackUse]:
    """Where several stacks run inference, nothing says which has the deepest model."""
    measured = [each.replayed.measure_stack() if each.replayed else {} for each in deployments]
    choose = max if is_alone else min
    functions = {function for depths in measured for function in depths}
    chosen = {f: choose(depths.get(f, StackUse()) for depths in measured) for f in functions}
    return {function: depth for function, depth in chosen.items() if depth.deepest}
