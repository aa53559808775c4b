"""Operators that pick or replace elements by their position."""

import math
from dataclasses import replace

from tflm_lint.runtime.kernels.checks import (
    Arity,
    Constant,
    Rank,
    Require,
    RequireTypes,
    SameType,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.miscomputations import QUANTIZE_FULLY, uses_first_scale
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import (
    FITS_RUNTIME_SHAPE,
    MAX_RANK,
    Shape,
    positive_axis,
    shapes_agree,
)
from tflm_lint.runtime.tensors import elements, integers, zero_point

_SLICE_TYPES = ("FLOAT32", "INT8", "INT16", "INT32", "BOOL")
_INT32_INDICES = "cast the indices with `tf.cast(indices, tf.int32)`"


def _strided_shape(node: Node) -> Shape | None:
    """The kernel ignores the masks that add or skip axes, and reads any indices as int32."""
    begins, ends, strides = (
        integers(replace(tensor, type="INT32")) for tensor in node.tensors("i1 i2 i3")
    )
    if begins is None or ends is None or strides is None:
        return node["o0"].shape
    sizes = node["i0"].shape
    if min(map(len, (begins, ends, strides))) < len(sizes) or 0 in strides[: len(sizes)]:
        return None

    def is_set(mask: str, axis: int) -> int:
        return node.option(mask) >> axis & 1

    shape = []
    for axis, size in enumerate(sizes):
        begin = None if is_set("begin_mask", axis) else begins[axis]
        end = None if is_set("end_mask", axis) else ends[axis]
        if not is_set("shrink_axis_mask", axis):
            shape.append(len(range(size)[begin : end : strides[axis]]))
    return tuple(shape)


def _slices_as_declared(node: Node) -> bool:
    return _strided_shape(node) == node["o0"].shape


def _adds_or_skips_axes(node: Node) -> bool:
    return bool(node.option("ellipsis_mask") or node.option("new_axis_mask"))


def _gather_axes(node: Node) -> tuple[int, int]:
    """The number of batch dimensions, and the axis."""
    source, indices = node.tensors("i0 i1")
    return (
        positive_axis(node.option("batch_dims"), len(indices.shape)),
        positive_axis(node.option("axis"), len(source.shape)),
    )


def _has_gather_axes(node: Node) -> bool:
    source, indices = node["i0"].shape, node["i1"].shape
    batch, axis = _gather_axes(node)
    return 0 <= batch <= axis < len(source) and source[:batch] == indices[:batch]


def _prepare_gather(node: Node) -> None:
    source, indices = node["i0"].shape, node["i1"].shape
    batch, axis = _gather_axes(node)
    node.reshape("o0", source[:axis] + indices[batch:] + source[axis + 1 :])


def _prepare_gather_nd(node: Node) -> None:
    node.reshape("o0", node["i1"].shape[:-1] + node["i0"].shape[node.dim("i1", -1) :])


def _lookup_shape(node: Node) -> Shape:
    table = node["i1"].shape
    return node["i0"].shape[:1] + table[1:] + node["o0"].shape[len(table) :]


def _has_room_for_lookup(node: Node) -> bool:
    table, result = node.tensors("i1 o0")
    return len(result.shape) >= len(table.shape) and math.prod(_lookup_shape(node)) <= elements(
        result
    )


def _prepare_embedding_lookup(node: Node) -> None:
    node.reshape("o0", _lookup_shape(node))
    node.persistent(8)


def _update_fits(node: Node) -> bool:
    whole, update, starts = (tensor.shape for tensor in node.tensors("i0 i1 i2"))
    if not starts == (len(whole),) == (len(update),):
        return False
    return all(part <= size for part, size in zip(update, whole, strict=True))


def _reverses_adjacent_axes(node: Node) -> bool:
    rank = len(node["i0"].shape)
    axes = sorted(positive_axis(axis, rank) for axis in integers(node["i1"]) or ())
    return not axes or axes == list(range(rank)[axes[0] : axes[-1] + 1])


KERNELS = (
    Kernel(
        "SLICE",
        accepts=(
            Arity(3),
            SameType("i0 o0"),
            Types("i1 i2", "INT32", "INT64"),
            Rank("i0", 0, 5),
            Rank("i1 i2", 1, 1),
            Types("i0", *_SLICE_TYPES, stage="invoke"),
        ),
    ),
    Kernel(
        "STRIDED_SLICE",
        data=84,
        accepts=(
            Arity(4),
            Rank("i0", 0, 4),
            Constant("i1 i2 i3"),
            Require(
                "does not handle an ellipsis or a new axis",
                lambda node: not _adds_or_skips_axes(node) or _slices_as_declared(node),
                remedy="write out every axis, as in `x[:, :, 0]`, and add axes with `tf.reshape`",
            ),
            shapes_agree(lambda node: _adds_or_skips_axes(node) or _slices_as_declared(node)),
            Types("o0", *_SLICE_TYPES, stage="invoke"),
        ),
    ),
    Kernel(
        "GATHER",
        accepts=(
            Arity(2),
            Types("i0", "FLOAT32", "INT8"),
            Types("i1", "INT32", remedy=_INT32_INDICES),
            Require(
                "needs an axis after its batch dimensions, which both inputs share",
                _has_gather_axes,
            ),
        ),
        prepare=_prepare_gather,
    ),
    Kernel(
        "GATHER_ND",
        accepts=(
            Arity(2),
            Types("i0", "FLOAT32", "INT8"),
            Types("i1", "INT32", remedy=_INT32_INDICES),
            Rank("i0 i1", 1),
            Require(
                "needs indices of at most 5 coordinates, and no more than its input has axes",
                lambda node: node.dim("i1", -1) <= min(5, len(node["i0"].shape)),
            ),
        ),
        prepare=_prepare_gather_nd,
    ),
    Kernel(
        "EMBEDDING_LOOKUP",
        accepts=(
            Arity(2),
            Types("i1 o0", "FLOAT32", "INT8", "INT8 FLOAT32"),
            Types("i0", "INT32", remedy=_INT32_INDICES),
            RequireTypes(
                "needs a zero point of 0 for a table that it turns into floats",
                lambda node: node["o0"].type != "FLOAT32" or zero_point(node["i1"]) == 0,
                when="i1: INT8",
            ),
            Rank("i0", 1, 1),
            Rank("i1", 2),
            shapes_agree(_has_room_for_lookup),
        ),
        prepare=_prepare_embedding_lookup,
        miscomputes=(uses_first_scale("i1", QUANTIZE_FULLY, when="o0: FLOAT32"),),
    ),
    Kernel(
        "DYNAMIC_UPDATE_SLICE",
        accepts=(
            Arity(3),
            SameType("i0 i1"),
            Types("i2", "INT32", "INT64"),
            shapes_agree(_update_fits),
            Types("i0", "FLOAT32", "INT8", "INT16", "INT32", stage="invoke"),
            FITS_RUNTIME_SHAPE,
        ),
    ),
    Kernel(
        "REVERSE_V2",
        accepts=(
            Arity(2),
            Types("i0 o0", *_SLICE_TYPES, "UINT8", "INT64"),
            Types("i1", "INT32"),
            Rank("i0", 1, MAX_RANK),
            Rank("i1", 1, 1),
            Require(
                "reverses only axes that are next to each other",
                _reverses_adjacent_axes,
                stage="invoke",
                remedy="reverse each axis with an operator of its own",
            ),
        ),
    ),
)
