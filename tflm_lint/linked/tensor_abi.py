"""Whether the application and the library were built with the same `TF_LITE_STATIC_MEMORY`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tflm_lint.core.cursor import MalformedError
from tflm_lint.image.dwarf import forms
from tflm_lint.image.dwarf.sections import DebugSections
from tflm_lint.image.dwarf.unit import Unit
from tflm_lint.image.firmware import Firmware
from tflm_lint.linked.namespace import NAMESPACE
from tflm_lint.linked.tensor_uses import application_layouts, library_layout
from tflm_lint.linked.tflm import TENSOR_SIZES, LinkedTflm

_AT_NAME, _AT_BYTE_SIZE, _AT_COMP_DIR = 0x03, 0x0B, 0x1B
_LIBRARY_SOURCE = re.compile(
    r"tensorflow[/\\](?!.*examples)|signal[/\\]micro|micro_(allocator|interpreter)\."
)
_HEADER_CODE = re.compile(rf"{NAMESPACE}|flatbuffers|^_ZN?K?St")  # any unit may define these
_MOST_ENTRIES = 4096


class TensorAbi(NamedTuple):
    """The layout of `TfLiteTensor` in the library, and whether the application agrees."""

    library_is_static: bool | None = None
    dissenter: str | None = None  # the symbol of a function that was built the other way
    is_confirmed: bool = False  # some of the application is seen to be built as the library is


def tensor_abi(tflm: LinkedTflm) -> TensorAbi:
    """The evidence is the machine code where it can be decoded, and the debug information."""
    program, units, library = tflm.program, _Units(tflm.firmware), tflm.static_memory
    if library is None and program:
        library = library_layout(program, tflm)
    if library is None:
        seen = (flag for flag in (True, False) for _, is_tflm in units.defining(flag) if is_tflm)
        library = next(seen, None)
    if library is None:
        return TensorAbi()
    by_code = application_layouts(program, tflm) if program else {}
    dissenter = by_code.get(not library) or units.application_with(not library)
    return TensorAbi(
        library, dissenter, library in by_code or bool(units.application_with(library))
    )


class _Units:
    """The compilation units that define `TfLiteTensor`, found by the offset of that name."""

    def __init__(self, firmware: Firmware) -> None:
        self._firmware = firmware
        self._sections = DebugSections(firmware)

    def application_with(self, is_static: bool) -> str | None:
        """A function that is linked from a file of the application with this layout."""
        for unit, is_library in self.defining(is_static):
            with suppress(MalformedError):
                for address in () if is_library else filter(None, unit.definitions):
                    symbol = self._firmware.symbol_at(address)
                    is_function = symbol and symbol.kind == "function"
                    if symbol and is_function and not _HEADER_CODE.search(symbol.name):
                        return symbol.name
        return None

    def defining(self, is_static: bool) -> Iterator[tuple[Unit, bool]]:
        for name, position, size in self._mentions:
            if TENSOR_SIZES[size] != is_static:
                continue
            with suppress(MalformedError):
                unit = Unit(self._sections, self._sections.unit_start(position))
                path = "/".join(
                    unit.text(*unit.root[part])
                    for part in (_AT_COMP_DIR, _AT_NAME)
                    if part in unit.root
                )
                if any(_is_structure(unit, position - back, name) for back in (1, 2, 3)):
                    yield unit, bool(_LIBRARY_SOURCE.search(path))

    @cached_property
    def _mentions(self) -> list[tuple[int, int, int]]:
        """The name's offset, each place that refers to it, and the size that follows there.

        GCC and Clang both put a structure's size right after its name.
        """
        info, order = self._sections["info"], self._sections.cursor("info").order
        any_size = b"[%s]" % re.escape(bytes(TENSOR_SIZES.keys()))
        return [
            (name, mention.start(), mention[0][-1])
            for name in self._sections.find("str", b"TfLiteTensor\0")
            for mention in islice(
                re.finditer(re.escape(name.to_bytes(4, order)) + any_size, info), _MOST_ENTRIES
            )
        ]


def _is_structure(unit: Unit, offset: int, name: int) -> bool:
    try:
        entry = unit.entry_at(offset)
    except MalformedError:
        return False
    return entry.get(_AT_NAME) == (forms.STRP, name) and _AT_BYTE_SIZE in entry
