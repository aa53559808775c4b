"""One region's lines, which sum to its size."""

from collections import Counter
from collections.abc import Sequence

from tflm_lint.analysis.memory.claims import Claim
from tflm_lint.analysis.memory.overflows import LARGEST_ALIGNMENT
from tflm_lint.analysis.memory.regions import Region
from tflm_lint.analysis.memory.results import Use
from tflm_lint.analysis.memory.symbols import SymbolIndex
from tflm_lint.core.spans import Span
from tflm_lint.report import LedgerLine, RegionSummary

_STACK_ALIGNMENT = 16
# Tables such as `.init_array` are marked writable, and stay in flash all the same.
_RENAMED = {(Use.CODE, "ram"): Use.CODE_IN_RAM, (Use.DATA, "flash"): Use.CONSTANTS}
_WITHOUT_SYMBOLS = (Use.ARENA_NEEDED, Use.ARENA_SPARE, Use.PADDING)


class Account:
    """What the link has placed in a region, and what is asked of it at run time on top."""

    def __init__(self, region: Region, claims: Sequence[Claim] = (), linked: int | None = None):
        self.region = region
        self.linked = linked
        self.sizes: Counter[Use] = Counter()
        self.claims: dict[Use, list[Claim]] = {}
        self._enter(sorted(claims, key=lambda claim: claim.span))

    @property
    def used(self) -> int:
        return self.sizes.total()

    @property
    def free(self) -> int | None:
        return self.region.span.size - self.used if self.region.basis else None

    def charge(self, use: Use, size: int) -> None:
        self.sizes[use] += max(size, 0)

    def move(self, source: Use, destination: Use, size: int) -> int:
        """Count up to `size` bytes under another use, and return how many were left over."""
        moved = min(size, self.sizes[source])
        self.sizes[source] -= moved
        self.sizes[destination] += moved
        return size - moved

    def summary(self, index: SymbolIndex | None) -> RegionSummary:
        region, free = self.region, self.free
        lines = [
            LedgerLine(
                use.value,
                self.sizes[use],
                index.largest(self.claims.get(use, ()))
                if index and use not in _WITHOUT_SYMBOLS
                else (),
            )
            for use in Use
            if self.sizes[use]
        ]
        return RegionSummary(
            name=region.name,
            kind=region.kind,
            origin=region.shown(region.span).start,
            size=region.span.size if region.basis else None,
            used=self.used,
            free=free,
            external=region.external,
            linked=self.linked,
            ledger=tuple(lines if free is None else [*lines, LedgerLine(Use.FREE.value, free)]),
        )

    def _enter(self, claims: Sequence[Claim]) -> None:
        """Where claims overlap, the first counts."""
        span = self.region.span
        tail = span.end - max((claim.span.end for claim in claims), default=span.start)
        reached = span.start
        for claim in claims:
            gap = claim.span.start - reached
            if gap > 0 and not _is_free(gap, tail, claim, is_first=reached == span.start):
                is_below = reached == span.start and gap >= _STACK_ALIGNMENT
                self.charge(Use.BELOW if is_below else Use.PADDING, gap)
            if new := claim.span & Span(reached, claim.span.end):
                use = _RENAMED.get((claim.use, self.region.kind), claim.use)
                self.charge(use, new.size)
                self.claims.setdefault(use, []).append(claim.part(new))
                reached = new.end


def _is_free(gap: int, tail: int, above: Claim, is_first: bool) -> bool:
    """A linker counts every gap as used. One under something pinned near the top is not."""
    if above.use is Use.STACK:
        return gap >= max(tail, _STACK_ALIGNMENT)
    return gap > max(tail, LARGEST_ALIGNMENT) and not is_first
