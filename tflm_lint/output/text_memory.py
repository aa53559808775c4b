"""The table of memory use that ends a check's text."""

import math
from collections.abc import Iterator, Sequence

from tflm_lint.core.sizes import in_bytes
from tflm_lint.output.columns import columns
from tflm_lint.output.phrases import KIND_TITLES, size_or_unknown
from tflm_lint.output.wrapping import shortened
from tflm_lint.report import DeploymentSummary, Report

_ROWS_OF_A_KIND = 3
_LONGEST_NAME = 48
_Row = tuple[str, str, int | None, int | None, str]  # kind, name, used, capacity, remark


def memory_table(report: Report, verbose: bool) -> Iterator[str]:
    rows = [_arena_row(deployment) for deployment in report.deployments]
    regions = [(r.kind, r.name, r.used, r.size, "") for r in report.regions if r.used]
    stacks = [
        ("stack", s.name, s.worst_case, s.size, _stack_remark(s.complete))
        for s in report.stacks
        if s.worst_case is not None
    ]
    for group in ([r for r in regions if r[0] == "ram"], [r for r in regions if r[0] != "ram"]):
        rows += group if verbose else _fullest(group, max(group, key=_used, default=None))
    rows += stacks if verbose else _fullest(stacks, next(iter(stacks), None))
    yield from columns((_cells(row, verbose) for row in rows), "<<><>><")
    if hidden := len(report.deployments) + len(regions) + len(stacks) - len(rows):
        yield f"  and {hidden} more (--verbose shows all)"


def _stack_remark(complete: bool) -> str:
    return "worst case" if complete else "at least; the bound is incomplete"


def _used(row: _Row) -> int:
    return row[2] or 0


def _fullest(rows: Sequence[_Row], main: _Row | None) -> list[_Row]:
    """The main row and those nearest to full, in their own order."""
    if len(rows) <= _ROWS_OF_A_KIND:
        return list(rows)
    by_share = sorted(rows, key=lambda row: (row != main, -_used(row) / (row[3] or math.inf)))
    return [row for row in rows if row in by_share[:_ROWS_OF_A_KIND]]


def _arena_row(deployment: DeploymentSummary) -> _Row:
    need, arena = deployment.need, deployment.arena
    remarks = [need.basis if need else None, deployment.kernels]
    if deployment.shared_minimum:
        remarks.append(f"{in_bytes(deployment.shared_minimum)} with those that share it")
    if deployment.measured is not None:
        remarks.append(f"declared as measured: {in_bytes(deployment.measured)}")
    used, size = need.minimum if need else None, arena.size if arena else None
    return "arena", deployment.model.name, used, size, ", ".join(filter(None, remarks))


def _cells(row: _Row, verbose: bool) -> tuple[str, ...]:
    kind, name, used, size, remark = row
    capacity = ("", "") if size is None else ("of", in_bytes(size))
    share = f"{used / size:.1%}" if size and used is not None else ""
    name = name if verbose else shortened(name, _LONGEST_NAME)
    return (KIND_TITLES[kind], name, size_or_unknown(used), *capacity, share, remark)
