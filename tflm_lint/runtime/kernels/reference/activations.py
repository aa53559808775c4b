"""Activation functions, other than softmax."""

import math

from tflm_lint.runtime.kernels.checks import (
    Arity,
    Miscomputes,
    Rank,
    RequireTypes,
    SameType,
    Symmetric,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.miscomputations import assumes_output, needs_rescaling
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import (
    ELEMENTWISE,
    FITS_RUNTIME_SHAPE,
    FLOAT_ELEMENTWISE,
    MAX_RANK,
    broadcast,
    same_shape,
    shapes_agree,
)
from tflm_lint.runtime.tensors import scale, zero_point


def _has_q15_output(node: Node) -> bool:
    step = scale(node["o0"])
    return step > 0 and abs(math.log2(step) + 15) < 1e-3


# The 16-bit sigmoid and tanh share one lookup table, whose formats are fixed.
_INT16_TABLE = (
    Symmetric("i0 o0", when="INT16"),
    RequireTypes("needs a scale of 1/32768 for its output", _has_q15_output, when="INT16"),
    RequireTypes(
        "needs a scale below 8/3 for its input",
        lambda node: scale(node["i0"]) < 8 / 3,
        when="INT16",
    ),
)
_FLOAT_OR_INT8 = Types("i0", "FLOAT32", "INT8", stage="invoke")
_FLOAT_OR_QUANTIZED = Types("i0", "FLOAT32", "INT8", "INT16", stage="invoke")
_RELU6_KEEPS_SCALE = Miscomputes(
    "clips its input without rescaling it to its output's scale and zero point",
    lambda node: needs_rescaling((scale(node["i0"]), zero_point(node["i0"])), node["o0"], 0, 6),
    when="INT8 INT16",
    remedy=(
        "put the ReLU6 straight after a convolution, a dense layer or an addition, so that the "
        "converter fuses it; or use a plain ReLU"
    ),
)


def _prepare_log_softmax(node: Node) -> None:
    if node["i0"].type == "INT8":
        node.persistent_written(28)


KERNELS = (
    Kernel(
        "RELU",
        data=28,
        opens="i0 o0",
        accepts=(
            Symmetric("i0 o0", when="INT16"),
            Rank("i0 o0", 0, MAX_RANK, when="INT8 INT16"),
            _FLOAT_OR_QUANTIZED,
            *ELEMENTWISE,
        ),
    ),
    Kernel(
        "RELU6",
        data=8,
        opens="i0",
        accepts=(_FLOAT_OR_QUANTIZED, *ELEMENTWISE),
        miscomputes=(_RELU6_KEEPS_SCALE,),
    ),
    Kernel(
        "LEAKY_RELU",
        data=24,
        accepts=(Arity(1), SameType("i0 o0"), _FLOAT_OR_QUANTIZED, *ELEMENTWISE),
    ),
    Kernel(
        "PRELU",
        data=28,
        opens="i0 i1 o0",
        accepts=(
            Types("i1", "INT8", when="o0: INT16"),
            _FLOAT_OR_QUANTIZED,
            Rank("i* o0", 0, 4, stage="invoke", when="FLOAT32"),
            FITS_RUNTIME_SHAPE,
            shapes_agree(
                lambda node: broadcast(node["i0"].shape, node["i1"].shape) == node["o0"].shape,
                "invoke",
                when="FLOAT32",
            ),
        ),
    ),
    Kernel("ELU", data=256, accepts=(Arity(1), SameType("i0 o0"), _FLOAT_OR_INT8, *ELEMENTWISE)),
    Kernel(
        "HARD_SWISH",
        data=20,
        accepts=(
            Arity(1),
            RequireTypes(
                "needs an input scale below 128 times the output's",
                lambda node: scale(node["i0"]) < 128 * scale(node["o0"]),
                when="INT8",
            ),
            _FLOAT_OR_INT8,
            *ELEMENTWISE,
        ),
    ),
    Kernel(
        "LOGISTIC",
        data=16,
        opens="i0 o0",
        accepts=(
            SameType("i0 o0"),
            RequireTypes(
                "needs a zero point of -128 for its output",
                lambda node: zero_point(node["o0"]) == -128,
                when="INT8",
            ),
            *_INT16_TABLE,
            _FLOAT_OR_QUANTIZED,
            *FLOAT_ELEMENTWISE,
        ),
        miscomputes=(assumes_output(256, -128),),
    ),
    Kernel(
        "TANH",
        data=16,
        opens="i0 i0 o0",
        accepts=(Arity(1), SameType("i0 o0"), *_INT16_TABLE, _FLOAT_OR_QUANTIZED, *ELEMENTWISE),
        miscomputes=(assumes_output(128, 0),),
    ),
    Kernel(
        "LOG_SOFTMAX",
        accepts=(
            Arity(1),
            SameType("i0 o0"),
            same_shape("i0 o0"),
            RequireTypes(
                "needs an input scale above 2^-26",
                lambda node: scale(node["i0"]) > 2**-26,
                when="INT8",
            ),
            RequireTypes(
                "needs a scale of 1/16 and a zero point of 127 for its output",
                lambda node: (scale(node["o0"]), zero_point(node["o0"])) == (1 / 16, 127),
                when="INT8",
            ),
            Rank("i0", 1, MAX_RANK, when="INT8"),
            _FLOAT_OR_INT8,
            Rank("i0", 1, MAX_RANK, stage="invoke", when="FLOAT32"),
        ),
        prepare=_prepare_log_softmax,
    ),
)
