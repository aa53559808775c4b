"""Operators that change, report or fill a shape."""

import math
from operator import le

from tflm_lint.runtime.kernels.checks import Arity, Constant, Rank, Require, SameType, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.miscomputations import copies_unscaled
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import (
    ELEMENTWISE,
    FITS_RUNTIME_SHAPE,
    MAX_RANK,
    Shape,
    broadcast,
    positive_axis,
    shapes_agree,
)
from tflm_lint.runtime.tensors import byte_size, elements, integers


def _reshaped(node: Node) -> Shape:
    """The declared shape, with a size of -1 worked out. The shape input is never read."""
    shape = node["o0"].shape
    if shape == (0,) and len(node.operator.inputs) == 1:
        return ()  # how old converters wrote a scalar
    if shape.count(-1) != 1 or 0 in shape:
        return shape
    rest = elements(node["i0"]) // abs(math.prod(shape))
    return tuple(rest if size == -1 else size for size in shape)


def _prepare_reshape(node: Node) -> None:
    node.reshape("o0", _reshaped(node), copies=-1 in node["o0"].shape)


def _squeezes_ones(node: Node) -> bool:
    shape, result = node["i0"].shape, node["o0"].shape
    ones = {axis for axis, size in enumerate(shape) if size == 1}
    asked = node.operator.options.get("squeeze_dims")
    axes = (
        {positive_axis(int(axis), len(shape)) for axis in asked} if isinstance(asked, tuple) else ()
    )
    dropped = axes or ones
    kept = (size for axis, size in enumerate(shape) if axis not in dropped)
    return ones.issuperset(dropped) and all(map(le, kept, result))


def _inserts_one_axis(node: Node) -> bool:
    shape, axes = node["i0"].shape, integers(node["i1"])
    if not axes:
        return True
    axis = positive_axis(axes[0], len(shape) + 1)
    return node["o0"].shape == (*shape[:axis], 1, *shape[axis:])


def _output_is_shaped_by(operand: str) -> Require:
    return shapes_agree(lambda node: integers(node[operand]) in (None, node["o0"].shape))


KERNELS = (
    Kernel(
        "RESHAPE",
        opens="i0 o0",
        accepts=(
            Arity((1, 2)),
            SameType("i0 o0"),
            shapes_agree(lambda node: math.prod(_reshaped(node)) == elements(node["i0"])),
        ),
        prepare=_prepare_reshape,
    ),
    Kernel(
        "SQUEEZE",
        accepts=(
            Arity(1),
            Rank("i0", 0, 8),
            shapes_agree(_squeezes_ones),
            shapes_agree(lambda node: byte_size(node["i0"]) == byte_size(node["o0"]), "invoke"),
        ),
    ),
    Kernel(
        "EXPAND_DIMS",
        accepts=(
            Arity(2),
            Constant("i1"),
            Types("i1", "INT32"),
            Rank("i1", 0, 1),
            Rank("o0", 0, MAX_RANK),
            shapes_agree(_inserts_one_axis),
            Types("i0", "FLOAT32", "INT8", "INT16", stage="invoke"),
        ),
        miscomputes=(copies_unscaled(),),
    ),
    Kernel(
        "SHAPE",
        opens="",
        accepts=(
            Arity(1),
            Types("o0", "INT32", stage="invoke", remedy="ask for `tf.shape(x, out_type=tf.int32)`"),
        ),
    ),
    Kernel(
        "BROADCAST_ARGS",
        accepts=(Arity(2), Types("i0 i1 o0", "INT32", "INT64"), Rank("i0 i1 o0", 1, 1)),
    ),
    Kernel(
        "BROADCAST_TO",
        accepts=(
            Arity(2),
            Constant("i1"),
            SameType("i0 o0"),
            Types("i1", "INT32", "INT64"),
            Rank("i0 o0", 0, 5),
            Rank("i1", 1, 1),
            _output_is_shaped_by("i1"),
            shapes_agree(
                lambda node: broadcast(node["i0"].shape, node["o0"].shape) == node["o0"].shape
            ),
        ),
    ),
    Kernel(
        "FILL",
        opens="i0 i1 o0",
        accepts=(
            Constant("i0"),
            Types("i0", "INT8", "INT16", "INT32", "INT64"),
            SameType("i1 o0"),
            Rank("i0", 1, 1),
            Rank("i1", 0, 0),
            _output_is_shaped_by("i0"),
            Types("i1", "FLOAT32", "INT8", "INT32", stage="invoke"),
            FITS_RUNTIME_SHAPE,
        ),
        miscomputes=(copies_unscaled("i1"),),
    ),
    Kernel(
        "ZEROS_LIKE",
        accepts=(
            Arity(1),
            Types("i0", "FLOAT32", "INT8", "INT32", "INT64", stage="invoke"),
            *ELEMENTWISE,
        ),
    ),
)
