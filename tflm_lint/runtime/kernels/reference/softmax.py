"""Softmax."""

from tflm_lint.runtime.kernels.checks import (
    Arity,
    Assertion,
    Quantized,
    Rank,
    Require,
    RequireTypes,
    Symmetric,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import ELEMENTWISE
from tflm_lint.runtime.tensors import scale, zero_point

_LOOKUP_TABLE = 2 * 513
_MAX_EXPONENT_SUM = 512
_NARROW_SCORES = 10

# By input and output type: the output's zero point, its steps from 0 to 1, and the slack in those.
_PROBABILITY_RANGES = {
    ("INT8", "INT8"): (-128, 256, 0),
    ("INT8", "INT16"): (-32768, 65536, 0.001),
    ("INT16", "INT16"): (0, 32768, 0.001),
}


def _spans_probabilities(node: Node) -> bool:
    source, result = node.tensors("i0 o0")
    if (source.type, result.type) not in _PROBABILITY_RANGES:
        return True  # the check of the types reports it
    lowest, steps, slack = _PROBABILITY_RANGES[source.type, result.type]
    return zero_point(result) == lowest and abs(scale(result) * steps - 1) <= slack


def _has_usable_input_scale(node: Node) -> bool:
    beta = node.operator.options.get("beta", 0.0)
    return isinstance(beta, float) and beta * scale(node["i0"]) > 2**-26


def _sum_stays_in_range(node: Node) -> bool:
    """Only scores near the maximum add to the sum, so it overflows if their range is narrow."""
    source, result = node.tensors("i0 o0")
    is_narrow = 255 * scale(source) < _NARROW_SCORES
    return not (result.type == "INT8" and node.dim("i0", -1) >= _MAX_EXPONENT_SUM and is_narrow)


def allocate_lookup_tables(node: Node) -> None:
    if node["i0"].type == "INT16":
        node.persistent_written(_LOOKUP_TABLE, _LOOKUP_TABLE)


SOFTMAX = Kernel(
    "SOFTMAX",
    data=56,
    accepts=(
        Arity(1),
        Rank("i0", 1),
        Types("i0 o0", "FLOAT32", "INT8", "INT8 INT16", "INT16"),
        Quantized("i0", when="INT8"),
        Symmetric("i0", when="INT16"),
        RequireTypes(
            "needs an output that is quantized to span 0 to 1",
            _spans_probabilities,
            when="INT8 INT16",
        ),
        Require(
            "needs beta times the input's scale above 2^-26", _has_usable_input_scale, when="INT8"
        ),
        *ELEMENTWISE,
    ),
    prepare=allocate_lookup_tables,
)

# The optimized libraries have an int8 routine of their own.
KERNELS = (
    SOFTMAX.also_checking(
        Assertion(
            f"aborts on {_MAX_EXPONENT_SUM} or more int8 scores that are close together",
            _sum_stays_in_range,
            when="INT8",
            remedy="end the model before the softmax",
        )
    ),
)
