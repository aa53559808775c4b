"""The declaration of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tflm_lint.model.options import LAYOUTS
from tflm_lint.runtime.kernels.checks import Arity, Check, Types
from tflm_lint.runtime.kernels.node import Node


@dataclass(frozen=True)
class Kernel:
    """What a kernel accepts and asks for. The fields are in the order in which TFLM acts on them.

    Every check runs even after another has failed. So read dimensions and divisors through
    `Node.dim`, `Node.shape` and `Node.divisor`, which report a malformed operator.
    """

    name: str  # the operator's name in a model
    data: str | int | None = None  # what `Init` allocates: a structure's name, or a size
    init: Callable[[Node], None] | None = None  # for an `Init` that allocates more than that
    # The operands that `Prepare` opens as temporary tensors, before `prepare`. By default all of
    # them if the kernel takes a fixed number of inputs and one output, and otherwise none.
    opens: str | None = None
    accepts: tuple[Check, ...] = ()
    prepare: Callable[[Node], None] | None = None  # any further requests, in the kernel's order
    decompresses: str = ""  # the operands that it can expand into scratch, after `prepare`
    review: Callable[[Node], None] | None = None  # for checks that need every operator prepared
    miscomputes: tuple[Check, ...] = ()  # where it runs, and differs from TensorFlow Lite
    is_custom: bool = False
    added_as: str | None = None  # where the resolver's `Add` method is not named like `name`
    registered_as: str | None = None  # where the `Register_` function is not named like `name`
    # Type-specific registrations, each a kernel with its own `registered_as`.
    variants: tuple["Kernel", ...] = ()

    @property
    def add_call(self) -> str:
        """The resolver's method, such as "AddConv2D"."""
        return f"Add{self.added_as or self.name.title().replace('_', '')}"

    @property
    def options(self) -> str | None:
        """The structure that its options are parsed into, which is named after their table."""
        if self.is_custom or self.name not in LAYOUTS:
            return None
        table = LAYOUTS[self.name][0].removesuffix("Options").removesuffix("2D")
        return f"TfLite{table.replace('MirrorPad', 'MirrorPadding')}Params"

    @property
    def opened(self) -> str:
        arities = (check.operands for check in self.accepts if isinstance(check, Arity))
        return next(arities, "") if self.opens is None else self.opens

    @property
    def registration(self) -> str:
        """The `Register_` function, without that prefix."""
        return self.registered_as or self.name

    def also_checking(self, *checks: Check) -> "Kernel":
        return replace(self, accepts=(*self.accepts, *checks))

    def also_miscomputing(self, *checks: Check) -> "Kernel":
        return replace(self, miscomputes=(*self.miscomputes, *checks))

    def without_decompression(self) -> "Kernel":
        variants = tuple(each.without_decompression() for each in self.variants)
        return replace(self, decompresses="", variants=variants)

    def with_variants(self, *types: str, **rows: tuple[str, str]) -> "Kernel":
        """Add a `Register_<name>_<type>` for each type of input that it alone accepts.

        A keyword gives the suffix with its (operands, types), where more than the input counts.
        """
        rows |= {name: ("i0", name) for name in types}
        remedy = f"register the general kernel: `resolver.{self.add_call}();`"
        variants = (
            replace(
                self.also_checking(Types(operands, row, stage="invoke", remedy=remedy)),
                registered_as=f"{self.name}_{suffix}",
            )
            for suffix, (operands, row) in rows.items()
        )
        return replace(self, variants=tuple(variants))
