"""The operators on two tensors that optimized libraries replace."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import Arity, Miscomputes, SameType, Symmetric, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.reference.arithmetic import plain_int32, rescalable
from tflm_lint.runtime.kernels.reference.convolution import SCALED_OUTPUT
from tflm_lint.runtime.kernels.shapes import PAIRWISE

ADD = Kernel(
    "ADD",
    data=60,
    opens="i0 i1 o0",
    accepts=(
        Types("o0", "FLOAT32", "INT8", "INT16", "INT32", stage="invoke"),
        rescalable("i0 i1", 20, when="o0: INT8"),
        rescalable("i0 i1", 15, when="o0: INT16"),
        plain_int32("i0 i1"),
        *PAIRWISE,
    ),
    miscomputes=(
        Miscomputes(
            "ignores its fused activation",
            lambda node: node.option("fused_activation_function"),
            when="INT32",
            remedy="clip the sum with `tf.maximum` and `tf.minimum`, or add in float",
        ),
    ),
)

MUL = Kernel(
    "MUL",
    data=36,
    accepts=(
        Arity(2),
        SameType("i0 i1"),
        Types("i0", "FLOAT32", "INT8", "INT16", "INT32", stage="invoke"),
        SCALED_OUTPUT,
        Symmetric("i0 i1 o0", when="INT16"),
        *PAIRWISE,
    ),
)

MAXIMUM = Kernel(
    "MAXIMUM",
    accepts=(Types("o0", "FLOAT32", "INT8", "INT16", "INT32", "INT64", stage="invoke"), *PAIRWISE),
)
MINIMUM = replace(MAXIMUM, name="MINIMUM")

KERNELS = (ADD, MUL, MAXIMUM, MINIMUM)
