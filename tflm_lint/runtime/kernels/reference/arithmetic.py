"""Arithmetic on several tensors, other than ADD and MUL."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import (
    Arity,
    Quantized,
    Rank,
    Require,
    RequireTypes,
    SameQuantization,
    SameType,
    Symmetric,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import FITS_RUNTIME_SHAPE, PAIRWISE, same_shape
from tflm_lint.runtime.structs import POINTER
from tflm_lint.runtime.tensors import channels, elements, scale


def rescalable(inputs: str, headroom_bits: int, when: str) -> Require:
    """Sums are worked out with some bits of headroom, and can only be scaled down from there."""

    def holds(node: Node) -> bool:
        scales = [scale(tensor) for tensor in node.tensors(inputs)]
        return min(scales) > 0 and 2 * max(scales) < 2**headroom_bits * scale(node["o0"])

    requirement = (
        f"needs input scales above 0 and below {2 ** (headroom_bits - 1):,} times the output's"
    )
    return RequireTypes(requirement, holds, when=when)


def plain_int32(operands: str) -> Require:
    return RequireTypes(
        "does not accept quantized int32",
        lambda node: not any(map(channels, node.tensors(operands))),
        when="o0: INT32",
    )


def _prepare_running_sum(node: Node) -> None:
    if node["o0"].type == "INT8":
        node.persistent_written(36)


def _prepare_add_n(node: Node) -> None:
    if node["o0"].type == "INT8":
        node.persistent_written(40)
    node.scratch(POINTER * len(node.operator.inputs))


_FLOOR_DIV = Kernel(
    "FLOOR_DIV",
    accepts=(Arity(2), SameType("i0 i1 o0"), Types("i0", "FLOAT32", stage="invoke"), *PAIRWISE),
)

KERNELS = (
    Kernel(
        "SUB",
        data=52,
        opens="i0 i1 o0",
        accepts=(
            rescalable("i0 i1", 20, when="o0: INT8"),
            rescalable("i0 i1", 15, when="o0: INT16"),
            plain_int32("i0 i1 o0"),
            Types("o0", "FLOAT32", "INT8", "INT16", "INT32", stage="invoke"),
            *PAIRWISE,
        ),
    ),
    Kernel(
        "DIV",
        data=28,
        opens="i0 i1 o0",
        accepts=(
            SameType("i0 i1 o0"),
            plain_int32("i0 i1"),
            Types("o0", "FLOAT32", "INT8", "INT32", stage="invoke"),
            *PAIRWISE,
        ),
    ),
    _FLOOR_DIV,
    replace(_FLOOR_DIV, name="FLOOR_MOD"),
    Kernel(
        "SQUARED_DIFFERENCE",
        data=112,
        accepts=(
            Arity(2),
            SameType("i0 i1"),
            Quantized("i0 i1", when="INT8 INT16"),
            Symmetric("i0 i1 o0", when="INT16"),
            Types("o0", "FLOAT32", "INT8", "INT16", "INT32", stage="invoke"),
            *PAIRWISE,
        ),
    ),
    Kernel(
        "ADD_N",
        opens="i* o0",
        accepts=(
            Arity((2, None)),
            Types("i* o0", "FLOAT32", "INT8"),
            same_shape("i*"),
            SameQuantization("i*", when="INT8"),
            rescalable("i0", 20, when="INT8"),
            FITS_RUNTIME_SHAPE,
        ),
        prepare=_prepare_add_n,
    ),
    Kernel(
        "CUMSUM",
        added_as="CumSum",
        accepts=(
            Arity(2),
            Types("i0 o0", "FLOAT32", "INT8"),
            Types("i1", "INT32"),
            Require("needs exactly one axis", lambda node: elements(node["i1"]) == 1),
            Rank("i0", 1),
            same_shape("i0 o0"),
            rescalable("i0", 20, when="INT8"),
            FITS_RUNTIME_SHAPE,
        ),
        prepare=_prepare_running_sum,
    ),
)
