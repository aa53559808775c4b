"""Instruction text from Capstone, whose text-only interface is many times the fastest."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from tflm_lint.image.firmware import Firmware

Row = tuple[int, int, str, str]  # address, size, mnemonic, operands

# Capstone decodes all that it is given at once, though the reader may stop at the next branch.
_CHUNK = 160
_LONGEST_IT_BLOCK = 18


def disassemble(
    engine: Any, firmware: Firmware, address: int, end: int, lead_in: tuple[bytes, ...] = ()
) -> Iterator[Row]:
    """Rows from `address` up to `end`, or up to the first bytes that are no instruction.

    The instructions of `lead_in` are decoded ahead of each chunk, and dropped.
    """
    prefix = b"".join(lead_in)
    while address < end:
        start, stop = address, min(address + _CHUNK, end)
        code = prefix + (firmware.read(start, stop - start) or b"")
        for row in islice(engine.disasm_lite(code, start - len(prefix)), len(lead_in), None):
            if stop < end and address + _LONGEST_IT_BLOCK > stop and row[2].startswith("it"):
                break  # a Thumb IT block must not straddle two chunks
            address += row[1]
            yield row
        if address == start:
            return
