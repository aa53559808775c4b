"""Applies a `[[stack]]` table to a stack, as far as the image does not contradict it."""

from dataclasses import replace

from tflm_lint.analysis.contradictions import Contradiction
from tflm_lint.analysis.stacks.results import Stack
from tflm_lint.config import DeclaredStack
from tflm_lint.core.sizes import in_bytes


def as_declared(stack: Stack, declared: DeclaredStack) -> Stack:
    stack = replace(stack, measured=declared.measured, location=declared.location)
    size, reserved = declared.size, stack.size or 0
    if size is None or (reserved and size in (reserved, reserved - stack.setting_extra)):
        return stack
    sized = replace(stack, size=size, room=size, is_declared=True)
    # A stack may be meant to outgrow what the link reserves, into RAM that is free.
    if stack.is_declared or stack.room is None or reserved < size <= stack.room:
        return sized
    is_used = size < reserved
    shown = in_bytes(reserved if is_used else stack.room)
    clause = f"the stack of {stack.name} has {'' if is_used else 'room for only '}{shown}"
    stale = Contradiction("size", size, clause, stack.name, declared.location, is_used)
    return replace(sized if is_used else stack, contradictions=(*stack.contradictions, stale))


def without_low_measurement(stack: Stack) -> Stack:
    """A run may well have met no interrupt at its deepest point, so those are left out."""
    least = max(stack.known.size - stack.interrupts, stack.replayed or 0)
    if stack.measured is None or stack.measured >= least:
        return stack
    clause = f"the stack of {stack.name} is known to reach {in_bytes(least)}"
    stale = Contradiction("measured", stack.measured, clause, stack.name, stack.location)
    return replace(stack, measured=None, contradictions=(*stack.contradictions, stale))
