"""Padding with a constant, and reordering dimensions."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import (
    Arity,
    Constant,
    Rank,
    Require,
    RequireTypes,
    SameQuantization,
    SameType,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import shapes_agree
from tflm_lint.runtime.tensors import elements, integers


def _as_int32(node: Node) -> tuple[int, ...]:
    """These kernels read their second input as int32, whatever its type."""
    return integers(replace(node["i1"], type="INT32")) or ()


def _padding_adds_up(node: Node) -> bool:
    amounts = _as_int32(node)
    sizes = zip(node["i0"].shape, amounts[::2], amounts[1::2], strict=False)
    result = node["o0"].shape
    return len(amounts) == 2 * len(result) and tuple(map(sum, sizes)) == result


def _is_permutation(node: Node) -> bool:
    rank = len(node["i0"].shape)
    return node["i1"].shape == (rank,) and all(0 <= axis < rank for axis in _as_int32(node))


PAD = Kernel(
    "PAD",
    data=56,
    opens="i0 i1 i2? o0",
    accepts=(
        Arity((2, 3)),
        SameType("i0 i2? o0"),
        Types("i0", "FLOAT32", "INT8", "INT16", "INT32", stage="invoke"),
        SameQuantization("i2? o0", when="INT8"),
        Rank("i0", 0, 5),
        Require(
            "needs a single value to pad with",
            lambda node: all(elements(value) == 1 for value in node.tensors("i2?")),
        ),
        Constant("i1"),
        RequireTypes(
            "reads int64 paddings as int32",
            _padding_adds_up,
            when="i1: INT64",
            remedy="give the paddings as int32",
        ),
        shapes_agree(lambda node: node["i1"].type == "INT64" or _padding_adds_up(node)),
    ),
)
PADV2 = replace(PAD, name="PADV2", added_as="PadV2")

TRANSPOSE = Kernel(
    "TRANSPOSE",
    accepts=(
        Arity(2),
        Rank("i0", 0, 5),
        SameType("i0 o0"),
        Types("i0", "FLOAT32", "INT8", "INT16", stage="invoke"),
        Constant("i1"),
        Require("needs each dimension in its permutation to be 0 to its rank - 1", _is_permutation),
    ),
)

KERNELS = (PAD, PADV2, TRANSPOSE)
