"""Operators that resize images or rearrange their pixels."""

from tflm_lint.runtime.kernels.checks import (
    Arity,
    Constant,
    Miscomputes,
    Rank,
    Require,
    SameType,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.miscomputations import ROUNDING_STEPS, copies_unscaled
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import shapes_agree
from tflm_lint.runtime.tensors import elements, integers, zero_point


def _keeps_batch_and_depth(node: Node) -> bool:
    source, result = node["i0"].shape, (1, 1, 1, 1, *node["o0"].shape)[-4:]
    return len(source) != 4 or (source[0], source[3]) == (result[0], result[3])


_RESIZE = (
    Arity(2),
    Constant("i1"),
    Types("i1", "INT32"),
    Rank("i0", 4, 4),
    Rank("i1", 1, 1),
    Rank("o0", 0, 4, stage="invoke"),
    shapes_agree(_keeps_batch_and_depth, "invoke"),
)
_BLOCKS = (Arity(1), Types("i0 o0", "FLOAT32", "INT8"), Rank("i0 o0", 4, 4))
_BATCHES = (
    Arity(3),
    SameType("i0 o0"),
    Rank("i0 o0", 3, 4),
    Types("i0", "FLOAT32", "INT8", stage="invoke"),
    shapes_agree(lambda node: len(node["i0"].shape) == len(node["o0"].shape), "invoke"),
)
_PADS_WITH_RAW_ZERO = Miscomputes(
    "pads with 0 instead of its zero point",
    lambda node: (
        abs(zero_point(node["o0"])) > ROUNDING_STEPS["INT8"] and any(integers(node["i2"]) or ())
    ),
    when="INT8",
    remedy=(
        "convert with `batch_size=1`, so that a dilated convolution stays one operator; "
        'or pad its input yourself and use `padding="valid"`'
    ),
)


def _block_divides(node: Node, axis: int, power: int = 1) -> bool:
    block = node.option("block_size")
    return block > 0 and node.shape("i0", 4)[axis] % block**power == 0


def _prepare_space_to_depth(node: Node) -> None:
    batches, height, width, depth = node.shape("i0", 4)
    block = node.divisor("block_size")
    node.reshape("o0", (batches, height // block, width // block, depth * block**2))


def _prepare_depth_to_space(node: Node) -> None:
    batches, height, width, depth = node.shape("i0", 4)
    block = node.divisor("block_size")
    node.reshape("o0", (batches, height * block, width * block, depth // block**2))


def _prepare_mirror_pad(node: Node) -> None:
    strides = 4 * len(node["i0"].shape)
    node.scratch(strides, strides)


KERNELS = (
    Kernel(
        "RESIZE_BILINEAR",
        accepts=(
            *_RESIZE,
            Require(
                "does not accept align_corners together with half_pixel_centers",
                lambda node: (
                    not (node.option("align_corners") and node.option("half_pixel_centers"))
                ),
            ),
            Types("o0", "FLOAT32", "INT8", stage="invoke"),
        ),
    ),
    Kernel(
        "RESIZE_NEAREST_NEIGHBOR",
        accepts=(
            *_RESIZE,
            Require(
                "needs a height and a width as its size", lambda node: elements(node["i1"]) == 2
            ),
            Types("o0", "FLOAT32", "INT8", "INT16", stage="invoke"),
        ),
    ),
    Kernel(
        "SPACE_TO_DEPTH",
        accepts=(
            *_BLOCKS,
            Require(
                "needs a block size that divides the height and the width",
                lambda node: _block_divides(node, 1) and _block_divides(node, 2),
            ),
        ),
        prepare=_prepare_space_to_depth,
    ),
    Kernel(
        "DEPTH_TO_SPACE",
        accepts=(
            *_BLOCKS,
            Require(
                "needs a block size whose square divides the depth",
                lambda node: _block_divides(node, 3, power=2),
            ),
        ),
        prepare=_prepare_depth_to_space,
    ),
    Kernel(
        "SPACE_TO_BATCH_ND",
        data=4,
        opens="i0 o0",
        accepts=_BATCHES,
        miscomputes=(copies_unscaled(), _PADS_WITH_RAW_ZERO),
    ),
    Kernel("BATCH_TO_SPACE_ND", opens="i0 o0", accepts=_BATCHES, miscomputes=(copies_unscaled(),)),
    Kernel(
        "MIRROR_PAD",
        data=20,
        opens="i0 i1 o0",
        accepts=(
            Require(
                "needs one pair of paddings for each axis",
                lambda node: node.shape("i1", 2)[0] == len(node["i0"].shape),
            ),
            Types("o0", "FLOAT32", "INT8", stage="invoke"),
        ),
        prepare=_prepare_mirror_pad,
        miscomputes=(copies_unscaled(),),
    ),
)
