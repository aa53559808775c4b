"""The accounts of all regions, and the margins that they leave."""

from collections.abc import Iterator, Sequence

from tflm_lint.analysis.memory.account import Account
from tflm_lint.analysis.memory.layout import Layout
from tflm_lint.analysis.memory.results import KINDS, Use
from tflm_lint.config import Margins
from tflm_lint.report import MarginRow, MemoryKind

_HELD = {"ram": (Use.ARENA, Use.ARENA_NEEDED, Use.ARENA_SPARE), "flash": (Use.MODELS,)}


class MemoryLedger:
    def __init__(self, accounts: Sequence[Account], layout: Layout | None = None):
        self.accounts = accounts
        self._layout = layout

    def at(self, address: int | None) -> Account | None:
        region = self._layout.region_at(address) if self._layout and address is not None else None
        return next((account for account in self.accounts if account.region is region), None)

    def fullest(self, kind: MemoryKind) -> Account | None:
        candidates = self._of(kind, external=False) or self._of(kind, external=True)
        return max(candidates, key=lambda account: account.used, default=None)

    def most_free(self, kind: MemoryKind, external: bool) -> Account | None:
        return max(self._of(kind, external), key=lambda account: account.free or 0, default=None)

    def margins(self, wanted: Margins) -> Iterator[MarginRow]:
        for kind in KINDS:
            margin = wanted.ram if kind == "ram" else wanted.flash
            for name, group in self._judged(kind).items():
                capacity = sum(account.region.span.size for account in group)
                used = sum(account.used for account in group)
                spare, required = capacity - used, margin.required(capacity)
                met, basis = spare >= max(required, 1), group[0].region.basis or ""
                yield MarginRow(kind, name, capacity, used, spare, required, met, basis)

    def _judged(self, kind: MemoryKind) -> dict[str, list[Account]]:
        """The internal total, and each region that holds an arena or a model.

        A flash region that the image leaves empty is a bootloader's or an update's, and not free.
        """
        known = [a for a in self.accounts if a.region.kind == kind and a.free is not None]
        total = [a for a in known if not a.region.external and (a.used or kind == "ram")]
        groups = {f"all {KINDS[kind]}": total} if len(total) > 1 else {}
        for account in known:
            if any(account.sizes[use] for use in _HELD[kind]) or total == [account]:
                groups[account.region.name] = [account]
        return groups

    def _of(self, kind: MemoryKind, external: bool) -> list[Account]:
        return [a for a in self.accounts if (a.region.kind, a.region.external) == (kind, external)]
