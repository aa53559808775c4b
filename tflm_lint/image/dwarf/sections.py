"""The content of an image's debug sections."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from tflm_lint.core.cursor import Cursor, MalformedError
from tflm_lint.core.sizes import MIB
from tflm_lint.image.dwarf.forms import initial_length
from tflm_lint.image.firmware import Firmware, occurrences

_LARGEST_UNPACKED = 512 * MIB
_ZDEBUG_HEADER = 12
_COMPRESSION_HEADERS = {32: 12, 64: 24}


class DebugSections:
    """Reads each debug section on first use."""

    def __init__(self, firmware: Firmware) -> None:
        self._firmware = firmware
        self._contents: dict[str, bytes] = {}

    def __getitem__(self, name: str) -> bytes:
        """`info` gives `.debug_info`, unpacked. One that is missing or unreadable is empty."""
        if name not in self._contents:
            self._contents[name] = self._read(name)
        return self._contents[name]

    def find(self, name: str, needle: bytes) -> Iterator[int]:
        """Each offset at which a section holds `needle`."""
        return occurrences(self[name], needle)

    def cursor(self, name: str, position: int = 0) -> Cursor:
        if position > len(self[name]):
            raise MalformedError
        return Cursor(self[name], self._firmware.architecture.little_endian, position)

    def unit_start(self, offset: int) -> int:
        """Where the unit that holds an offset in `.debug_info` starts."""
        return self.unit_starts[bisect_right(self.unit_starts, offset) - 1]

    @cached_property
    def unit_starts(self) -> list[int]:
        starts, cursor = [], self.cursor("info")
        with suppress(MalformedError):
            while cursor.position < len(cursor.data):
                start = cursor.position
                cursor.position, _ = initial_length(cursor)
                starts.append(start)
        return starts

    def _read(self, name: str) -> bytes:
        data, places = self._firmware.data or b"", self._firmware.debug_sections
        if place := places.get(f".debug_{name}"):
            offset, size, is_compressed = place
            if not is_compressed:
                return data[offset : offset + size]
            header = _COMPRESSION_HEADERS[self._firmware.architecture.bits]
        elif place := places.get(f".zdebug_{name}"):
            (offset, size, _), header = place, _ZDEBUG_HEADER
        else:
            return b""
        try:
            packed = data[offset + header : offset + size]
            return zlib.decompressobj().decompress(packed, _LARGEST_UNPACKED)
        except zlib.error:  # also for zstd, which the standard library lacks
            return b""
