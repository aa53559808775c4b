"""Ways of giving a wrong result that several kernels share."""

import math

from tflm_lint.model.graph import Tensor
from tflm_lint.runtime.kernels.checks import Miscomputes
from tflm_lint.runtime.kernels.node import Node, describe_operand
from tflm_lint.runtime.tensors import channels, scale, zero_point

# How many steps two right implementations may differ by.
ROUNDING_STEPS = {"INT8": 2, "UINT8": 2, "INT16": 64}
_SCALE_TOLERANCE = 0.01
_SAMPLES = 64
_UNBOUNDED = -math.inf, math.inf
_ACTIVATION_RANGES = {1: (0, math.inf), 2: (-1, 1), 3: (0, 6)}  # RELU, RELU_N1_TO_1 and RELU6
_LARGEST = {"INT8": 127, "INT16": 32767}

CONVERT_AGAIN = "convert the model again with a current converter, and do not edit its scales"
INT64_BIASES = "leave `converter._experimental_full_integer_quantization_bias_type` unset"
QUANTIZE_FULLY = "quantize the whole model with `converter.representative_dataset`, or not at all"


def needs_rescaling(
    written: tuple[float, int], result: Tensor, low: float = -math.inf, high: float = math.inf
) -> bool:
    """Whether values from `low` to `high`, written with this scale and zero point, are misread."""
    step, zero = written
    if not (result.type in _LARGEST and 0 < step < math.inf and 0 < scale(result) < math.inf):
        return False
    if written == (scale(result), zero_point(result)):
        return False
    largest = _LARGEST[result.type]

    def clamped(value: float) -> float:
        return max(-largest - 1, min(value, largest))

    # The two may agree at both ends, where both saturate, and differ in between.
    first, last = (clamped(zero + end / step) for end in (low, high))
    stored = (first + (last - first) * part / _SAMPLES for part in range(_SAMPLES + 1))
    return any(
        abs(clamped(zero_point(result) + (value - zero) * step / scale(result)) - value)
        > ROUNDING_STEPS[result.type]
        for value in stored
    )


def copies_unscaled(inputs: str = "i0") -> Miscomputes:
    """For the kernels that move data, where TensorFlow Lite insists on equal quantization."""
    return Miscomputes(
        "copies values without rescaling them to its output's scale and zero point",
        lambda node: any(
            needs_rescaling((scale(source), zero_point(source)), result)
            for source in node.tensors(inputs)
            for result in node.tensors("o*")
        ),
        when="o0: INT8 INT16",
        remedy=CONVERT_AGAIN,
    )


def assumes_output(steps: int, zero: int) -> Miscomputes:
    return Miscomputes(
        f"writes its output with a scale of 1/{steps} and a zero point of {zero}, whatever it has",
        lambda node: needs_rescaling((1 / steps, zero), node["o0"]),
        when="INT8",
        remedy=CONVERT_AGAIN,
    )


def activation_clips(node: Node) -> bool:
    """An output that is quantized to its activation's range is clipped by saturation alone."""
    result = node["o0"]
    low, high = _ACTIVATION_RANGES.get(node.option("fused_activation_function"), _UNBOUNDED)
    reach = _LARGEST.get(result.type, 0) - ROUNDING_STEPS.get(result.type, 0)
    lowest, highest = ((end - zero_point(result)) * scale(result) for end in (-reach - 1, reach))
    return lowest < low or highest > high


def has_unequal_scales(tensor: Tensor) -> bool:
    scales = tensor.quantization.scales if tensor.quantization and channels(tensor) else (0,)
    return max(scales) > min(scales) * (1 + _SCALE_TOLERANCE)


def uses_first_scale(operands: str, remedy: str, when: str = "") -> Miscomputes:
    subject = describe_operand(operands) if " " not in operands else "its weights"
    return Miscomputes(
        f"applies the first scale of {subject} to every channel",
        lambda node: any(map(has_unequal_scales, node.tensors(operands))),
        when=when,
        remedy=remedy,
    )


def misreads_int32_bias(biases: str, when: str = "INT16") -> Miscomputes:
    return Miscomputes(
        "reads its int32 bias as int64",
        lambda node: any(bias.type == "INT32" for bias in node.tensors(biases)),
        when=when,
        remedy=INT64_BIASES,
    )
