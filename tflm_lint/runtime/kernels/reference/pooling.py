"""Average and maximum pooling."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import Rank, RequireTypes, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import shapes_agree
from tflm_lint.runtime.kernels.window import POSITIVE_STRIDES
from tflm_lint.runtime.tensors import scale, zero_point


def _keeps_quantization(node: Node) -> bool:
    source, result = node.tensors("i0 o0")
    return abs(scale(source) - scale(result)) <= 1e-6 and zero_point(source) == zero_point(result)


def _keeps_batches_and_channels(node: Node) -> bool:
    source, result = node.shape("i0", 4), node.shape("o0", 4)
    return (source[0], source[3]) == (result[0], result[3])


AVERAGE_POOL_2D = Kernel(
    "AVERAGE_POOL_2D",
    data=32,
    opens="i0 o0",
    accepts=(
        Types("i0", "FLOAT32", "INT8", "INT16"),
        RequireTypes(
            "needs the same scale and zero point for its input and output",
            _keeps_quantization,
            when="INT8 INT16",
        ),
        Rank("i0 o0", 4, 4, stage="invoke"),
        shapes_agree(_keeps_batches_and_channels, "invoke"),
        POSITIVE_STRIDES,
    ),
)
MAX_POOL_2D = replace(AVERAGE_POOL_2D, name="MAX_POOL_2D")

KERNELS = (AVERAGE_POOL_2D, MAX_POOL_2D)
