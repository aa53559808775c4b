"""Turns a run of Xtensa instructions into one Python function, which is far faster to repeat."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from types import CodeType

from tflm_lint.arch.instructions import WORD_MASK
from tflm_lint.arch.xtensa.encoding import Op
from tflm_lint.arch.xtensa.semantics import (
    CONDITIONS,
    CYCLE_COUNT,
    LOOP_BEGIN,
    LOOP_COUNT,
    LOOP_END,
    STATEMENTS,
    filled,
)

# These end a block. A conditional branch does not: it leaves the block when it is taken.
_TRANSFERS = ("j", "call", "ret")
_CYCLES_PER_READING = 100_000  # so that a busy wait ends soon


def is_translatable(op: Op) -> bool:
    if op.name == "entry":
        return op.s == 1
    return (
        op.name in STATEMENTS or op.name in CONDITIONS or op.name.startswith(("l32r", *_TRANSFERS))
    )


def ends_block(op: Op) -> bool:
    return op.name.startswith(_TRANSFERS)


def translate(
    ops: Iterable[tuple[int, Op]], literal: Callable[[int], int], loop_ends: set[int]
) -> CodeType:
    """The code of `block(a)`, which runs the instructions and returns the next address."""
    lines: list[str] = []
    following, is_open = 0, True
    for address, op in ops:
        following, is_open = address + op.size, not ends_block(op)
        lines += _lines(op, address, literal)
        if following in loop_ends and is_open:
            lines.append(
                f"if sr[{LOOP_COUNT}] and sr[{LOOP_END}] == {following}: "
                f"sr[{LOOP_COUNT}] -= 1; return sr[{LOOP_BEGIN}]"
            )
    return _compiled("\n ".join(["def block(a):", *lines, f"return {following}" * is_open]))


def _lines(op: Op, address: int, literal: Callable[[int], int]) -> Iterator[str]:
    name, following = op.name, address + op.size
    destination = f"a[{op.s}]" if op.reach is None else op.target(address)
    if name == "rsr" and op.constant == CYCLE_COUNT:
        yield f"sr[{CYCLE_COUNT}] = sr[{CYCLE_COUNT}] + {_CYCLES_PER_READING} & {WORD_MASK}"
    if name.startswith("loop"):
        yield f"sr[{LOOP_COUNT}] = a[{op.s}] - 1 & {WORD_MASK}"
        yield f"sr[{LOOP_BEGIN}], sr[{LOOP_END}] = {following}, {destination}"
    if name in STATEMENTS:
        yield filled(STATEMENTS[name], op)
    elif name in CONDITIONS:
        yield f"if {filled(CONDITIONS[name], op)}: return {destination}"
    elif name == "l32r":
        yield f"a[{op.t}] = {literal(op.target(address))}"
    elif name == "entry":
        yield f"a = core.enter_window({op.constant})"
    elif name == "retw":
        yield "return core.leave_window()"
    elif name in ("j", "jx", "ret"):
        yield f"return {'a[0]' if name == 'ret' else destination}"
    else:
        rotation = rotation_of(op)
        link = following & 0x3FFF_FFFF | rotation << 28 if rotation else following
        yield f"to = {destination}; a[{rotation}] = {link}; core.link = {rotation, following}"
        yield "return to"


def rotation_of(call: Op) -> int:
    """By how many registers the callee's window is moved."""
    return int(call.name.removeprefix("call").removeprefix("x"))


@lru_cache(maxsize=1 << 14)
def _compiled(source: str) -> CodeType:
    module = compile(source, "<xtensa>", "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, CodeType))
