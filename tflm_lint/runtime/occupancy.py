"""Which bytes of the head are taken during which steps."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict

from tflm_lint.runtime.lifetimes import NEVER

# Disjoint byte ranges as one sorted list: start, end, start, end...
Ranges = list[int]

_MAX_ROUNDS = 4  # of stepping from one range to the next, before a scan of them all is quicker
_CHUNK = 4096
_FEW_BUFFERS = 1000  # below this, stepping is quicker than importing numpy


class Occupancy:
    """A segment tree over the steps, so that a search skips buffers that are live at other times.

    Ranges that touch are merged, so a stack of many live buffers costs no more than one. The tree
    spreads such a stack over its nodes, so the step `busiest` also has its ranges in one list.
    """

    def __init__(self, last_step: int, busiest: int = NEVER) -> None:
        self._leaves = 1 << (last_step - NEVER).bit_length()
        self._throughout: defaultdict[int, Ranges] = defaultdict(list)  # in all of a node's steps
        self._at_times: defaultdict[int, Ranges] = defaultdict(list)  # in some of them
        self._busiest = busiest
        self._at_busiest: Ranges = []
        self._all = _BufferTable()

    def take(self, first: int, last: int, offset: int, size: int) -> None:
        end = offset + size
        nodes, ancestors = self._cover(first, last)
        for node in nodes:
            _add(self._throughout[node], offset, end)
        for node in (*nodes, *ancestors):
            _add(self._at_times[node], offset, end)
        if first <= self._busiest <= last:
            _add(self._at_busiest, offset, end)
        self._all.add(first, last, offset, end)

    def first_gap(self, first: int, last: int, size: int, start: int = 0) -> int:
        """The lowest offset from `start` at which `size` bytes are free in all of these steps."""
        nodes, ancestors = self._cover(first, last)
        taken = [self._at_busiest] if first <= self._busiest <= last else []
        taken += filter(None, map(self._at_times.get, nodes))
        taken += filter(None, map(self._throughout.get, ancestors))
        offset, before, rounds = start, None, 0
        while offset != before:
            if (rounds := rounds + 1) > _MAX_ROUNDS and self._all.count > _FEW_BUFFERS:
                return self._all.first_gap(first, last, size, offset)
            before = offset
            for ranges in taken:
                offset = _skip(ranges, offset, size)
        return offset

    def _cover(self, first: int, last: int) -> tuple[list[int], set[int]]:
        """The fewest nodes that make up these steps, and the nodes above them."""
        low, high = first - NEVER + self._leaves, last - NEVER + self._leaves + 1
        nodes = []
        while low < high:
            if low % 2:
                nodes.append(low)
            if high % 2:
                nodes.append(high - 1)
            low, high = (low + 1) // 2, high // 2
        ancestors = set()
        for node in nodes:
            while (node := node // 2) and node not in ancestors:
                ancestors.add(node)
        return nodes, ancestors


class _BufferTable:
    """Every buffer by offset, for a head so full of small gaps that numpy has to search it."""

    def __init__(self) -> None:
        self.count = 0
        self._unsorted: list[tuple[int, int, int, int]] = []
        self._columns = array("q"), array("q"), array("i"), array("i")

    def add(self, first: int, last: int, start: int, end: int) -> None:
        self.count += 1
        self._unsorted.append((start, end, first, last))

    def first_gap(self, first: int, last: int, size: int, start: int) -> int:
        import numpy as np

        while self._unsorted:
            row = self._unsorted.pop()
            position = bisect_right(self._columns[0], row[0])
            for column, value in zip(self._columns, row, strict=True):
                column.insert(position, value)
        starts, ends, firsts, lasts = map(np.asarray, self._columns)
        live = (firsts <= last) & (lasts >= first)
        # Below each buffer, the live ones reach up to `floor`. The search ends at the first gap.
        floor = start
        for at in range(0, self.count, _CHUNK):
            chunk = slice(at, at + _CHUNK)
            tops = ends[chunk] * live[chunk]
            if int(starts[at]) - floor >= size:
                break
            tops[0] = max(tops[0], floor)
            np.maximum.accumulate(tops, out=tops)
            fits = starts[chunk][1:] - tops[:-1] >= size
            if fits.any():
                return int(tops[fits.argmax()])
            floor = int(tops[-1])
        return floor


def _add(ranges: Ranges, start: int, end: int) -> None:
    low, high = bisect_left(ranges, start), bisect_right(ranges, end)
    # An odd position lies in a range already there, whose edge then serves.
    ranges[low:high] = (start, end)[low % 2 : 2 - high % 2]


def _skip(ranges: Ranges, offset: int, size: int) -> int:
    """The end of the first range that these bytes run into, or `offset` if they are clear."""
    position = bisect_right(ranges, offset)
    if position % 2:
        return ranges[position]
    if position < len(ranges) and ranges[position] < offset + size:
        return ranges[position + 1]
    return offset
