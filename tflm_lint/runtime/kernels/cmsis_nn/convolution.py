"""Convolutions and pooling."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import Rank, Require, Symmetric, Types
from tflm_lint.runtime.kernels.cmsis_nn import defects, scratch
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.reference import convolution, pooling
from tflm_lint.runtime.kernels.reference.convolution import (
    CONV_CHANNELS,
    DEPTHWISE_CHANNELS,
    WEIGHTED_TYPES,
    allocate_multipliers,
)
from tflm_lint.runtime.kernels.shapes import shapes_agree
from tflm_lint.runtime.kernels.window import window_of

# The registrations for int8 inputs, by the type of their weights.
BY_WEIGHTS = {"INT4": ("i0 i1", "INT8 INT4"), "INT8": ("i0 i1", "INT8")}


def _prepare_weights(node: Node, channel_dimension: int) -> None:
    if node["i0"].type != "FLOAT32":
        allocate_multipliers(node, node.dim("i1", channel_dimension))
    node.open("i0 i1 i2? o0")


def _prepare_conv(node: Node) -> None:
    _prepare_weights(node, CONV_CHANNELS)
    if node["i0"].type == "INT8":
        node.scratch_if_any(scratch.conv_int8(window_of(node), node.runtime))
    elif node["i0"].type == "INT16":
        node.scratch_if_any(scratch.conv_int16(window_of(node), node.runtime))


def _prepare_depthwise(node: Node) -> None:
    _prepare_weights(node, DEPTHWISE_CHANNELS)
    if node["i0"].type == "INT8":
        formula = scratch.depthwise_int4 if node["i1"].type == "INT4" else scratch.depthwise_int8
        node.scratch_if_any(formula(window_of(node), node.runtime))


def _prepare_transposed(node: Node) -> None:
    if node["i2"].type != "INT8":
        convolution.prepare_transposed(node)
        return
    allocate_multipliers(node, node.dim("i1", CONV_CHANNELS))
    node.open("i2 i1 i3? o0")
    node.scratch(*scratch.transposed_int8(window_of(node, "i2"), node.runtime))


def _prepare_average_pool(node: Node) -> None:
    if node["i0"].type != "FLOAT32" and scratch.has_only_dsp(node.runtime):
        node.scratch(4 * node.shape("i0", 4)[3])


def _reads_whole_row(node: Node) -> bool:
    window = window_of(node)
    if node.operator.name == "DEPTHWISE_CONV_2D":
        if node["i1"].type == "INT4" or not scratch.runs_as_conv(window, node.runtime):
            return True
        window = window._replace(filter_channels=1)
    return not scratch.runs_as_row(window, node.runtime) or window.width.overrun >= -1


_READS_WHOLE_ROW = Require(
    "fails with MVE when it is one row high and its stride leaves 2 or more of the row unread",
    _reads_whole_row,
    stage="invoke",
    when="INT8",
    remedy="crop the input to the width that the last step reads",
)

_CONV_2D = replace(
    convolution.CONV_2D, data="OpDataConv with a scratch index", prepare=_prepare_conv
).also_checking(
    Symmetric("i0 o0", when="INT16"),
    Rank("i0 i1 o0", 4, 4),
    shapes_agree(convolution.groups_share_outputs),
    _READS_WHOLE_ROW,
)

_DEPTHWISE_CONV_2D = replace(
    convolution.DEPTHWISE_CONV_2D,
    data="OpDataConv with a scratch index",
    prepare=_prepare_depthwise,
).also_checking(
    Types("i0 i1 o0", *WEIGHTED_TYPES),
    Symmetric("i0 o0", when="INT16"),
    convolution.depthwise_has_bias(when="FLOAT32"),
    _READS_WHOLE_ROW,
)

_TRANSPOSE_CONV = replace(
    convolution.TRANSPOSE_CONV, data=76, prepare=_prepare_transposed
).also_checking(
    Types("i2 i1 o0", *convolution.TRANSPOSED_TYPES),
    Require(
        "crashes in CMSIS-NN when it is int16 and has no bias",
        lambda node: node.optional("i3"),
        when="i2: INT16",
        remedy=f"{convolution.ADD_A_BIAS}, or quantize it to int8",
    ),
)

_AVERAGE_POOL_2D = replace(
    pooling.AVERAGE_POOL_2D, data=36, opens="i0 o0 i0 o0", prepare=_prepare_average_pool
)
_MAX_POOL_2D = replace(pooling.MAX_POOL_2D, data=36)

KERNELS = (
    _CONV_2D.also_miscomputing(defects.GROUPED_INT4).with_variants("INT16", **BY_WEIGHTS),
    _DEPTHWISE_CONV_2D.also_miscomputing(*defects.DEPTHWISE_INT4).with_variants(
        "INT16", **BY_WEIGHTS
    ),
    _TRANSPOSE_CONV.also_miscomputing(*defects.TRANSPOSE_CONV).with_variants(INT8=("i2", "INT8")),
    _AVERAGE_POOL_2D.with_variants("INT8", "INT16"),
    _MAX_POOL_2D.with_variants("INT8", "INT16"),
)
