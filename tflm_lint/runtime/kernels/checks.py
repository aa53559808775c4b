"""What a kernel accepts, as data: each check can test an operator, and describe itself.

`stage="invoke"` marks what the kernel refuses only in `Eval`. `when="INT8 INT16"` limits a check
to operators whose first input has one of those types, and `when="o0: INT8"` looks at another
operand.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TypedDict, Unpack

from tflm_lint.core.sizes import align_up
from tflm_lint.runtime.kernels.node import Node, describe_operand
from tflm_lint.runtime.results import FaultKind, Stage
from tflm_lint.runtime.tensors import channels, scale, zero_point
from tflm_lint.vocabulary import ARENA_ALIGNMENT


class Scope(TypedDict, total=False):
    """When a check applies, and what mends a failure."""

    stage: Stage
    when: str
    remedy: str


class Check(ABC):
    """One requirement of a kernel."""

    kind: FaultKind = "limit"
    needs_assertions = False

    def __init__(self, operands: str = "", **scope: Unpack[Scope]) -> None:
        self.operands = operands
        self.stage = scope.get("stage", "allocate")
        self.remedy = scope.get("remedy")
        operand, _, types = scope.get("when", "").rpartition(":")
        self.when_operand = operand or "i0"
        self.when_types = tuple(types.split())

    def apply(self, node: Node) -> None:
        if cause := self.failure(node):
            node.refuse(self.kind, cause, self.stage, self.remedy, self.needs_assertions)

    def failure(self, node: Node) -> str | None:
        """The violation, if the check applies to this operator's types."""
        if self.when_types and node[self.when_operand].type not in self.when_types:
            return None
        return self.violation(node)

    @abstractmethod
    def violation(self, node: Node) -> str | None:
        """What is wrong with this operator, completing "CONV_2D ...", or None."""

    @abstractmethod
    def describe(self) -> str:
        """The requirement, completing "CONV_2D ..."."""

    def _subject(self) -> str:
        return _series(map(describe_operand, self.operands.split()), "and")


def _series(items: Iterable[str], conjunction: str) -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


class Types(Check):
    """The accepted types. A row gives one type for each operand, or one type for them all.

    `Types("i0 i1", "FLOAT32", "INT16 INT8")` accepts two floats, or an int16 with an int8.
    """

    kind = "type"

    def __init__(self, operands: str, *rows: str, **scope: Unpack[Scope]) -> None:
        super().__init__(operands, **scope)
        count = len(operands.split())
        self.rows = tuple(tuple(row.split()) if " " in row else (row,) * count for row in rows)

    def violation(self, node: Node) -> str | None:
        found = [
            (column, operand, tensor.type)
            for column, pattern in enumerate(self.operands.split())
            for operand, tensor in node.operands(pattern)
        ]
        if any(all(row[column] == name for column, _, name in found) for row in self.rows):
            return None
        if len({name for _, _, name in found}) == 1:
            given = found[0][2].lower()
        else:
            given = ", ".join(f"{name.lower()} as {describe_operand(op)}" for _, op, name in found)
        return f"does not accept {given}: it {self.describe()}"

    def describe(self) -> str:
        rows = ("/".join(row) if len(set(row)) > 1 else row[0] for row in self.rows)
        return f"takes {_series(rows, 'or').lower()} for {self._subject()}"


class SameType(Check):
    """The operands have one type."""

    kind = "type"

    def violation(self, node: Node) -> str | None:
        types = dict.fromkeys(tensor.type.lower() for tensor in node.tensors(self.operands))
        return f"{self.describe()}, not {' and '.join(types)}" if len(types) > 1 else None

    def describe(self) -> str:
        return f"needs one type for {self._subject()}"


class Quantized(Check):
    """The operands have a scale and a zero point."""

    kind = "type"

    def violation(self, node: Node) -> str | None:
        return None if all(map(channels, node.tensors(self.operands))) else self.describe()

    def describe(self) -> str:
        return f"needs a scale and a zero point for {self._subject()}"


class Symmetric(Check):
    """The operands have a zero point of 0."""

    kind = "type"

    def violation(self, node: Node) -> str | None:
        return self.describe() if any(map(zero_point, node.tensors(self.operands))) else None

    def describe(self) -> str:
        return f"needs a zero point of 0 for {self._subject()}"


class SameQuantization(Check):
    """The operands share their scale and zero point."""

    kind = "type"

    def violation(self, node: Node) -> str | None:
        found = {(scale(tensor), zero_point(tensor)) for tensor in node.tensors(self.operands)}
        return self.describe() if len(found) > 1 else None

    def describe(self) -> str:
        return f"needs the same scale and zero point for {self._subject()}"


class Constant(Check):
    """Operands that decide a shape, and so must be known before inference."""

    kind = "dynamic-shape"

    def violation(self, node: Node) -> str | None:
        computed = any(tensor.data is None for tensor in node.tensors(self.operands))
        return f"{self.describe()}, not a value computed at run time" if computed else None

    def describe(self) -> str:
        return f"needs a constant for {self._subject()}"


def _span(least: int, most: int | None) -> str:
    if most is None:
        return f"{least} or more"
    if least == most:
        return str(most)
    return f"{least} to {most}" if least else f"{most} or less"


class Rank(Check):
    """`Rank("i0", 4, 4)` is exactly 4, `Rank("i0", 0, 5)` at most 5, `Rank("i0", 2)` at least 2."""

    def __init__(
        self, operands: str, least: int, most: int | None = None, **scope: Unpack[Scope]
    ) -> None:
        super().__init__(operands, **scope)
        self.least, self.most = least, most

    def violation(self, node: Node) -> str | None:
        for tensor in node.tensors(self.operands):
            rank = len(tensor.shape)
            if rank < self.least or (self.most is not None and rank > self.most):
                return f"{self.describe()}, not rank {rank}"
        return None

    def describe(self) -> str:
        return f"needs rank {_span(self.least, self.most)} for {self._subject()}"


class Arity(Check):
    """The number of inputs and of outputs: a number, or (least, most) with None for no limit."""

    def __init__(
        self,
        inputs: int | tuple[int, int | None] = (0, None),
        outputs: int | tuple[int, int | None] = 1,
        **scope: Unpack[Scope],
    ) -> None:
        super().__init__(**scope)
        if isinstance(inputs, int) and outputs == 1:
            self.operands = " ".join([*(f"i{n}" for n in range(inputs)), "o0"])
        self.spans = {
            side: (span, span) if isinstance(span, int) else span
            for side, span in (("inputs", inputs), ("outputs", outputs))
        }

    def violation(self, node: Node) -> str | None:
        counts = (len(node.operator.inputs), len(node.operator.outputs))
        for count, (side, (least, most)) in zip(counts, self.spans.items(), strict=True):
            if count < least or (most is not None and count > most):
                return f"has {count} {side}, and the kernel takes {_span(least, most)}"
        return None

    def describe(self) -> str:
        limited = [(side, span) for side, span in self.spans.items() if span != (0, None)]
        return "takes " + ", ".join(f"{side}: {_span(*span)}" for side, span in limited)


class Require(Check):
    """Any other condition. `requirement` completes "CONV_2D ...", as in "needs a stride of 1"."""

    def __init__(
        self, requirement: str, holds: Callable[[Node], object], **scope: Unpack[Scope]
    ) -> None:
        super().__init__(**scope)
        self.requirement = requirement
        self.holds = holds

    def violation(self, node: Node) -> str | None:
        return None if self.holds(node) else self.requirement

    def describe(self) -> str:
        return self.requirement


class RequireTypes(Require):
    """A condition on types or quantization."""

    kind = "type"


class RequireShapes(Require):
    """A condition that the shapes which the model stores fit each other."""

    kind = "dynamic-shape"


class Assertion(Require):
    """A needless assertion in `Eval`. Built with NDEBUG, the kernel runs correctly."""

    needs_assertions = True

    def __init__(
        self, requirement: str, holds: Callable[[Node], object], *, remedy: str, when: str = ""
    ) -> None:
        remedy = f"{remedy}, or build TFLM with `-DNDEBUG`"
        super().__init__(requirement, holds, stage="invoke", when=when, remedy=remedy)


class Miscomputes(Require):
    """A case in which the kernel runs, and its result is wrong. `defect` completes "RELU6 ..."."""

    def violation(self, node: Node) -> str | None:
        return self.requirement if self.holds(node) else None


class MayMiscompute(Miscomputes):
    """A defect of which the harm depends on more than the operator, or was never seen."""


class Overruns(MayMiscompute):
    """A case in which the kernel writes past its first scratch buffer. `used` gives how far."""

    def __init__(self, defect: str, used: Callable[[Node], int], **scope: Unpack[Scope]) -> None:
        def applies(node: Node) -> bool:
            return used(node) > align_up(sum(node.scratch_sizes[:1]), ARENA_ALIGNMENT)

        super().__init__(defect, applies, **scope)
        self.used = used


NO_FUSED_ACTIVATION = Require(
    "does not accept a fused activation",
    lambda node: not node.option("fused_activation_function"),
    remedy="apply the activation to its inputs, or keep it apart from this operator",
)
