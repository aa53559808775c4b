"""Which of the A, F and D extensions an image's instructions really use.

One library that was built with an extension gives the whole image its attribute, used or not.
"""

from collections.abc import Iterator

from tflm_lint.image.firmware import Firmware

_ATOMIC, _FLOAT_ACCESS, _FLOAT_ARITHMETIC = 0x2F, (0x07, 0x27), (0x43, 0x47, 0x4B, 0x4F, 0x53)
_DOUBLE_WIDTH = 3


def used_extensions(firmware: Firmware) -> set[str]:
    """Only functions are searched where symbols show them, as constants can look like code."""
    functions = {(s.address, s.size) for s in firmware.symbols if s.kind == "function" and s.size}
    sections = {(s.address, s.size) for s in firmware.sections if s.executable}
    parts = (firmware.read(*part) or b"" for part in functions or sections)
    return {letter for code in parts for letter in _extensions_in(code)}


def _extensions_in(code: bytes) -> Iterator[str]:
    position = 0
    while position + 2 <= len(code):
        word = int.from_bytes(code[position : position + 4], "little")
        opcode, is_compressed = word & 0x7F, word & 3 != 3
        position += 2 if is_compressed else 4
        if is_compressed:
            # Outside quadrant 1, each odd function code loads or stores a float register.
            if word & 3 != 1 and word >> 13 & 1:
                yield "f" if word >> 14 & 1 else "d"
        elif opcode == _ATOMIC:
            yield "a"
        elif opcode in _FLOAT_ACCESS:
            yield "d" if word >> 12 & 7 == _DOUBLE_WIDTH else "f"
        elif opcode in _FLOAT_ARITHMETIC:
            yield "d" if word >> 25 & 3 == 1 else "f"
