"""Tables of pointers in an image's data: arrays, start-up lists and C++ virtual tables."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count, takewhile
from typing import NamedTuple

from tflm_lint.arch.instructions import WORD, signed
from tflm_lint.code.layout import Layout
from tflm_lint.image.firmware import Firmware
from tflm_lint.image.names import qualified_name

_START_UP_LISTS = (
    *((f"__{n}_array_start", f"__{n}_array_end") for n in ("preinit", "init", "fini")),
    ("__CTOR_LIST__", "__CTOR_END__"),
)
_LONGEST_TABLE = 1 << 16
_LARGEST_OBJECT = 1 << 20  # so that a word below minus this is no offset to an object's top
_NEVER_CALLED = ("__cxa_pure_virtual", "__cxa_deleted_virtual")


class VirtualTable(NamedTuple):
    """The virtual methods of one C++ class."""

    address: int
    class_name: str
    # The methods by their byte offset. A class with several bases has several at one offset.
    slots: dict[int, set[int]]


class Tables:
    """Reads arrays of pointers."""

    def __init__(self, firmware: Firmware, layout: Layout) -> None:
        self._firmware = firmware
        self._layout = layout

    def elements(self, anchor: int, stride: int) -> list[int] | None:
        """The addresses that stepping from `anchor` by `stride` can reach within its table."""
        step = max(abs(stride), WORD)
        if (listed := self.start_up_list(anchor)) is not None:
            return list(listed)
        symbol = self._firmware.symbol_at(anchor)
        if symbol and symbol.kind == "object" and symbol.size <= _LONGEST_TABLE:
            return list(range(symbol.address + (anchor - symbol.address) % step, symbol.end, step))
        # A compiler's own table, as it makes of a switch, has no symbol.
        run = takewhile(self._function_in, count(anchor, step if stride > 0 else -step))
        return list(run) or None

    def start_up_list(self, address: int) -> range | None:
        """The list of constructors or destructors around `address`, which nothing writes."""
        holding = [words for words in self._start_up_lists if address in words]
        empty = [words for words in self._start_up_lists if 0 <= words.start - address <= WORD]
        return next(iter(holding + empty), None)

    def functions_in(self, start: int, end: int) -> Iterator[int]:
        for address in range(start, min(end, start + _LONGEST_TABLE), WORD):
            if (function := self._function_in(address)) is not None:
                yield function

    def is_virtual_table(self, address: int) -> bool:
        symbol = self._firmware.symbol_at(address)
        return symbol is not None and symbol.name.startswith("_ZTV")

    @cached_property
    def virtual_tables(self) -> list[VirtualTable]:
        return [
            VirtualTable(
                symbol.address,
                qualified_name(symbol.name).partition(" for ")[2],
                self._slots(symbol.address, min(symbol.end, symbol.address + _LONGEST_TABLE)),
            )
            for symbol in self._firmware.symbols
            if symbol.name.startswith("_ZTV")
        ]

    def _slots(self, start: int, end: int) -> dict[int, set[int]]:
        """Each part opens with the offset to the object's top, and then the type's information."""
        slots: dict[int, set[int]] = {}
        first_slot = None
        for address in range(start, end, WORD):
            offset_to_top = signed(self._layout.word(address) or 0)
            function = self._function_in(address)
            if -_LARGEST_OBJECT < offset_to_top < 0 or (first_slot is None and not offset_to_top):
                first_slot = address + 2 * WORD
            elif function is not None and first_slot is not None:
                methods = slots.setdefault(address - first_slot, set())
                if self._layout.name(function) not in _NEVER_CALLED:
                    methods.add(function)
        return slots

    def _function_in(self, address: int) -> int | None:
        return self._layout.function_at(self._layout.word(address) or 0)

    @cached_property
    def _start_up_lists(self) -> list[range]:
        pairs = [tuple(map(self._firmware.symbol, names)) for names in _START_UP_LISTS]
        return [
            range(start.address, end.address, WORD)
            for start, end in pairs
            if start and end and end.address - start.address <= _LONGEST_TABLE
        ]
