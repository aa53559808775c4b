"""The dense layer."""

from tflm_lint.runtime.kernels.checks import Rank, RequireTypes, Symmetric, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.reference.convolution import (
    SCALED_OUTPUT,
    WEIGHTED_TYPES,
    allocate_multipliers,
    unpack_int4,
)
from tflm_lint.runtime.kernels.shapes import FITS_RUNTIME_SHAPE, shapes_agree
from tflm_lint.runtime.tensors import channels, scale

PER_TENSOR_REMEDY = (
    "convert with `converter._experimental_disable_per_channel_quantization_for_dense_layers"
    " = True`"
)
_BIAS_SCALE_TOLERANCE = 0.02  # of the output's scale


def is_per_channel(node: Node) -> bool:
    return node["i0"].type != "FLOAT32" and channels(node["i1"]) > 1


def allocate_channel_multipliers(node: Node) -> None:
    if is_per_channel(node):
        allocate_multipliers(node, channels(node["i1"]))


def _scales_fit(node: Node) -> bool:
    source, weights, result = node.tensors("i0 i1 o0")
    if weights.quantization and is_per_channel(node):
        return channels(weights) == node.dim("i1", weights.quantization.dimension)
    product = scale(source) * scale(weights)
    errors = (abs(product - scale(bias)) for bias in node.tensors("i2?"))
    return max(errors, default=0) <= _BIAS_SCALE_TOLERANCE * scale(result)


def _units_fit(node: Node) -> bool:
    units, outputs = node.dim("i1", -2), node.dim("o0", -1)
    return outputs == units if node["i0"].type == "FLOAT32" else outputs <= units


def _prepare(node: Node) -> None:
    unpack_int4(node)
    allocate_channel_multipliers(node)


FULLY_CONNECTED = Kernel(
    "FULLY_CONNECTED",
    data="OpDataFullyConnected",
    opens="i0 i1 i2? o0",
    accepts=(
        Types("i0 i1 o0", *WEIGHTED_TYPES, stage="invoke"),
        Types("i0 i1 o0", *WEIGHTED_TYPES, when="FLOAT32 INT8 INT16"),
        RequireTypes(
            "does not accept per-channel int4 weights",
            lambda node: not is_per_channel(node),
            when="i1: INT4",
            remedy=PER_TENSOR_REMEDY,
        ),
        Symmetric("i1", when="INT8 INT16 UINT8"),
        RequireTypes(
            "needs a scale for each unit, or a bias scale that is the input's times the weights'",
            _scales_fit,
            when="INT8 INT16",
        ),
        SCALED_OUTPUT,
        FITS_RUNTIME_SHAPE,
        Rank("i1", 2, stage="invoke"),
        Rank("o0", 1, stage="invoke"),
        shapes_agree(_units_fit, "invoke"),
    ),
    prepare=_prepare,
    decompresses="i1 i2?",
)

KERNELS = (FULLY_CONNECTED,)
