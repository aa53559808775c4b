"""The result of `tflm-lint shrink`. Its JSON mirrors these fields."""

from dataclasses import dataclass
from typing import Literal

from tflm_lint.report import ModelSummary, Tool


@dataclass(frozen=True)
class Figures:
    """What a model costs. All but the two counts are in bytes."""

    minimum: int
    recommended: int  # with the margin
    head: int
    tail: int
    file_size: int
    macs: int  # multiply-accumulates in one inference
    operators: int


@dataclass(frozen=True)
class Rewrite:
    """One change that was made."""

    kind: Literal["order", "plan", "in-place", "channels", "bands", "flash"]
    description: str


@dataclass(frozen=True)
class AddedOperator:
    """An operator that the resolver must gain."""

    operator: str
    add_call: str
    flash: int | None  # about, in bytes; None where it was not measured


@dataclass(frozen=True)
class Verification:
    """Whether both models were run, and gave the same outputs."""

    status: Literal["identical", "unchanged", "not-run"]
    detail: str


@dataclass(frozen=True)
class ShrinkReport:
    """A model before and after. Both figures are None where it cannot be allocated."""

    schema: int
    tool: Tool
    model: ModelSummary
    output: str | None  # None if nothing was written
    kernels: str
    margin: str
    fit: int | None
    problems: tuple[str, ...] = ()  # why nothing was written
    before: Figures | None = None
    after: Figures | None = None
    rewrites: tuple[Rewrite, ...] = ()
    added_operators: tuple[AddedOperator, ...] = ()
    left_alone: tuple[str, ...] = ()
    verification: Verification | None = None
    assumptions: tuple[str, ...] = ()
