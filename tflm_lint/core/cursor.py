"""Reads the integers and strings that build attributes and DWARF are made of."""

from typing import Literal

_LONGEST_LEB128 = 10
_LONGEST_TEXT = 1 << 16


class MalformedError(Exception):
    """The bytes end too soon, or cannot mean anything."""


class Cursor:
    """A position in bytes that advances as values are read."""

    __slots__ = ("data", "order", "position")

    def __init__(self, data: bytes, little_endian: bool, position: int = 0) -> None:
        self.data = data
        self.order: Literal["little", "big"] = "little" if little_endian else "big"
        self.position = position

    def skip(self, size: int) -> None:
        self.position += size

    def take(self, size: int) -> bytes:
        start = self.position
        self.position += size
        if self.position > len(self.data):
            raise MalformedError
        return self.data[start : self.position]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size), self.order)

    def uleb128(self) -> int:
        if self.position < len(self.data) and (value := self.data[self.position]) < 0x80:
            self.position += 1
            return value
        value = shift = 0
        for byte in self.data[self.position : self.position + _LONGEST_LEB128]:
            self.position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7
        raise MalformedError

    def sleb128(self) -> int:
        start, value = self.position, self.uleb128()
        bits = 7 * (self.position - start)
        return value - (1 << bits) if value >> bits - 1 else value

    def text(self) -> str:
        end = self.data.find(0, self.position, self.position + _LONGEST_TEXT)
        if end < 0:
            raise MalformedError
        return self.take(end + 1 - self.position)[:-1].decode(errors="replace")
