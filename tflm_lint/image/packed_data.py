"""Initial data that armlink and IAR's linker keep in a table in flash, usually compressed.

The image's own routines unpack it at start-up, so its sections do not say what RAM will hold.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace

from tflm_lint.arch.registry import arch_of
from tflm_lint.image.firmware import Firmware, Section

_ARMLINK_ROW = struct.Struct("<4I")  # source, destination, size, routine
_IAR_UNPACKER = re.compile(r"__iar_(?!data_|zero_)\w+?_init\w*3")
# IAR names a section for its placement and its content: "P2 rw", "P2 zi", or "P2 s0" when mixed.
_IAR_WITHOUT_VALUES = (" zi", " ui")


def with_packed_sections(firmware: Firmware) -> Firmware:
    """Marks each packed section, at its size in RAM and with its content unknown."""
    if not arch_of(firmware).has_packed_data:
        return firmware
    if any(symbol.name == "__iar_data_init3" for symbol in firmware.symbols):
        return replace(firmware, sections=tuple(_iar_sections(firmware)))
    if any(symbol.name.startswith("__decompress") for symbol in firmware.symbols):
        return replace(firmware, sections=tuple(_armlink_sections(firmware)))
    return firmware


def _iar_sections(firmware: Firmware) -> Iterator[Section]:
    has_values = any(_IAR_UNPACKER.fullmatch(symbol.name) for symbol in firmware.symbols)
    for section in firmware.sections:
        is_empty = section.initialised or section.name.rstrip().endswith(_IAR_WITHOUT_VALUES)
        yield replace(section, is_packed=has_values and not is_empty)


def _armlink_sections(firmware: Firmware) -> Iterator[Section]:
    """armlink gives a section its address in RAM, with the size and the bytes it has in flash."""
    sizes = {(source, target): size for _, (source, target, size) in unpackings(firmware)}
    for section in firmware.sections:
        size = sizes.get((section.load_address, section.address))
        if size is None or not section.initialised:
            yield section
            continue
        name, stored_at = f"{section.name} (compressed)", section.load_address
        yield replace(section, name=name, address=stored_at, writable=False, executable=False)
        yield replace(
            section, load_address=section.address, size=size, file_offset=None, is_packed=True
        )


def unpackings(firmware: Firmware) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The routine and the arguments of each call that fills the packed sections at start-up."""
    if whole_table := firmware.symbol("__iar_data_init3"):
        yield whole_table.address, ()
    start, end = (firmware.symbol(f"Region$$Table$${edge}") for edge in ("Base", "Limit"))
    table = firmware.read(start.address, end.address - start.address) if start and end else None
    if not table or len(table) % _ARMLINK_ROW.size:
        return
    routines = {s.address for s in firmware.symbols if s.name.startswith("__decompress")}
    for source, destination, size, routine in _ARMLINK_ROW.iter_unpack(table):
        if routine & ~1 in routines:
            yield routine & ~1, (source, destination, size)
