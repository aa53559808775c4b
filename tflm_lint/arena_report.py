"""The result of `tflm-lint arena`. Its JSON mirrors these fields."""

from dataclasses import dataclass

from tflm_lint.report import ArenaLayout, Basis, ModelSummary, Tool


@dataclass(frozen=True)
class Saving:
    """A change that would make the arena smaller, and by how much."""

    change: str
    size: int


@dataclass(frozen=True)
class ArenaPlan:
    """The arena with one kernel library. The figures are None where allocation fails."""

    kernels: str
    problems: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    basis: Basis | None = None
    head: int | None = None
    tail: int | None = None
    used: int | None = None
    minimum: int | None = None
    recommended: int | None = None  # with the margin
    saved_by_reuse: int | None = None
    layout: ArenaLayout | None = None
    advice: tuple[Saving, ...] = ()


@dataclass(frozen=True)
class Registration:
    """An operator that the resolver must hold."""

    operator: str
    add_call: str | None  # the resolver's method; None for a kernel that is not TFLM's own


@dataclass(frozen=True)
class ArenaReport:
    """One model's arena, on one kernel library or on all."""

    schema: int
    tool: Tool
    model: ModelSummary
    planner: str
    margin: str
    plans: tuple[ArenaPlan, ...]  # one for each library, unless one was chosen
    registrations: tuple[Registration, ...]

    @property
    def largest(self) -> ArenaPlan:
        """The working plan whose arena would serve for any of the others too."""
        return max(self.plans, key=lambda plan: (not plan.problems, plan.minimum or 0))
