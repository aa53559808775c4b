"""Ranges of addresses."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """The addresses from `start` up to, but not including, `end`."""

    start: int
    end: int

    @classmethod
    def sized(cls, start: int, size: int) -> "Span":
        return cls(start, start + size)

    @property
    def size(self) -> int:
        return self.end - self.start

    def __bool__(self) -> bool:
        return self.end > self.start

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.end

    def __and__(self, other: "Span") -> "Span":
        start = max(self.start, other.start)
        return Span(start, max(start, min(self.end, other.end)))

    def __str__(self) -> str:
        return f"{self.start:#010x}-{self.end - 1:#010x}"

    def shifted(self, offset: int) -> "Span":
        return Span(self.start + offset, self.end + offset)

    def without(self, others: Iterable["Span"]) -> list["Span"]:
        pieces, start = [], self.start
        for taken in sorted(filter(None, (self & other for other in others))):
            pieces.append(Span(start, taken.start))
            start = max(start, taken.end)
        return [piece for piece in (*pieces, Span(start, self.end)) if piece]


def joined(spans: Iterable[Span], across: int = 0) -> list[Span]:
    """The spans in order, merged where they overlap or lie at most `across` bytes apart."""
    runs: list[Span] = []
    for span in sorted(filter(None, spans)):
        if runs and span.start <= runs[-1].end + across:
            runs[-1] = Span(runs[-1].start, max(runs[-1].end, span.end))
        else:
            runs.append(span)
    return runs


def covered(extents: Iterable[tuple[int, int]]) -> int:
    """How many addresses lie in any of these ranges, each given as its start and its size."""
    return sum(span.size for span in joined(Span.sized(*extent) for extent in extents))
