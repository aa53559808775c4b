"""Findings as a compiler prints them, then a short memory summary."""

from collections.abc import Iterator

from click import style

from tflm_lint.core.sizes import in_bytes
from tflm_lint.output.columns import columns
from tflm_lint.output.phrases import (
    KIND_TITLES,
    blocking_findings,
    change_cells,
    position,
    size_or_unknown,
    tally,
    unchecked_by_reason,
)
from tflm_lint.output.printable import printable
from tflm_lint.report import DeploymentSummary, Finding, Report

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_LONGEST_SOURCE_LINE = 160


def render(report: Report) -> str:
    blocks = [list(_finding(f)) for f in (*report.findings, *blocking_findings(report))]
    blocks += [list(_caveats(report)), list(_changes(report)), list(_summary(report))]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _finding(finding: Finding) -> Iterator[str]:
    colour, location = _COLOURS[finding.level], finding.location
    gutter = " " * max(2, len(str(location.line)))
    heading = style(f"{finding.level}[{finding.rule}]", fg=colour, bold=True)
    yield heading + style(f": {printable(finding.message)}", bold=True)
    yield f"{gutter}{_margin('-->')} {printable(position(location))}"
    if location.source_line:
        source = location.source_line.replace("\t", " ")[:_LONGEST_SOURCE_LINE].rstrip()
        start = min((location.column or 1) - 1, len(source))
        width = max(1, (location.end_column or 0) - 1 - start) if location.column else len(source)
        carets = f"{'^' * min(width, _LONGEST_SOURCE_LINE)} {printable(finding.label or '')}"
        yield _margin(f"{gutter} |")
        yield f"{_margin(f'{location.line:>{len(gutter)}} |')} {printable(source)}"
        indent = " " * len(printable(source[:start]))
        yield f"{_margin(f'{gutter} |')} {indent}{style(carets.rstrip(), fg=colour, bold=True)}"
    elif finding.label:
        yield _aside(gutter, "note", finding.label)
    for note in finding.notes:
        yield _aside(gutter, "note", note)
    if finding.call_path:
        yield _aside(gutter, "note", "the deepest path, with each frame's size:")
        frames = [(in_bytes(frame.size), frame.function) for frame in finding.call_path]
        yield from columns(frames, "><", gutter + "     ")
    yield _aside(gutter, "help", finding.help)


def _margin(text: str) -> str:
    return style(text, fg="blue", bold=True)


def _aside(gutter: str, kind: str, text: str) -> str:
    return f"{gutter} {_margin('=')} {style(kind, bold=True)}: {printable(text)}"


def _caveats(report: Report) -> Iterator[str]:
    for reason, rules in unchecked_by_reason(report).items():
        yield printable(f"unchecked: {', '.join(rules)}: {reason}")
    for entry in report.waived:
        yield printable(f"waived: {entry.finding.rule}: {entry.finding.message} ({entry.reason})")
    assumptions = dict.fromkeys(a for d in report.deployments for a in d.assumptions)
    if assumptions:
        yield printable(f"assumed: {'; '.join(assumptions)}")
    for note in report.notes:
        yield printable(f"info: {note}")


def _changes(report: Report) -> Iterator[str]:
    if report.changes is None:
        return
    changed = [change for change in report.changes if change.before != change.after]
    yield style("Since the baseline" + ("" if changed else ": no change"), bold=True)
    for title, before, after, difference, causes in map(change_cells, changed):
        yield printable(f"  {title}: {before} -> {after} {difference}").rstrip()
        if causes:
            yield printable(f"    from {causes}")


def _summary(report: Report) -> Iterator[str]:
    rows = [_arena_row(deployment) for deployment in report.deployments]
    rows += [
        _row(region.kind, region.name, region.used, region.size, "")
        for region in report.regions
        if region.used
    ]
    rows += [
        _row(
            "stack",
            stack.name,
            stack.worst_case,
            stack.size,
            "worst case" if stack.complete else "at least; the bound is incomplete",
        )
        for stack in report.stacks
        if stack.worst_case is not None
    ]
    if rows:
        yield style("Memory", bold=True)
        yield from columns(rows, "<<><>><")
    verdict, colour = ("passed", "green") if report.passed else ("failed", "red")
    yield f"{style(verdict, fg=colour, bold=True)}: {tally(report)}"


def _arena_row(deployment: DeploymentSummary) -> tuple[str, ...]:
    need, arena = deployment.need, deployment.arena
    remarks = [need.basis if need else None, deployment.kernels]
    if deployment.shared_minimum:
        remarks.append(f"{in_bytes(deployment.shared_minimum)} with those that share it")
    if deployment.measured is not None:
        remarks.append(f"measured {in_bytes(deployment.measured)}")
    return _row(
        "arena",
        deployment.model.name,
        need.minimum if need else None,
        arena.size if arena else None,
        ", ".join(filter(None, remarks)),
    )


def _row(kind: str, name: str, used: int | None, size: int | None, remark: str) -> tuple[str, ...]:
    capacity = ("", "") if size is None else ("of", in_bytes(size))
    share = f"{used / size:.1%}" if size and used is not None else ""
    return (KIND_TITLES[kind], name, size_or_unknown(used), *capacity, share, remark)
