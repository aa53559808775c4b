"""The output shapes that TensorFlow Lite computes from an operator's inputs.

TFLM mostly keeps the shapes that the model stores, so these show where the two part ways.
"""

import math
from collections.abc import Callable, Iterator

from tflm_lint.runtime.kernels.node import MalformedError, Node
from tflm_lint.runtime.kernels.shapes import Shape, broadcast, positive_axis
from tflm_lint.runtime.kernels.window import VALID
from tflm_lint.runtime.tensors import elements, integers

_MISFIT = "has inputs whose shapes do not fit each other"


class DataDependentError(Exception):
    """The shape depends on values that only inference gives."""


def _values(node: Node, operand: str, count: int | None = None) -> tuple[int, ...]:
    values = integers(node[operand])
    if values is None:
        raise DataDependentError
    if count is not None and len(values) != count:
        raise MalformedError(_MISFIT)
    return values


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise MalformedError("names an axis that its input lacks")
    return positive_axis(axis, rank)


def _with_size(shape: Shape, axis: int, *sizes: int) -> Shape:
    """The shape with these sizes, or with none, in place of one axis."""
    axis = _axis(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _divided(size: int, divisor: int) -> int:
    if divisor <= 0 or size % divisor:
        raise MalformedError(_MISFIT)
    return size // divisor


def _broadcast(node: Node) -> Shape:
    shape = broadcast(*(tensor.shape for tensor in node.tensors("i*")))
    if shape is None:
        raise MalformedError(_MISFIT)
    return shape


def _slid(node: Node, window: Shape, depth: int) -> Shape:
    """The result of sliding a window of this height and width over an image."""
    batches, *area, _ = node.shape("i0", 4)
    sizes = []
    for size, width, side in zip(area, window, "hw", strict=True):
        reach = (width - 1) * (node.option(f"dilation_{side}_factor") or 1) + 1
        starts = size - reach + 1 if node.option("padding") == VALID else size
        sizes.append(math.ceil(starts / node.divisor(f"stride_{side}")))
    return (batches, *sizes, depth)


def pooled(node: Node) -> Shape:
    window = node.option("filter_height"), node.option("filter_width")
    return _slid(node, window, node.dim("i0", 3))


def _dense(node: Node) -> Shape:
    units, depth = node.dim("i1", -2), node.dim("i1", -1)
    rows = _divided(elements(node["i0"]), depth)
    stored = node["o0"].shape
    # Converters differ on whether the leading axes stay apart. The layout is the same either way.
    return (*stored[:-1], units) if math.prod(stored[:-1]) == rows else (rows, units)


def _reduced(node: Node) -> Shape:
    shape = node["i0"].shape
    axes = {_axis(axis, len(shape)) for axis in _values(node, "i1")} if shape else set()
    if node.option("keep_dims"):
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _edges(node: Node, operand: str, axes: int) -> Iterator[int]:
    """The sum of each axis's two paddings or crops."""
    amounts = _values(node, operand, 2 * axes)
    return map(sum, zip(amounts[::2], amounts[1::2], strict=True))


def _padded(node: Node) -> Shape:
    shape = node["i0"].shape
    return tuple(map(sum, zip(shape, _edges(node, "i1", len(shape)), strict=True)))


def _blocks(node: Node) -> list[tuple[int, int, int]]:
    """The size, the block and the paddings or crops of each axis between batch and depth."""
    area = node["i0"].shape[1:-1]
    blocks = _values(node, "i1", len(area))
    return list(zip(area, blocks, _edges(node, "i2", len(area)), strict=True))


def _space_to_batch(node: Node) -> Shape:
    axes = _blocks(node)
    batches = node.dim("i0", 0) * math.prod(block for _, block, _ in axes)
    area = (_divided(size + padding, block) for size, block, padding in axes)
    return (batches, *area, node.dim("i0", -1))


def _batch_to_space(node: Node) -> Shape:
    axes = _blocks(node)
    batches = _divided(node.dim("i0", 0), math.prod(block for _, block, _ in axes))
    return (batches, *(size * block - crop for size, block, crop in axes), node.dim("i0", -1))


def _sliced(node: Node) -> Shape:
    shape = node["i0"].shape
    sizes = _values(node, "i2", len(shape))
    if -1 not in sizes:
        return sizes
    axes = zip(shape, _values(node, "i1", len(shape)), sizes, strict=True)
    return tuple(whole - begin if size == -1 else size for whole, begin, size in axes)


def _transposed(node: Node) -> Shape:
    return tuple(node.dim("i0", axis) for axis in _values(node, "i1", len(node["i0"].shape)))


def _concatenated(node: Node) -> Shape:
    axis, shapes = node.option("axis"), [tensor.shape for tensor in node.tensors("i*")]
    if len({_with_size(shape, axis) for shape in shapes}) != 1:
        raise MalformedError(_MISFIT)
    return _with_size(shapes[0], axis, sum(shape[axis] for shape in shapes))


def _split(node: Node) -> list[Shape]:
    (axis,), count = _values(node, "i0", 1), len(node.operator.outputs)
    return [_with_size(node["i1"].shape, axis, _divided(node.dim("i1", axis), count))] * count


def _split_unevenly(node: Node) -> list[Shape]:
    (axis,), sizes = _values(node, "i2", 1), _values(node, "i1", len(node.operator.outputs))
    rest = node.dim("i0", axis) - sum(size for size in sizes if size != -1)
    return [_with_size(node["i0"].shape, axis, rest if size == -1 else size) for size in sizes]


def _packed(node: Node) -> Shape:
    shape = node["i0"].shape
    axis = _axis(node.option("axis"), len(shape) + 1)
    return (*shape[:axis], len(node.operator.inputs), *shape[axis:])


def _resized(node: Node) -> Shape:
    return (node.dim("i0", 0), *_values(node, "i1", 2), node.dim("i0", 3))


def _detections(node: Node) -> list[Shape]:
    count = node.option("max_detections") * node.option("max_classes_per_detection")
    return [(1, count, 4), (1, count), (1, count), (1,)]


_ELEMENTWISE = """ABS CAST CEIL COS CUMSUM DEQUANTIZE DYNAMIC_UPDATE_SLICE ELU EXP FLOOR HARD_SWISH
    L2_NORMALIZATION LEAKY_RELU LOG LOGICAL_NOT LOGISTIC LOG_SOFTMAX NEG QUANTIZE RELU RELU6
    REVERSE_V2 ROUND RSQRT SIN SOFTMAX SQRT SQUARE TANH ZEROS_LIKE"""
_BROADCASTING = """ADD ADD_N DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL
    LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL PRELU SELECT_V2 SQUARED_DIFFERENCE SUB"""
_REDUCING = "ARG_MAX ARG_MIN MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM"

# The kernels that are not listed compute their output's shape, or refuse one that is wrong.
_SHAPES: dict[str, Callable[[Node], Shape | list[Shape]]] = {
    **dict.fromkeys(_ELEMENTWISE.split(), lambda node: node["i0"].shape),
    **dict.fromkeys(_BROADCASTING.split(), _broadcast),
    **dict.fromkeys(_REDUCING.split(), _reduced),
    "AVERAGE_POOL_2D": pooled,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_ARGS": lambda node: (max(elements(node["i0"]), elements(node["i1"])),),
    "CONCATENATION": _concatenated,
    "CONV_2D": lambda node: _slid(node, node.shape("i1", 4)[1:3], node.dim("i1", 0)),
    "DEPTHWISE_CONV_2D": lambda node: _slid(node, node.shape("i1", 4)[1:3], node.dim("i1", 3)),
    "FULLY_CONNECTED": _dense,
    "MAX_POOL_2D": pooled,
    "MIRROR_PAD": _padded,
    "PACK": _packed,
    "RESIZE_BILINEAR": _resized,
    "RESIZE_NEAREST_NEIGHBOR": _resized,
    "SHAPE": lambda node: (len(node["i0"].shape),),
    "SLICE": _sliced,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SPLIT": _split,
    "SPLIT_V": _split_unevenly,
    "TFLite_Detection_PostProcess": _detections,
    "TRANSPOSE": _transposed,
    "TRANSPOSE_CONV": lambda node: _values(node, "i0", 4),
    "UNPACK": lambda node: (
        [_with_size(node["i0"].shape, node.option("axis"))] * len(node.operator.outputs)
    ),
}


def computed_shapes(node: Node) -> list[Shape]:
    """The shape of each output. Empty for an operator whose stored shapes need no check."""
    compute = _SHAPES.get(node.operator.name)
    shapes = compute(node) if compute else []
    return shapes if isinstance(shapes, list) else [shapes]
