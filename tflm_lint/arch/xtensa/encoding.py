"""The encodings of Xtensa's instructions, which analysis and the emulator share.

Capstone stops at the ESP32-S3's vector instructions, and its text would have to be parsed again.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tflm_lint.arch.instructions import WORD_MASK

# An instruction of a chip's own, such as the ESP32-S3's `ee.*`. None of them branches.
EXTENSION = "extension"
ILLEGAL = "ill"
LONGEST = 4

SIZES = (3,) * 8 + (2,) * 6 + (4, 4)  # by the lowest four bits
_CONSTANTS = (-1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 128, 256)
_UNSIGNED_CONSTANTS = (32768, 65536, *_CONSTANTS[2:])


class Op(NamedTuple):
    """One instruction. A narrow one has the name and the fields of its wide form."""

    name: str
    r: int = 0
    s: int = 0
    t: int = 0
    constant: int = 0
    reach: int | None = None  # from the address that `target` counts from
    size: int = 3

    def target(self, address: int) -> int:
        """Where the instruction at `address` branches to, or has its literal."""
        if self.name == "l32r":
            address = address + 3 & ~3
        elif self.name.startswith("call"):
            address &= ~3
        return address + (self.reach or 0) & WORD_MASK


def _row(names: str) -> list[str]:
    """Sixteen names, by the value of a field. A dash is a value that the base ISA leaves free."""
    return [EXTENSION if name == "-" else name for name in names.split()]


_JUMPS = _row("ill - - - - - - - ret retw jx - callx0 callx4 callx8 callx12")
_SPECIAL = _row("- movsp nop rfe break syscall rsil waiti any4 all4 any8 all8 - - - -")
_SHIFT_AMOUNTS = _row("ssr ssl ssa8l ssa8b ssai - rer wer rotw - - - - - nsa nsau")
_REGISTER_FORMS = {
    0: _row("- and or xor - tlb - - add addx2 addx4 addx8 sub subx2 subx4 subx8"),
    1: _row("slli slli srai srai srli - xsr - src srl sll sra mul16u mul16s - -"),
    2: _row("andb andbc orb orbc xorb - saltu salt mull - muluh mulsh quou quos remu rems"),
    3: _row("rsr wsr sext clamps min max minu maxu moveqz movnez movltz movgez movf movt rur wur"),
    8: _row("lsx lsxp - - ssx ssxp - - - - - - - - - -"),
    9: _row("l32e - - - s32e - - - - - - - - - - -"),
    10: _row(
        "add.s sub.s mul.s - madd.s msub.s maddn.s divn.s "
        "round.s trunc.s floor.s ceil.s float.s ufloat.s utrunc.s -"
    ),
    11: _row(
        "- un.s oeq.s ueq.s olt.s ult.s ole.s ule.s "
        "moveqz.s movnez.s movltz.s movgez.s movf.s movt.s - -"
    ),
}
_FLOAT_UNARY = _row(
    "mov.s abs.s - const.s rfr wfr neg.s div0.s "
    "recip0.s sqrt0.s rsqrt0.s nexp01.s mksadj.s mkdadj.s addexp.s addexpm.s"
)
_IMMEDIATE_FORMS = _row(
    "l8ui l16ui l32i - s8i s16i s32i nop - l16si movi l32i addi addi s32c1i s32i"
)
_SCALES = {"l8ui": 1, "s8i": 1, "l16ui": 2, "l16si": 2, "s16i": 2}
_FLOAT_ACCESSES = _row("lsi - - - ssi - - - lsip - - - ssip - - -")
_BRANCHES = _row("bnone beq blt bltu ball bbc bbci bbci bany bne bge bgeu bnall bbs bbsi bbsi")
_LOOPS = _row("bf bt - - - - - - loop loopnez loopgtz - - - - -")
_NARROW_CONTROL = _row("ret retw break nop - - ill - - - - - - - - -")


def ops_in(code: bytes, address: int) -> Iterator[tuple[int, Op]]:
    """Each whole instruction of the code that lies at `address`, with its own address."""
    offset = 0
    while offset < len(code) and (end := offset + SIZES[code[offset] & 15]) <= len(code):
        yield address + offset, decode(int.from_bytes(code[offset:end], "little"))
        offset = end


@lru_cache(maxsize=1 << 16)
def decode(word: int) -> Op:
    group, t, s, r = word & 15, word >> 4 & 15, word >> 8 & 15, word >> 12 & 15
    byte = word >> 16 & 0xFF
    match group:
        case 0:
            return _register_form(byte & 15, byte >> 4, r, s, t)
        case 1:
            return Op("l32r", t=t, reach=4 * ((word >> 8) - 0x10000))
        case 2:
            return _immediate_form(r, s, t, byte)
        case 3:
            return Op(_FLOAT_ACCESSES[r], r, s, t, 4 * byte)
        case 4 if byte >> 4 == 7 and r == 0:  # MAC16, on halves of two registers
            return Op(("umul", "mul", "mula", "muls")[byte >> 2 & 3] + ".aa", r, s, t, byte & 3)
        case 5:
            return Op(f"call{4 * (t & 3)}", reach=4 + 4 * _signed(word >> 6, 18))
        case 6:
            return _branch_form(word, r, s, t, byte)
        case 7:
            return Op(_BRANCHES[r], r, s, t, (r & 1) << 4 | t, 4 + _signed(byte, 8))
        case 8 | 9 | 10 | 11 | 12 | 13:
            return _narrow_form(group, r, s, t)._replace(size=2)
    return Op(EXTENSION, r, s, t, size=SIZES[group])


def _signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def _register_form(op1: int, op2: int, r: int, s: int, t: int) -> Op:
    if op1 in (4, 5):
        return Op("extui", r, (op1 & 1) << 4 | s, t, (2 << op2) - 1)
    names = {
        (0, 0): _SPECIAL[r] if r else _JUMPS[t],
        (0, 4): _SHIFT_AMOUNTS[r],
        (0, 6): ("neg", "abs", EXTENSION)[min(s, 2)],
        (10, 15): _FLOAT_UNARY[t],
    }
    name = names.get((op1, op2), _REGISTER_FORMS[op1][op2] if op1 in _REGISTER_FORMS else EXTENSION)
    if name == "or" and s == t:
        return Op("mov", s=s, t=r)
    constants = {
        "slli": 32 - ((op2 & 1) << 4 | t),
        "srai": (op2 & 1) << 4 | s,
        "srli": s,
        "ssai": (t & 1) << 4 | s,
        "sext": 1 << t + 7,
        "clamps": 1 << t + 7,
        "rur": s << 4 | t,
    }
    return Op(name, r, s, t, constants.get(name, r << 4 | s))  # or else a special register


def _immediate_form(r: int, s: int, t: int, byte: int) -> Op:
    name = _IMMEDIATE_FORMS[r]
    if name == "movi":
        return Op(name, t=t, constant=_signed(s << 8 | byte, 12))
    if name == "addi":
        return Op(name, s=s, t=t, constant=_signed(byte, 8) << 8 * (r & 1))  # or `addmi`
    return Op(name, s=s, t=t, constant=byte * _SCALES.get(name, 4))


def _branch_form(word: int, r: int, s: int, t: int, byte: int) -> Op:
    condition, reach = t >> 2, 4 + _signed(byte, 8)
    if t & 3 == 0:
        return Op("j", reach=4 + _signed(word >> 6, 18))
    if t & 3 == 1:
        name = ("beqz", "bnez", "bltz", "bgez")[condition]
        return Op(name, s=s, reach=4 + _signed(word >> 12, 12))
    if t & 3 == 2:
        return Op(("beqi", "bnei", "blti", "bgei")[condition], r, s, t, _CONSTANTS[r], reach)
    if condition == 0:
        return Op("entry", s=s, constant=8 * (word >> 12))
    if condition == 1:
        name = _LOOPS[r].replace(EXTENSION, ILLEGAL)
        return Op(name, s=s, reach=None if name == ILLEGAL else reach if r < 8 else 4 + byte)
    return Op(("bltui", "bgeui")[condition - 2], r, s, t, _UNSIGNED_CONSTANTS[r], reach)


def _narrow_form(group: int, r: int, s: int, t: int) -> Op:
    if group in (8, 9):
        return Op(("l32i", "s32i")[group - 8], s=s, t=t, constant=4 * r)
    if group == 10:
        return Op("add", r, s, t)
    if group == 11:
        return Op("addi", s=s, t=r, constant=t or -1)
    if group == 12 and t < 8:
        return Op("movi", t=s, constant=((t << 4 | r) + 32) % 128 - 32)
    if group == 12:
        return Op("bnez" if t & 4 else "beqz", s=s, reach=4 + ((t & 3) << 4 | r))
    return Op("mov" if r == 0 else _NARROW_CONTROL[t] if r == 15 else EXTENSION, s=s, t=t)
