"""What a rule is, and what it may say."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tflm_lint.analysis.facts import Facts as Facts  # every rule takes it from here
from tflm_lint.fixes.requests import Help
from tflm_lint.model.source import ModelSource
from tflm_lint.report import Frame, Level, Location


@dataclass(frozen=True)
class Site:
    """What a finding is about. The engine points at the best text line that these lead to."""

    symbol: str | None = None  # as the linker spells it
    location: Location | None = None  # used when the symbol's declaration is not found

    @classmethod
    def of_model(cls, source: ModelSource) -> "Site":
        if source.array:
            return cls(location=source.array.location)
        return cls(source.symbol, Location(source.path) if source.path else None)


@dataclass(frozen=True)
class Problem:
    """A finding, before policy gives it its level and its line."""

    message: str  # the numbers and the object
    help: Help  # the fix as the user would type it, or a request for an edit
    subject: str | None = None  # what a waiver names
    model: str | None = None
    site: Site = Site()
    level: Level | None = None  # where it is not the rule's usual one
    label: str | None = None
    notes: tuple[str, ...] = ()
    call_path: tuple[Frame, ...] = ()

    @classmethod
    def of_model(cls, source: ModelSource, message: str, help: Help, **more: Any) -> "Problem":
        """A problem at a model's declaration. The model is its subject, unless `more` names one."""
        return replace(cls(message, help, source.name, source.name, Site.of_model(source)), **more)


@dataclass(frozen=True)
class Unchecked:
    """Evidence is missing. The reason says what to supply."""

    reason: str


@dataclass(frozen=True)
class NotApplicable:
    """There is nothing for the rule to judge."""

    reason: str


# A rule that yields nothing has passed.
Verdict = Problem | Unchecked | NotApplicable
Verdicts = Iterator[Verdict]
Check = Callable[[Facts], Verdicts]
_READ_THE_GRAPH = ("arena", "model", "operators")


@dataclass(frozen=True)
class Rule:
    """A named check, with its default level."""

    name: str
    level: Level
    check: Check
    needs_firmware: bool = False  # models alone cannot make it pass
    needs_no_graph: bool = False  # unlike most of its family, it can judge a compiled model

    @property
    def family(self) -> str:
        """The folder that it is in."""
        return self.check.__module__.split(".")[-2]

    def verdicts(self, facts: Facts) -> Verdicts:
        """What it says, once the models that it cannot judge are set aside."""
        if self.family in _READ_THE_GRAPH and not self.needs_no_graph:
            readable = tuple(d for d in facts.deployments if not d.source.is_compiled)
            if facts.deployments and not readable:
                return iter([NotApplicable("the EON compiler turned the model into code")])
            facts = replace(facts, deployments=readable)
        return self.check(facts)

    @property
    def manual(self) -> str:
        """The docstring: a one-line summary, then Markdown."""
        return inspect.cleandoc(self.check.__doc__ or "")

    @property
    def summary(self) -> str:
        return self.manual.partition("\n")[0]


def rule(
    level: Level, needs_firmware: bool = False, needs_no_graph: bool = False
) -> Callable[[Check], Rule]:
    """Make a rule of a function. `arena_too_small` becomes `arena-too-small`."""
    return lambda check: Rule(
        check.__name__.replace("_", "-"), level, check, needs_firmware, needs_no_graph
    )
