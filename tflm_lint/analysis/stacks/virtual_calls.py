"""The candidates of a virtual call on an object whose class is not known."""

from collections.abc import Collection
from functools import cached_property

from tflm_lint.analysis.stacks.tflm_layers import INTERFACES, layer_of_class
from tflm_lint.arch.instructions import WORD
from tflm_lint.code.program import Call, Program
from tflm_lint.code.tables import Tables, VirtualTable
from tflm_lint.code.values import Value, alternatives, loaded_from, member
from tflm_lint.image.names import short_name
from tflm_lint.linked.namespace import NAMESPACE, without_namespace

_LARGEST_OPERATIONS_TABLE = 128
# Only the interpreter calls these, and it does so directly.
_WHOLE_MODEL_METHODS = ("InitSubgraphs", "PrepareSubgraphs", "FreeSubgraphs", "ResetSubgraphs")


class VirtualCalls:
    """Lists the methods in a slot, among TFLM's classes, the application's or C tables."""

    def __init__(self, program: Program, tables: Tables) -> None:
        self._program = program
        self._tables = tables

    def is_passed(self, call: Call, receiver: Value) -> bool:
        """`this` comes first, or second where the result is returned in memory."""
        arguments = [self._program.argument(call, position) for position in (0, 1)]
        passed = {each for argument in arguments for each in alternatives(argument)}
        return passed.issuperset(alternatives(receiver))

    def in_tflm(self, slot: int, layers: Collection[str]) -> set[int]:
        return {
            method
            for table, layer in self._classes
            if layer in layers or (layer is None and without_namespace(table.class_name))
            for method in table.slots.get(slot, ())
            if short_name(self._program.layout.name(method)) not in _WHOLE_MODEL_METHODS
        }

    def in_application(self, slot: int) -> set[int]:
        tables = (t for t, _ in self._classes if not without_namespace(t.class_name))
        return {method for table in tables for method in table.slots.get(slot, ())}

    def in_operation_tables(self, slot: int) -> set[int]:
        """C code that calls `device->operations->read(device)` looks just like a virtual call."""
        return {
            function
            for table in self._operation_tables
            if slot < len(table) * WORD and (function := table[slot // WORD]) is not None
        }

    @cached_property
    def _classes(self) -> list[tuple[VirtualTable, str | None]]:
        return [(table, self._layer(table)) for table in self._tables.virtual_tables]

    def _layer(self, table: VirtualTable) -> str | None:
        name_of = self._program.layout.name
        methods = {short_name(name_of(m)) for slot in table.slots.values() for m in slot}
        implemented = (layer for method, layer in INTERFACES.items() if method in methods)
        return layer_of_class(table.class_name) or next(implemented, None)

    @cached_property
    def _operation_tables(self) -> list[list[int | None]]:
        """The constants that hold nothing but function pointers."""
        layout = self._program.layout
        tables = []
        for symbol in self._program.firmware.symbols:
            is_small = symbol.kind == "object" and symbol.size <= _LARGEST_OPERATIONS_TABLE
            if is_small and NAMESPACE not in symbol.name and not symbol.name.startswith("_ZT"):
                words = [layout.word(a) or 0 for a in range(symbol.address, symbol.end, WORD)]
                if any(words) and all(layout.function_at(word) for word in words if word):
                    tables.append([layout.function_at(word) for word in words])
        return tables


def virtual_slot(pointer: Value) -> tuple[Value, int] | None:
    """The object and the slot, where a pointer was loaded as a virtual call loads it."""
    slot = member(pointer)
    receiver = loaded_from(slot.holder) if slot else None
    return None if slot is None or receiver is None else (receiver, slot.offset)
