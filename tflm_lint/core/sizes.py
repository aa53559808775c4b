"""Sizes and margins, as users type them and as reports print them."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_UNITS = {"": 1, "k": KIB, "m": MIB, "g": GIB}
_NUMBER = r"\d{1,20}(?:\.\d{1,20})?"
_SIZE = re.compile(rf"(?P<number>{_NUMBER})\s*(?:(?P<unit>[kmg])(?:i?b|i|bytes?)?|b|bytes?)?")
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}")
_SHARE = re.compile(rf"(?P<percent>{_NUMBER})\s*%")


def parse_size(value: str | int) -> int:
    """Read `30720`, `0x7800`, `30K`, `30 KiB` or `1.5M`. K and M are powers of 1024."""
    text = str(value).strip().lower().replace("_", "")
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    match = _SIZE.fullmatch(text)
    if not match:
        cause = "a comma is ambiguous; " if "," in text else ""
        raise ValueError(f"{value!r} is not a size: {cause}write it like 30720, 0x7800 or 30K")
    if "." in match["number"] and not match["unit"]:
        raise ValueError(f"{value!r} is not a whole number of bytes: add a unit, as in 1.5K")
    return math.floor(Fraction(match["number"]) * _UNITS[match["unit"] or ""])


def parse_share(value: str | int) -> Fraction:
    """Read a percentage such as `2%`."""
    match = _SHARE.fullmatch(str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a percentage: write it like 10%")
    return Fraction(match["percent"]) / 100


@dataclass(frozen=True)
class Margin:
    """Room that must stay free: a share of the capacity, or a number of bytes."""

    share: Fraction = Fraction(0)
    size: int = 0

    @classmethod
    def parse(cls, value: str | int) -> "Margin":
        if re.fullmatch(r"0?\.\d+", str(value).strip()):
            raise ValueError(f"{value!r} is neither a share nor a size: write it like 10% or 4K")
        if "%" not in str(value):
            return cls(size=parse_size(value))
        share = parse_share(value)
        if share >= 1:
            raise ValueError(f"a margin of {value} leaves no room: it must be under 100%")
        return cls(share=share)

    def required(self, capacity: int) -> int:
        """The bytes of `capacity` that must stay free."""
        return self.size + math.ceil(capacity * self.share)

    def capacity_for(self, need: int) -> int:
        """The smallest capacity that holds `need` and keeps this margin."""
        return math.ceil((need + self.size) / (1 - self.share))

    def __str__(self) -> str:
        return f"{float(self.share * 100):g}%" if self.share else in_bytes(self.size)


def align_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


def in_bytes(size: int) -> str:
    return f"{size:,} B"
