"""How the stack rules describe a stack, and when they cannot judge it."""

import json
from collections.abc import Iterator

from tflm_lint.analysis.stacks.results import Depth, Stack
from tflm_lint.analysis.what_if import unlinked_kernels
from tflm_lint.core.sizes import align_up, in_bytes
from tflm_lint.image.names import qualified_name
from tflm_lint.rules.rule import Facts, Problem, Site, Unchecked, Verdicts

_SIZE_STEP = 256


def unseen_stacks(facts: Facts) -> Verdicts:
    if facts.stacks.unchecked:
        yield Unchecked(facts.stacks.unchecked)
    if unlinked := unlinked_kernels(facts):
        yield Unchecked(unlinked)
    for creator in facts.stacks.unseen_tasks:
        yield Unchecked(
            f"{qualified_name(creator)} starts a task whose function the image does not show:"
            " give its entry and size in [[stack]]"
        )


def doubts(stack: Stack) -> Iterator[Unchecked]:
    if stack.room is None:
        yield Unchecked(
            f"the image does not show the size of {title(stack)}: give it in [[stack]], with"
            f" entry = {quoted(stack.name)}"
        )
    elif not stack.is_settled:
        yield Unchecked(
            f"the bound of {title(stack)} is incomplete (see stack-unbounded): settle its"
            " pointers in [calls], or give a measured figure in [[stack]]"
        )


def known_depth(stack: Stack) -> int:
    return max(stack.known.size, stack.measured or 0)


def overflows(stack: Stack) -> bool:
    return stack.room is not None and known_depth(stack) > stack.room


def stack_problem(facts: Facts, stack: Stack, message: str, need: int, depth: Depth) -> Problem:
    is_measured = need > depth.size
    if is_measured:
        notes = (f"this is the measured figure; the path shown needs {in_bytes(depth.size)}",)
    else:
        notes = (f"interrupts take up to {in_bytes(stack.interrupts)} of that",)
    return Problem(
        message=message,
        help=_enlarging(facts, stack),
        subject=stack.name,
        site=Site(None if stack.is_declared else stack.creator or stack.entry, stack.location),
        notes=notes if is_measured or stack.interrupts else (),
        call_path=depth.path,
    )


def _enlarging(facts: Facts, stack: Stack) -> str:
    margin = facts.config.margins.stack
    size = align_up(margin.capacity_for(stack.worst_case), _SIZE_STEP)
    if stack.is_declared:
        change = f"give it {size} bytes, in the firmware and as `size = {size}` in [[stack]],"
    elif stack.largest and size > stack.largest:
        change = (
            f"give it {size} bytes in a stack of its own, or move large local variables off it, as"
            f" {stack.setting} cannot exceed {stack.largest},"
        )
    elif stack.setting:
        change = f"set {stack.setting} to {(size - stack.setting_extra) // stack.size_unit}"
    elif stack.creator and stack.size_unit > 1:
        words = size // stack.size_unit
        change = (
            f"create it with {words} words ({in_bytes(size)}) in {qualified_name(stack.creator)}"
        )
    elif stack.creator:
        change = f"create it with {size} bytes in {qualified_name(stack.creator)}"
    else:
        change = f"reserve {size} bytes for it in the linker script"
    return f"{change} to keep a {margin} margin"


def title(stack: Stack) -> str:
    return "the main stack" if stack.name == "main" else f"the stack of {stack.name}"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
