"""Thumb code, from Armv6-M to Armv8.1-M: where each instruction goes next."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

from tflm_lint.arch.disassembly import Row, disassemble, load_capstone, matching_words, signed_field
from tflm_lint.arch.instructions import DESTINATION, WORD, Control, Instruction, Step, copy
from tflm_lint.arch.thumb.steps import steps_of
from tflm_lint.core.sizes import align_up
from tflm_lint.image.firmware import Firmware

_CONDITIONS = "eq ne cs hs cc lo mi pl vs vc hi ls ge lt gt le".split()  # noqa: SIM905
_CONDITIONAL_BRANCHES = frozenset(
    ["cbz", "cbnz", "le", "letp", "wls", "wlstp", *(f"b{condition}" for condition in _CONDITIONS)]
)
_IT = frozenset(
    f"it{a}{b}{c}" for a in ("", "t", "e") for b in ("", "t", "e") for c in ("", "t", "e")
)
_UNUSUAL = _CONDITIONAL_BRANCHES | {
    *("b", "bl", "blx", "blxns", "bx", "bxns", "tbb", "tbh", "udf", "adr")
}
# libgcc's switch helpers, which a table follows: the size of an entry, and whether it is signed.
_CASE_HELPERS = {
    "__gnu_thumb1_case_uqi": (1, False),
    "__gnu_thumb1_case_sqi": (1, True),
    "__gnu_thumb1_case_uhi": (2, False),
    "__gnu_thumb1_case_shi": (2, True),
    "__gnu_thumb1_case_si": (4, True),
}
_BRANCH = re.compile(rb"(?=.[\xe0-\xe7]|.[\xf0-\xf7].[\x80-\xbf\xd0-\xdf\xf0-\xff])", re.DOTALL)
_LITERAL = re.compile(r"(?:(\w+), )?(\w+), \[pc(?:, #(\S+))?\]")
_REACH_OF_SHORT_BRANCH = 2040
# Capstone carries an open IT block over to its next call, even one that it saw in mere data.
# Four no-ops close it.
_LEAD_IN = (b"\x00\xbf",) * 4


@lru_cache(maxsize=1 << 16)
def _plain_steps(mnemonic: str, operands: str) -> tuple[Step, ...] | None:
    """None for an instruction whose meaning depends on where it is."""
    name = mnemonic.partition(".")[0]
    is_plain = name not in _IT and name not in _UNUSUAL and "pc" not in operands
    return steps_of(name, operands) if is_plain else None


class Decoder:
    """Decodes Thumb, with the calling convention of the AAPCS."""

    argument_registers: tuple[str, ...] = ("r0", "r1", "r2", "r3")
    scratch_registers: tuple[str, ...] = (*argument_registers, "r12", "lr")
    link_registers: tuple[str, ...] = ("lr",)
    frame_pointer = "r7"
    dwarf_stack_pointer = 13
    upper_half = re.compile(rb"[\xc0-\xcf][\xf2\xf6]|\x4f[\xf0\xf4]")  # movt and mov.w

    def __init__(self, firmware: Firmware) -> None:
        self.fixed_registers: Mapping[str, int] = {}
        self._firmware = firmware
        capstone = load_capstone()
        self._engine = capstone.Cs(
            capstone.CS_ARCH_ARM,
            capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8,
        )
        self._case_helpers = {
            symbol.address: entry
            for name, entry in _CASE_HELPERS.items()
            if (symbol := firmware.symbol(name))
        }

    def scan_literal_loads(self, code: bytes, calls: bool = True) -> Iterator[tuple[int, int]]:
        return iter(())

    def decode(self, address: int, extent: range) -> Iterator[Instruction]:
        rows = disassemble(self._engine, self._firmware, address, extent.stop, _LEAD_IN, _IT)
        recent: list[Row] = []
        for row in rows:
            here, size, mnemonic, operands = row
            steps = _plain_steps(mnemonic, operands)
            if steps is not None:
                yield Instruction(here, steps, (here + size,))
            elif (name := mnemonic.partition(".")[0]) in _IT:
                yield from self._it_block(row, rows, extent)
            else:
                yield self._unusual(row, name, here + size, extent, recent)
            recent.append(row)
        if not recent:
            yield from self._coprocessor(address)

    def scan_branches(self, code: bytes) -> Iterator[tuple[int, int]]:
        for offset, word in matching_words(_BRANCH, code):
            if word & 0xF800 == 0xE000:  # a short `b`
                distance = signed_field(word, (0, 11))
            elif word & 1 << 28:  # `bl` or a long `b`, whose bits J1 and J2 follow the sign
                word ^= 0 if word & 1 << 10 else 1 << 29 | 1 << 27
                distance = signed_field(word, (10, 1), (29, 1), (27, 1), (0, 10), (16, 11))
            else:  # a conditional branch
                distance = signed_field(word, (10, 1), (27, 1), (29, 1), (0, 6), (16, 11))
            yield offset, 4 + 2 * distance

    def _coprocessor(self, address: int) -> Iterator[Instruction]:
        """Capstone refuses coprocessors 0 to 7 on Armv8-M, where the RP2350 uses them often."""
        word = int.from_bytes(self._firmware.read(address, WORD) or b"", "little")
        first, second = word & 0xFFFF, word >> 16
        is_pair = first & 0xEFE0 == 0xEC40  # mcrr or mrrc
        if (is_pair or first & 0xEF00 == 0xEE00) and not second & 0x0800:
            numbers = (second >> 12, first & 15)[: 1 + is_pair] if first & 0x10 else ()
            steps = tuple(Step("clobber", "lr" if n == 14 else f"r{n}") for n in numbers)
            yield Instruction(address, steps, (address + WORD,))

    def _it_block(self, opening: Row, rows: Iterator[Row], extent: range) -> Iterator[Instruction]:
        """An IT block is two paths, one through its "then" and one through its "else" members."""
        sides = opening[2][1:]
        members = list(zip(sides, islice(rows, len(sides)), strict=False))
        last = members[-1][1] if members else opening

        def next_on(side: str, after: int) -> int:
            later = (row[0] for own, row in members if own == side and row[0] > after)
            return next(later, last[0] + last[1])

        paths = (next_on("t", opening[0]), next_on("e", opening[0]))
        yield Instruction(opening[0], (), paths, is_predicated=True)
        for side, row in members:
            name = row[2].partition(".")[0][:-2]
            yield self._unusual(row, name, next_on(side, row[0]), extent, [])

    def _unusual(
        self, row: Row, name: str, following: int, extent: range, recent: list[Row]
    ) -> Instruction:
        """An instruction that may read or write the program counter."""
        address, _, _, operands = row
        if name == "b":
            return Instruction(address, (), (int(operands, 0),))
        if name in _CONDITIONAL_BRANCHES:
            return Instruction(address, (), (following, int(operands.rpartition(" ")[2], 0)))
        if name == "bl":
            return self._call(address, int(operands, 0), following, extent, recent)
        if name in ("blx", "blxns"):
            return Instruction(address, steps_of("bx", operands), (following,), "call-pointer")
        if name == "udf":
            return Instruction(address, (), ())
        if name in ("tbb", "tbh") and operands.startswith("[pc"):
            table = address + 4
            cases = self._cases(table, table, 1 if name == "tbb" else 2, False, extent, recent)
            return Instruction(address, (), cases)
        if name == "add" and operands.startswith("pc"):
            return self._added_to_pc(address, extent, recent)
        aligned_pc = (address + 4) & ~3
        if name == "adr":
            register, offset = operands.split(", #")
            steps = (copy(register, aligned_pc + int(offset, 0)),)
            return Instruction(address, steps, (following,))
        return self._ordinary(row, name, following, aligned_pc)

    def _ordinary(self, row: Row, name: str, following: int, aligned_pc: int) -> Instruction:
        address, _, _, operands = row
        place = None
        if literal := _LITERAL.fullmatch(operands):
            place = aligned_pc + int(literal[3] or "0", 0)
        if literal and place and name == "ldr" and (word := self._firmware.read(place, WORD)):
            steps: tuple[Step, ...] = (copy(literal[2], int.from_bytes(word, "little")),)
        elif name == "add" and operands.endswith("pc"):
            steps = steps_of(name, operands.replace("pc", f"#{address + 4}"))
        else:
            steps = steps_of(name, operands)
        if not any(step.register == DESTINATION for step in steps):
            return Instruction(address, steps, (following,), literal=place)
        returns = name == "pop" or operands in ("lr", "pc, lr") or operands.startswith("sp!")
        control: Control = "return" if returns else "jump-pointer"
        return Instruction(address, steps, (), control)

    def _call(
        self, address: int, target: int, following: int, extent: range, recent: list[Row]
    ) -> Instruction:
        if target in self._case_helpers:
            size, is_signed = self._case_helpers[target]
            table = align_up(following, WORD) if size == WORD else following
            cases = self._cases(table, table, size, is_signed, extent, recent)
            return Instruction(address, (), cases, "call", target)
        if target in extent and target != extent.start:
            # Armv6-M has no other long jump; hand-written code also calls labels of its own.
            is_jump = abs(target - address) > _REACH_OF_SHORT_BRANCH
            return Instruction(address, (), (target,) if is_jump else (following, target))
        return Instruction(address, (), (following,), "call", target)

    def _added_to_pc(self, address: int, extent: range, recent: list[Row]) -> Instruction:
        """Clang's switch for Armv6-M loads an entry of the table that follows, and adds it."""
        loads = [row[2] for row in recent[-3:] if row[2] in ("ldrb", "ldrh")]
        if not loads:
            return Instruction(address, (), (), "invalid")
        size = 1 if loads[-1] == "ldrb" else 2
        table = align_up(address + 2, WORD)
        return Instruction(
            address, (), self._cases(table, address + 4, size, False, extent, recent)
        )

    def _cases(
        self, table: int, base: int, size: int, is_signed: bool, extent: range, recent: list[Row]
    ) -> tuple[int, ...]:
        """A table among the code ends where the range check says, or else at its first case."""
        count = _checked_range(recent)
        end = extent.stop if count is None else table + count * size
        cases: set[int] = set()
        place = table
        while place < end and (entry := self._firmware.read(place, size)):
            distance = int.from_bytes(entry, "little", signed=is_signed)
            case = base + distance * (1 if size == WORD else 2)
            place += size
            if case in extent and not table <= case < place:
                cases.add(case)
                end = min(end, case) if case > table else end
        return tuple(sorted(cases))


def _checked_range(recent: list[Row]) -> int | None:
    """The number of cases, where `cmp` and `bhi` come just before the switch."""
    last = recent[-2:]
    if [row[2][:3] for row in last] == ["cmp", "bhi"] and "#" in last[0][3]:
        return int(last[0][3].partition("#")[2], 0) + 1
    return None
