"""Finds the calls and the loads of literals in Xtensa code, without decoding the rest.

Instructions may start at any byte, so a search for bit patterns would find as many false as true.
Their lengths are followed instead, from each function's start and after each jump.
"""

from functools import lru_cache
from typing import NamedTuple

from tflm_lint.arch.instructions import WORD
from tflm_lint.arch.xtensa import Xtensa
from tflm_lint.arch.xtensa.encoding import SIZES, decode

_LOAD, _CALL = 1, 5  # the lowest four bits
_LOAD_A8, _CALL_A8 = 0x81, bytes.fromhex("e00800")  # `callx8 a8` also overwrites a8
# The first bytes of `j`, and those that `jx`, the returns and the traps share with others.
_MAY_JUMP = frozenset((0x06, 0x46, 0x86, 0xC6, 0x00, 0x0D, 0x1D, 0x6D, 0x80, 0x90, 0xA0, 0xF0))
_JUMPS = frozenset(("j", "jx", "ret", "retw", "rfe", "ill", "break"))


class Scan(NamedTuple):
    """The offset of each such instruction, and the distance from it to what it names."""

    calls: list[tuple[int, int]]
    loads: list[tuple[int, int]]
    long_calls: list[tuple[int, int]]  # the loads of an address that is only called


@lru_cache(maxsize=1 << 13)
def scan(code: bytes) -> Scan:
    """`code` starts at a word. Data or padding after a jump may add a few that are false."""
    found, seen, end = Scan([], [], []), bytearray(len(code)), len(code) - 2
    functions = {m.start() for m in Xtensa.prologue.finditer(code) if m.start() % WORD == 0}
    waiting = sorted({0, *functions})
    while waiting:
        offset = waiting.pop()
        while 0 <= offset < end and not seen[offset]:
            seen[offset], first = 1, code[offset]
            following = offset + SIZES[first & 15]
            if first & 15 == _LOAD:
                words = (code[offset + 1] | code[offset + 2] << 8) - 0x10000
                is_call = first == _LOAD_A8 and code.startswith(_CALL_A8, following)
                (found.long_calls if is_call else found.loads).append(
                    (offset, WORD * words + -offset % WORD)
                )
            elif first & 15 == _CALL:
                words = int.from_bytes(code[offset:following], "little", signed=True) >> 6
                found.calls.append((offset, WORD * (words + 1) - offset % WORD))
            elif first in _MAY_JUMP:
                op = decode(int.from_bytes(code[offset:following], "little"))
                if op.name in _JUMPS:
                    # Zeros may be padding, or the start of the next instruction.
                    after = code[following : following + WORD]
                    last = following + len(after) - len(after.lstrip(b"\0"))
                    waiting += () if last in functions else range(following, last + 1)
                    waiting += [offset + op.reach] if op.reach else []
                    break
            offset = following
    return found
