"""The handlers that a Cortex-M program installs while it runs."""

import re
from collections.abc import Iterator

from tflm_lint.arch.interface import VectorSymbols
from tflm_lint.code.origins import Origins
from tflm_lint.code.values import Symbolic, Value, loaded_from

Installation = tuple[int, Value]  # a function, and what it puts into a vector table

_VTOR = 0xE000_ED08  # the register that holds the table's address
_ACTIVE_TABLE = Symbolic("loaded", _VTOR)
# The ways to come by VTOR's address: a literal at or below it, `mov.w` and `movt`.
_NAMES_VTOR = re.compile(
    rb"\x00\xe0(?<=[\x00\x08][\xe0\xed]\x00\xe0)|\x4f\xf0\xe0[\x20-\x2e]|\xce\xf2\x00[\x00-\x0e]"
)
_SRAM = range(0x2000_0000, 0x4000_0000)


class InstalledHandlers:
    """Found from the calls of installer functions, and from the code that uses VTOR."""

    def __init__(self, origins: Origins, symbols: VectorSymbols, first_table: int | None) -> None:
        self.handlers: list[int] = []
        self.tables: set[int] = set()  # the constant tables that the program goes over to
        self.hidden_by: set[int] = set()  # the functions that install what is not known
        self._program = program = origins.program
        self._origins = origins
        self._first_table = first_table
        installers = [address for name in symbols.installers for address in program.named(name)]
        removers = [address for name in symbols.removers for address in program.named(name)]
        accounted_for = program.reachable_from([*installers, *removers])
        users = sorted(set(self._vtor_users()) - accounted_for)
        installations = [
            *((c.caller, program.argument(c, 1)) for a in installers for c in program.calls_to(a)),
            *(each for function in users for each in self._through_vtor(function)),
        ]
        for function, handler in installations:
            if not self._install(function, handler):
                self.hidden_by.add(function)
        for function in users:
            for where, table in program.flow(function).stores.values():
                if where == _VTOR:
                    self._move(function, table, has_installer=bool(installations))

    def _vtor_users(self) -> Iterator[int]:
        firmware, layout = self._program.firmware, self._program.layout
        for section in firmware.sections:
            code = firmware.read(section.address, section.size) if section.executable else None
            for match in _NAMES_VTOR.finditer(code or b""):
                function = layout.extent(section.address + match.start()).start
                if function in layout.functions:
                    yield function

    def _through_vtor(self, function: int) -> Iterator[Installation]:
        """What an inlined `NVIC_SetVector` stores. An index makes the place unknown.

        The function that moves the table also copies the old one, which installs nothing.
        """
        flow = self._program.flow(function)
        is_indexed = any(isinstance(p, Symbolic) and p.base == _ACTIVE_TABLE for p in flow.indexed)
        for where, what in flow.stores.values():
            is_copy = _VTOR in (other for other, _ in flow.stores.values()) and loaded_from(what)
            if (
                isinstance(where, Symbolic)
                and not is_copy
                and (where.base == _ACTIVE_TABLE or (is_indexed and where.kind == "unknown"))
            ):
                yield function, what

    def _install(self, function: int, handler: Value) -> bool:
        found = self._origins.values_in(function, handler)
        if found is not None:
            self.handlers += filter(None, map(self._program.layout.code_at, sorted(found.values)))
        return found is not None

    def _move(self, function: int, table: Value, has_installer: bool) -> None:
        """Note a write to VTOR. A table in RAM that no installer fills may hold unseen handlers."""
        found = self._origins.values_in(function, table)
        in_ram = found is None
        for address in found.values - {self._first_table} if found else ():
            if self._program.layout.is_constant(address):
                self.tables.add(address)
            elif address in _SRAM or self._program.firmware.section_at(address):
                in_ram = True
                self._fill(function, address)
        if in_ram and not has_installer:
            self.hidden_by.add(function)

    def _fill(self, mover: int, table: int) -> None:
        """What is written to a table by its name. `mover` also copies the old table there."""
        variable = self._program.firmware.symbol_at(table)
        if variable is None:
            return
        self.handlers += self._origins.tables.functions_in(table, variable.end)
        for function, handler in self._origins.variables.stored_in(None, variable):
            is_copy = isinstance(handler, Symbolic) and function == mover
            if not (is_copy or self._install(function, handler)):
                self.hidden_by.add(function)
