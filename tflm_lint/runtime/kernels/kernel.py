"""The declaration of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tflm_lint.runtime.kernels.checks import Check, Types
from tflm_lint.runtime.kernels.node import Node


@dataclass(frozen=True)
class Kernel:
    """What a kernel accepts and asks for. The fields are in the order in which TFLM acts on them.

    Every check runs even after another has failed. So read dimensions and divisors through
    `Node.dim`, `Node.shape` and `Node.divisor`, which report a malformed operator.
    """

    name: str  # the operator's name in a model
    add_call: str  # the resolver's method, such as "AddConv2D"
    options: str | None = None  # the structure that its options are parsed into
    data: str | int | None = None  # what `Init` allocates: a structure's name, or a size
    init: Callable[[Node], None] | None = None  # for an `Init` that allocates more than that
    opens: str = ""  # the operands that `Prepare` opens as temporary tensors, before `prepare`
    accepts: tuple[Check, ...] = ()
    prepare: Callable[[Node], None] | None = None  # any further requests, in the kernel's order
    review: Callable[[Node], None] | None = None  # for checks that need every operator prepared
    is_custom: bool = False
    registered_as: str | None = None  # where the `Register_` function is not named like `name`
    # Type-specific registrations, each a kernel with its own `registered_as`.
    variants: tuple["Kernel", ...] = ()

    @property
    def registration(self) -> str:
        """The `Register_` function, without that prefix."""
        return self.registered_as or self.name

    def also_checking(self, *checks: Check) -> "Kernel":
        return replace(self, accepts=(*self.accepts, *checks))

    def with_variants(self, **rows: tuple[str, str]) -> "Kernel":
        """Add a `Register_<name>_<keyword>` for each (operands, types) that it alone accepts."""
        remedy = f"register the general kernel: `resolver.{self.add_call}();`"
        variants = (
            replace(
                self.also_checking(Types(operands, row, stage="invoke", remedy=remedy)),
                registered_as=f"{self.name}_{suffix}",
            )
            for suffix, (operands, row) in rows.items()
        )
        return replace(self, variants=tuple(variants))
