"""What the terminal says of each model: whether it fits, and what goes in and out."""

from collections.abc import Iterator, Sequence

from click import style

from tflm_lint.core.sizes import KIB, in_bytes
from tflm_lint.output.printable import printable
from tflm_lint.output.wrapping import listed, shortened, wrapped
from tflm_lint.report import DeploymentSummary, MemoryKind, ModelSummary, Report, TensorSummary

_ON_THE_BOARD = {"region-overflow", "ram-headroom-low", "flash-headroom-low", "heap-too-small"}
_ON_THE_ARENA = {"arena-too-small", "scratch-missing"}
_TENSORS_SHOWN = 3
_LONGEST_NAME = 40


def short_answer(
    report: Report, deployment: DeploymentSummary, width: int, verbose: bool
) -> Iterator[str]:
    """For a model that has no firmware yet."""
    model = deployment.model
    answer, colour = _answer(report, deployment)
    yield from (style(line, fg=colour, bold=True) for line in wrapped(answer, width))
    rows = [*_arena_rows(report, deployment)]
    if model.size:
        rows.append(("Flash", in_bytes(model.size) + _of(report, "flash")))
    is_short = len(model.inputs or ()) + len(model.outputs or ()) <= _TENSORS_SHOWN
    for title, tensors in (("Input", model.inputs or ()), ("Output", model.outputs or ())):
        if verbose or is_short or len(tensors) < 2:
            rows += [(title, _described(tensor)) for tensor in tensors]
        else:
            rows.append((f"{title}s", listed([*map(_typed, tensors)], width - 11)))
    for title, text in rows:
        yield from wrapped(text, width, f"  {title:<9}", " " * 11)


def interface_line(model: ModelSummary, width: int) -> str:
    """For a model in firmware."""
    sides = (listed([*map(_typed, s or ())], width // 3) for s in (model.inputs, model.outputs))
    return printable(f"model: {shortened(model.name, _LONGEST_NAME)}: {' -> '.join(sides)}")


def _answer(report: Report, deployment: DeploymentSummary) -> tuple[str, str]:
    name, board = deployment.model.name, report.target.name if report.target else None
    findings = (*report.findings, *(entry.finding for entry in report.waived))
    errors = {f.rule for f in findings if f.level == "error" and f.model in (None, name)}
    if errors - _ON_THE_BOARD - _ON_THE_ARENA - {"memory-regression", "waiver-unused"}:
        return f"{name} will not run{f' on {board}' if board else ''} as it is", "red"
    if errors & (_ON_THE_BOARD | _ON_THE_ARENA):
        return f"{name} does not fit {board if errors & _ON_THE_BOARD else 'its arena'}", "red"
    if not (board and deployment.need):
        return name, "reset"
    is_open = deployment.need.basis == "estimated" or any(
        result.rule == "region-overflow" and result.status != "passed" for result in report.rules
    )
    if is_open:
        return f"{name} may fit {board}", "yellow"
    return f"{name} fits {board}, before the rest of the firmware is counted", "green"


def _arena_rows(report: Report, deployment: DeploymentSummary) -> Iterator[tuple[str, str]]:
    need, arena = deployment.need, deployment.arena
    if need is None:
        if arena and deployment.model.sha256 is None:  # a compiled model brings its own size
            yield "Arena", in_bytes(arena.size) + _of(report, "ram")
        return
    basis = ", ".join(filter(None, (need.basis, deployment.kernels)))
    room = f" of the {in_bytes(arena.size)} given" if arena else _of(report, "ram")
    yield "Arena", f"{in_bytes(need.minimum)}{room} ({basis})"
    # A manifest sets the size of an arena that ESPHome allocates.
    if deployment.recommended and all(file.kind != "manifest" for file in report.inputs):
        size, margin = deployment.recommended // KIB, report.policy.margins.get("arena")
        yield "Declare", f"`alignas(16) uint8_t tensor_arena[{size} * 1024];` for a {margin} margin"


def _of(report: Report, kind: MemoryKind) -> str:
    """The memory that the ledger put it in, where that is the same for every model."""
    used = [region for region in report.regions if region.kind == kind and region.used]
    if len(used) != 1 or not used[0].size:
        return ""
    return f" of {in_bytes(used[0].size)} in {used[0].name}"


def _typed(tensor: TensorSummary) -> str:
    return f"{tensor.type}[{_joined(tensor.shape)}]"


def _joined(shape: Sequence[int]) -> str:
    return ",".join(map(str, shape))


def _described(tensor: TensorSummary) -> str:
    scaling = f", scale {tensor.scale:.6g}, zero point {tensor.zero_point}" if tensor.scale else ""
    return f"{_typed(tensor)} {shortened(tensor.name, _LONGEST_NAME)}".rstrip() + scaling
