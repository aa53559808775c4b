"""The RP2040's boot ROM and hardware divider, which the Pico SDK uses for arithmetic and `memcpy`.

The SDK calls the ROM through tables in RAM, whose order is that of the ROM's own.
"""

import math
from collections.abc import Mapping
from functools import cached_property, partial

from tflm_lint.arch.instructions import WORD, WORD_MASK, signed
from tflm_lint.code.destinations import Destinations, PointerCall
from tflm_lint.code.values import loaded_from
from tflm_lint.core.sizes import KIB
from tflm_lint.platforms import rom_library as routines
from tflm_lint.platforms.interface import Platform
from tflm_lint.platforms.rom_library import Routine, arithmetic
from tflm_lint.replay.machine import Machine

# The tables that start-up code fills, and the number of entries in each.
_TABLES = {
    "sf_table": 64,
    "sd_table": 64,
    "sf_clz_func": 1,
    "aeabi_mem_funcs": 4,
    "aeabi_bits_funcs": 4,
}
_LOOKUP_POINTER = 0x18  # where the ROM keeps the address of its look-up routine
_LOOKUPS = ("rom_func_lookup", "rom_funcs_lookup", "rom_data_lookup")
_ROM_STACK = 64  # its deepest routine, the double-precision `atan2`, takes 52 bytes
_SIO, _SIO_SIZE = 0xD000_0000, 256 * KIB
_ROUTINE_SIZE = 32
_LOAD_OPERANDS = bytes.fromhex("41ec100b 43ec112b")  # vmov d0, r0, r1; vmov d1, r2, r3
_STORE_RESULT = bytes.fromhex("51ec100b 7047")  # vmov r0, r1, d0; bx lr
# What quantization does for every channel runs on the emulated core's FPU, since Python is too
# slow. They are vadd, vsub, vmul, vdiv, vsqrt, and vcvt to the other precision.
_FPU_OFFSETS = (0x00, 0x04, 0x08, 0x0C, 0x18, 0x7C)
_FPU_INSTRUCTIONS = {
    "f": "30ee200a 30ee600a 20ee200a 80ee200a b1eec00a b7eec00a",
    "d": "30ee010b 30ee410b 20ee010b 80ee010b b1eec00b b7eec00b",
}
_FUNCTIONS = {0x3C: math.cos, 0x40: math.sin, 0x44: math.tan, 0x4C: math.exp, 0x50: math.log}
# For each integer type, the offsets of the conversions to it and from it. The fixed-point form of
# each conversion comes next in the table.
_CONVERSIONS = {"i": (0x1C, 0x2C), "I": (0x24, 0x34), "q": (0x6C, 0x5C), "Q": (0x74, 0x64)}


class Rp2040(Platform):
    """The chip, as the Pico SDK uses it. The RP2350's ROM has other routines."""

    markers = ("rom_funcs_lookup", "divmod_s32s32", *_TABLES)
    private_targets = ("float_table_shim_on_use_helper", "double_table_shim_on_use_helper")

    def destinations(self, site: PointerCall) -> Destinations | None:
        is_rom = site.caller in _LOOKUPS or loaded_from(site.pointer) in self._entries
        is_rom |= site.caller == "flash_enable_xip_via_boot2"  # it runs the second-stage loader
        return Destinations(allowance=_ROM_STACK) if is_rom and self._entries else None

    def likely_destinations(self, site: PointerCall) -> Destinations | None:
        """A function that looks routines up in the ROM calls what it gets."""
        program, caller = site.program, site.call.caller
        looks_up = _LOOKUP_POINTER in program.flow(caller).accesses.values() or any(
            program.layout.name(callee) in _LOOKUPS for callee in program.callees(caller)
        )
        is_kept = loaded_from(site.pointer) is not None
        return Destinations(allowance=_ROM_STACK) if looks_up and not is_kept else None

    @cached_property
    def _entries(self) -> set[int]:
        return {
            table.address + entry * WORD
            for name, entries in _TABLES.items()
            if (table := self.firmware.symbol(name)) and self.firmware.symbol("rom_funcs_lookup")
            for entry in range(entries)
        }

    def install_rom(self, machine: Machine) -> None:
        bits = (routines.count_ones, routines.leading_zeros, routines.trailing_zeros)
        memory = 2 * (routines.memset, routines.memcpy)
        contents: list[Mapping[int, bytes | Routine]] = [_real_routines("f"), _real_routines("d")]
        contents += [{0: routines.leading_zeros}]
        contents += [{WORD * n: each for n, each in enumerate(table)} for table in (memory, bits)]
        address = machine.memory.areas.code.start
        for table, slots in zip(map(self.firmware.symbol, _TABLES), contents, strict=True):
            if table is None:
                continue
            for offset, routine in slots.items():
                address += _ROUTINE_SIZE
                machine.memory.write_word(table.address + offset, address | 1)
                if isinstance(routine, bytes):
                    machine.memory.add_rom(address, _LOAD_OPERANDS + routine + _STORE_RESULT)
                else:
                    routines.install(machine, address, routine)
        if self.firmware.symbol("divmod_s32s32"):
            divider = _Divider(machine)
            machine.emulator.map_device(_SIO, _SIO_SIZE, divider.read, divider.write)


def _real_routines(real: str) -> dict[int, bytes | Routine]:
    instructions = map(bytes.fromhex, _FPU_INSTRUCTIONS[real].split())
    slots: dict[int, bytes | Routine] = dict(zip(_FPU_OFFSETS, instructions, strict=True))
    slots |= {offset: arithmetic(real, real, function) for offset, function in _FUNCTIONS.items()}
    for integer, (to_integer, to_real) in _CONVERSIONS.items():
        slots[to_integer] = arithmetic(real, integer, partial(_fixed, integer))
        slots[to_integer + WORD] = arithmetic(f"{real}i", integer, partial(_fixed, integer))
        slots[to_real] = arithmetic(integer, real, float)
        slots[to_real + WORD] = arithmetic(
            f"{integer}i", real, lambda n, bits: math.ldexp(n, -bits)
        )
    return slots


def _fixed(integer: str, value: float, fraction_bits: int = 0) -> int:
    """Rounded down, to the nearest value that the integer type holds."""
    bits = 64 if integer in "qQ" else 32
    lowest = -(1 << bits - 1) if integer.islower() else 0
    return math.floor(max(lowest, min(math.ldexp(value, fraction_bits), lowest + (1 << bits) - 1)))


class _Divider:
    """Always ready. Writing either operand starts a division, signed or not by the register."""

    _OPERANDS = range(0x60, 0x70, WORD)
    _CORE_NUMBER, _QUOTIENT, _REMAINDER, _STATUS = 0x00, 0x70, 0x74, 0x78

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._operands = [0, 0]
        self._results = {self._STATUS: 1}

    def read(self, offset: int) -> int:
        self._machine.charge_callback()
        if offset != self._CORE_NUMBER and not self._OPERANDS.start <= offset <= self._STATUS:
            self._machine.stop("crashed")  # pins, spin locks and the other core never answer
        return self._results.get(offset, 0) & WORD_MASK

    def write(self, offset: int, value: int) -> None:
        self._machine.charge_callback()
        if offset not in self._OPERANDS:
            return
        is_signed, which = divmod(self._OPERANDS.index(offset), 2)
        self._operands[which] = value
        dividend, divisor = map(signed if is_signed else int, self._operands)
        quotient = routines.quotient(dividend, divisor) if divisor else -1
        self._results[self._QUOTIENT] = quotient
        self._results[self._REMAINDER] = dividend - quotient * divisor
