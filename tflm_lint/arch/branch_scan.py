"""Finds what looks like a direct branch in raw bytes, a hundred times faster than decoding.

Data can look like one too, so these only say which functions are worth decoding.
"""

import re
from collections.abc import Iterator

Branch = tuple[int, int]  # its offset in the bytes, and the distance from there to its target

_THUMB = re.compile(rb"(?=.[\xe0-\xe7]|.[\xf0-\xf7].[\x80-\xbf\xd0-\xdf\xf0-\xff])", re.DOTALL)
_RISCV = re.compile(rb"(?=[\x6f\xef]|[\x17\x97]...[\x67\xe7]|.[\x20-\x3f\xa0-\xbf])", re.DOTALL)

# Where each run of a distance's bits lies in the encoding, from the sign down: (lowest, count).
_THUMB_SHORT = ((0, 11),)
_THUMB_CONDITIONAL = ((10, 1), (27, 1), (29, 1), (0, 6), (16, 11))
_THUMB_LONG = ((10, 1), (29, 1), (27, 1), (0, 10), (16, 11))
_JAL = ((31, 1), (12, 8), (20, 1), (21, 10))
_COMPRESSED_JAL = ((12, 1), (8, 1), (9, 2), (6, 1), (7, 1), (2, 1), (11, 1), (3, 3))


def thumb_branches(code: bytes) -> Iterator[Branch]:
    for offset, word in _matches(_THUMB, code):
        if word & 0xF800 == 0xE000:
            fields: tuple[tuple[int, int], ...] = _THUMB_SHORT
        elif word & 1 << 28:
            fields = _THUMB_LONG
            word ^= 0 if word & 1 << 10 else 1 << 29 | 1 << 27  # J1 and J2 follow the sign
        else:
            fields = _THUMB_CONDITIONAL
        yield offset, 4 + 2 * _number(word, fields)


def riscv_branches(code: bytes) -> Iterator[Branch]:
    for offset, word in _matches(_RISCV, code):
        if word & 3 == 1:
            yield offset, 2 * _number(word, _COMPRESSED_JAL)
        elif word & 0x7F == 0x6F:
            yield offset, 2 * _number(word, _JAL)
        elif word & 0x7F == 0x17:  # auipc, then jalr
            yield offset, (_number(word, ((12, 20),)) << 12) + _number(word, ((52, 12),))


def _matches(pattern: re.Pattern[bytes], code: bytes) -> Iterator[tuple[int, int]]:
    for match in pattern.finditer(code):
        if (offset := match.start()) % 2 == 0:
            yield offset, int.from_bytes(code[offset : offset + 8], "little")


def _number(word: int, fields: tuple[tuple[int, int], ...]) -> int:
    value = width = 0
    for lowest, count in fields:
        value = value << count | word >> lowest & (1 << count) - 1
        width += count
    return value - (value >> width - 1 << width)
