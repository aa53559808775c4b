"""The Cortex-M vector table, which is all that tells where a raw image belongs."""

import struct
from typing import NamedTuple

_START = struct.Struct("<4I")  # the stack pointer, then the handlers of reset, NMI and hard faults
# A boot stage or a header may come first: the RP2040's, MCUboot's, or an i.MX RT's.
_OFFSETS = (0, 0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000)
_BANK_BITS = 24
_PAGE = 0x1000


class VectorTable(NamedTuple):
    """Where the table lies in an image, and where it sends the core at reset."""

    offset: int
    reset: int

    def origin(self, size: int) -> int:
        """Where an image of `size` bytes probably starts: the roundest address that holds reset."""
        for bits in range(_BANK_BITS, 0, -1):
            start = self.reset >> bits << bits
            if self.reset < start + size or 1 << bits == _PAGE:
                return start
        return 0


def find_vector_table(content: bytes) -> VectorTable | None:
    for offset in _OFFSETS:
        if offset + _START.size > len(content):
            break
        stack, reset, nmi, fault = _START.unpack_from(content, offset)
        are_thumb = reset & fault & 1 and (nmi & 1 or not nmi)
        is_ram = stack % 4 == 0 and 0x1 <= stack >> 28 <= 0x3
        if are_thumb and is_ram and reset >> _BANK_BITS == fault >> _BANK_BITS != 0xFF:
            return VectorTable(offset, reset & ~1)
    return None
