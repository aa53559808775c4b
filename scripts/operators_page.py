"""Writes docs/operators.md from the kernels' declarations: `python -m scripts.operators_page`."""

from collections.abc import Iterable
from pathlib import Path

from tflm_lint.runtime.kernels.catalogue import kernels_of, replaced_by
from tflm_lint.runtime.kernels.checks import Arity, Check
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import describe_operand
from tflm_lint.runtime.kernels.shapes import FITS_RUNTIME_SHAPE, MAX_RANK, SHAPES_AGREE

PAGE = Path(__file__).resolve().parents[1] / "docs" / "operators.md"

INTRODUCTION = f"""\
# Supported operators

What each kernel of the modelled TFLM revision accepts. An operator that is not listed is
[`op-unsupported`](../rules/op-unsupported.md). This page is generated from the kernels'
declarations by `python -m scripts.operators_page`.

- `int16/int8/int16` gives one type for each of the operands named, in order.
- A requirement marked † is tested only in `Invoke()`: a model that breaks it still loads.
- Most kernels also need ranks of {MAX_RANK} or less, and declared shapes that fit each other.
- The last column is what [`op-wrong-result`](../rules/op-wrong-result.md) looks for.
- An optimized library replaces only the kernels in its own table.
"""
LIBRARIES = {
    "cmsis-nn": "CMSIS-NN (`cmsis-nn`, `cmsis-nn-dsp`, `cmsis-nn-mve`)",
    "esp-nn": "ESP-NN (`esp-nn`, `esp-nn-s3`, `esp-nn-p4`)",
}


def _is_worth_listing(check: Check) -> bool:
    """Every converter writes the usual number of operands, so only a cap on them is news."""
    if isinstance(check, Arity):
        return check.remedy is not None
    return check is not FITS_RUNTIME_SHAPE and check.describe() != SHAPES_AGREE


def _requirement(check: Check) -> str:
    text = check.describe() + " †" * (check.stage == "invoke")
    if check.when_types:
        types = " or ".join(check.when_types).lower()
        text = f"with {types} as {describe_operand(check.when_operand)}, {text}"
    return text


def _row(kernel: Kernel) -> str:
    checks = list(filter(_is_worth_listing, kernel.accepts))
    types = dict.fromkeys(_requirement(check) for check in checks if check.kind == "type")
    limits = dict.fromkeys(_requirement(check) for check in checks if check.kind != "type")
    calls = [f"`{kernel.add_call}()`", *(f"`Register_{v.registration}`" for v in kernel.variants)]
    defects = dict.fromkeys(map(_requirement, kernel.miscomputes))
    cells = ([f"`{kernel.name}`"], calls, types, limits, defects)
    return f"| {' | '.join('<br>'.join(cell) for cell in cells)} |"


def _table(title: str, kernels: Iterable[Kernel]) -> str:
    rows = map(_row, sorted(kernels, key=lambda kernel: (kernel.is_custom, kernel.name)))
    columns = ("Operator", "Registration", "Types and quantization", "Limits", "Wrong results")
    header = f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|"
    return "\n".join([f"## {title}\n", header, *rows]) + "\n"


def page() -> str:
    tables = [_table("Reference kernels", kernels_of("reference").values())]
    tables += (_table(title, replaced_by(name).values()) for name, title in LIBRARIES.items())
    return "\n".join([INTRODUCTION, *tables])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
