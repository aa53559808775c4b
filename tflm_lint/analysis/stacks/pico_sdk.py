"""What the Pico SDK calls through pointers: the boot ROM, and its drivers for standard I/O."""

import re
from functools import cached_property

from tflm_lint.analysis.stacks.destinations import Destinations
from tflm_lint.arch.instructions import WORD
from tflm_lint.code.origins import Origins
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Value, loaded_from, member
from tflm_lint.image.names import without_suffix

# Start-up code fills these with routines of the RP2040's ROM. Each has so many entries.
_ROM_TABLES = {
    "sf_table": 64,
    "sd_table": 64,
    "sf_clz_func": 1,
    "aeabi_mem_funcs": 4,
    "aeabi_bits_funcs": 4,
}
_ROM_LOOKUPS = ("rom_func_lookup", "rom_funcs_lookup", "rom_data_lookup")
# The deepest of those routines, the double-precision `atan2`, takes 52 bytes.
_ROM_ROUTINE = Destinations(allowance=64)
# The second core goes back to the ROM. The others keep their return address in r12.
_LEAVE_BY_POINTER = ("_reset_handler", "__wrap___aeabi_i2f", "__wrap___aeabi_ui2f")
_USES_DRIVERS = re.compile(
    r"stdio_(?:out_chars_(?:no_)?crlf|put_string|puts|putchar|vprintf|flush|get_until)"
    r"|stdio_(?:stack_buffer_flush|buffered_printer)|__wrap_(?:puts|putchar|vprintf)"
)
_DRIVER_METHODS = range(0, 3 * WORD, WORD)  # out_chars, out_flush and in_chars


class PicoSdk:
    def __init__(self, program: Program, origins: Origins) -> None:
        self._program = program
        self._origins = origins

    def destinations(self, call: Call, pointer: Value) -> Destinations | None:
        firmware = self._program.firmware
        caller = without_suffix(self._program.layout.name(call.caller))
        if loaded_from(pointer) in self._rom_entries or (
            caller in _ROM_LOOKUPS and self._rom_entries
        ):
            return _ROM_ROUTINE
        if caller in _LEAVE_BY_POINTER and call.is_tail:
            return Destinations() if firmware.symbol("hold_non_core0_in_bootrom") else None
        method = member(pointer)
        if method and method.offset in _DRIVER_METHODS and _USES_DRIVERS.fullmatch(caller):
            return self._driver_methods(method.offset)
        return None

    @cached_property
    def _rom_entries(self) -> set[int]:
        """There are none on the RP2350, whose ROM has other routines."""
        if not self._program.firmware.symbol("rom_funcs_lookup"):
            return set()
        return {
            table.address + entry * WORD
            for name, entries in _ROM_TABLES.items()
            if (table := self._program.firmware.symbol(name))
            for entry in range(entries)
        }

    def _driver_methods(self, offset: int) -> Destinations | None:
        layout = self._program.layout
        drivers: set[int] = set()
        for call in self._program.calls_to_names("stdio_set_driver_enabled"):
            found = self._origins.argument(call, 0, self._origins.any_caller(call.caller))
            if found is None:
                return None
            drivers |= found.values
        # A driver that starts out empty is filled in while the program runs.
        if not drivers or not all(map(layout.word, drivers)):
            return None
        methods = (layout.function_at(layout.word(driver + offset) or 0) for driver in drivers)
        return Destinations(possible=frozenset(filter(None, methods)))
