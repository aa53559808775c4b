"""Whether each stack holds its worst case."""

import json
import re
from collections.abc import Iterator

from tflm_lint.analysis.facts import Facts
from tflm_lint.analysis.stacks.results import Depth, Gap, Stack
from tflm_lint.core.sizes import align_up, in_bytes
from tflm_lint.image.names import qualified_name
from tflm_lint.rules.rule import Problem, Site, Unchecked, Verdict, rule

_SIZE_STEP = 256
_MOST_NAMED = 3
_CAUSES = {
    "pointer": "{} calls through a pointer that could not be resolved",
    "recursion": "{} is recursive",
    "alloca": "{} has a frame of variable size (alloca, or a variable-length array)",
    "code": "{} has code that could not be followed",
    "handler": "the interrupt handlers that {} sets up could not be found",
}


@rule("error")
def stack_overflow(facts: Facts) -> Iterator[Verdict]:
    """A known call path, with interrupts on top, needs more stack than there is.

    ## What it does

    Finds the deepest call path of the main stack and of each RTOS task, through TFLM's kernels,
    virtual calls and tables of function pointers, and adds what interrupts put on that stack. It
    compares the sum with the room that the stack really has: a task's size, or for the main stack
    the distance to whatever lies below it.

    Only calls that the program is known to make count as proof. Where the excess rests on a pointer
    with several candidates, or the bound is incomplete, the rule is unchecked. A `measured` figure
    in `[[stack]]` counts when it is higher, and stands in for an incomplete bound.

    ## Why it matters

    An overflow silently overwrites the heap, the arena or another task, and shows up later as a
    wrong result or a hard fault. Only some systems notice: ESP-IDF prints
    `***ERROR*** A stack overflow in task main has been detected.`, and Zephyr prints
    `ZEPHYR FATAL ERROR 2: Stack overflow on CPU 0`.

    ## Example

    ```c
    xTaskCreate(inference_task, "inference", 512, NULL, 1, NULL);  // 512 words are 2 KiB
    ```

    Use instead:

    ```c
    xTaskCreate(inference_task, "inference", 1024, NULL, 1, NULL);
    ```
    """
    yield from _unseen(facts)
    for stack in facts.stacks.stacks:
        if stack.room is not None and _overflows(stack):
            yield _overflow(facts, stack, stack.room)
        elif stack.room is not None and stack.worst_case > stack.room:
            yield Unchecked(
                f"{_title(stack)} overflows on a path that may never be taken: enlarge it, or"
                " name the real targets of its function pointers in [calls]"
            )
        else:
            yield from _doubts(stack)


@rule("warning")
def stack_margin_low(facts: Facts) -> Iterator[Verdict]:
    """A stack's worst case leaves less than the margin, or exceeds what is reserved for it.

    ## What it does

    Compares each stack's worst case with its reserved size and `[margins] stack`, 20% by default.
    It also fires when the main stack outgrows its reservation into RAM that happens to be free, and
    when a stack would overflow only on a path that is not proven, such as one candidate of a
    virtual call.

    ## Why it matters

    Another compiler version or one more local array uses up a thin margin. A stack that outgrows
    its reservation works until static data or the heap grow into the same RAM, and the linker
    cannot warn of that.

    ## Example

    ```text
    _Min_Stack_Size = 0x400;
    ```

    Use instead:

    ```text
    _Min_Stack_Size = 0x900;
    ```
    """
    yield from _unseen(facts)
    for stack in facts.stacks.stacks:
        row = stack.margin(facts.config.margins.stack)
        if row is None or row.met:
            yield from _doubts(stack)
        elif not _overflows(stack):
            yield _low_margin(facts, stack, row.capacity, row.required)


@rule("note")
def stack_unbounded(facts: Facts) -> Iterator[Verdict]:
    """Recursion, `alloca` or an unresolved function pointer leaves a stack's bound incomplete.

    ## What it does

    Names each function whose stack use could not be followed, and the `[calls]` entry that would
    settle a pointer. The worst case in the report then covers only the paths that were followed,
    and `stack-overflow` is unchecked for that stack unless those paths already overflow it.

    ## Why it matters

    The true worst case may be deeper than the figure shown, by any amount.

    ## Example

    ```c
    void uart_dispatch(struct uart *port) { port->on_event(port); }
    ```

    Name what the pointer can be, in `tflm-lint.toml`:

    ```toml
    [calls]
    uart_dispatch = ["on_rx", "on_error"]
    ```
    """
    if facts.stacks.unchecked:
        yield Unchecked(facts.stacks.unchecked)
    for stack in facts.stacks.stacks:
        gaps = sorted(
            stack.usage.gaps, key=lambda gap: (list(_CAUSES).index(gap.kind), gap.function)
        )
        if gaps:
            yield Problem(
                message=f"{_title(stack)} needs {in_bytes(stack.worst_case)} on the paths that"
                f" could be followed, which leaves out {_listed(gaps)}",
                help=_settling(stack, gaps),
                subject=stack.name,
                site=Site(gaps[0].function, stack.location),
                notes=tuple(_causes(gaps)),
            )


def _unseen(facts: Facts) -> Iterator[Verdict]:
    if facts.stacks.unchecked:
        yield Unchecked(facts.stacks.unchecked)
    for creator in facts.stacks.unseen_tasks:
        yield Unchecked(
            f"{qualified_name(creator)} starts a task whose function the image does not show:"
            " give its entry and size in [[stack]]"
        )


def _doubts(stack: Stack) -> Iterator[Unchecked]:
    if stack.room is None:
        yield Unchecked(
            f"the image does not show the size of {_title(stack)}: give it in [[stack]], with"
            f" entry = {_quoted(stack.name)}"
        )
    elif not stack.is_settled:
        yield Unchecked(
            f"the bound of {_title(stack)} is incomplete (see stack-unbounded): settle its"
            " pointers in [calls], or give a measured figure in [[stack]]"
        )


def _known(stack: Stack) -> int:
    return max(stack.usage.known.size, stack.measured or 0)


def _overflows(stack: Stack) -> bool:
    return stack.room is not None and _known(stack) > stack.room


def _overflow(facts: Facts, stack: Stack, room: int) -> Problem:
    need = _known(stack)
    message = f"{_title(stack)} needs {in_bytes(need)}, and has room for {in_bytes(room)}"
    return _problem(facts, stack, message, need, stack.usage.known)


def _low_margin(facts: Facts, stack: Stack, capacity: int, required: int) -> Problem:
    need, room = stack.worst_case, stack.room or capacity
    needs = "needs" if need == _known(stack) else "may need"
    if need > room:
        state = f"has room for {in_bytes(room)}, and an unproven path needs {in_bytes(need)}"
    elif need > capacity:
        state = (
            f"{needs} {in_bytes(need)}, more than the {in_bytes(capacity)} reserved, and grows into"
            " RAM that is free for now"
        )
    else:
        state = (
            f"{needs} {in_bytes(need)} of its {in_bytes(capacity)}, which leaves"
            f" {in_bytes(capacity - need)} where the margin is {in_bytes(required)}"
        )
    return _problem(facts, stack, f"{_title(stack)} {state}", need, stack.usage.bound)


def _problem(facts: Facts, stack: Stack, message: str, need: int, depth: Depth) -> Problem:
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
    elif stack.setting:
        change = f"set {stack.setting} to {size}"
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


def _settling(stack: Stack, gaps: list[Gap]) -> str:
    pointers = dict.fromkeys(qualified_name(gap.function) for gap in gaps if gap.kind == "pointer")
    entries = ", ".join(f'`{_key(name)} = ["<target>"]`' for name in list(pointers)[:_MOST_NAMED])
    more = " and likewise for the rest" if len(pointers) > _MOST_NAMED else ""
    calls = f"name each pointer's targets under [calls]: {entries}{more}"
    measure = (
        "measure the stack on a board, and give that as `measured` in a [[stack]] table with"
        f" `entry = {_quoted(stack.name)}`"
    )
    if not pointers:
        return measure
    return calls if all(gap.kind == "pointer" for gap in gaps) else f"{calls}; or {measure}"


def _listed(gaps: list[Gap]) -> str:
    names = list(dict.fromkeys(qualified_name(gap.function) for gap in gaps))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"what happens in {', '.join(names[:_MOST_NAMED])}{more}"


def _causes(gaps: list[Gap]) -> Iterator[str]:
    """A line for each function, or one for all the functions that share a common cause."""
    for kind, cause in _CAUSES.items():
        names = list(dict.fromkeys(qualified_name(g.function) for g in gaps if g.kind == kind))
        if len(names) > _MOST_NAMED:
            yield f"{cause.format(f'each of {len(names)} functions')}: {', '.join(names)}"
        else:
            yield from map(cause.format, names)


def _title(stack: Stack) -> str:
    return "the main stack" if stack.name == "main" else f"the stack of {stack.name}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _quoted(name)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
