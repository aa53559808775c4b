"""Conversions between types."""

from tflm_lint.runtime.kernels.checks import Arity, RequireTypes, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.miscomputations import QUANTIZE_FULLY, uses_first_scale
from tflm_lint.runtime.kernels.shapes import ELEMENTWISE, FLOAT_ELEMENTWISE
from tflm_lint.runtime.tensors import channels

_CAST_RESULTS = ("FLOAT32", "INT8", "INT16", "INT32", "UINT32")

KERNELS = (
    Kernel(
        "QUANTIZE",
        data=32,
        accepts=(
            Arity(1),
            Types("i0", "FLOAT32", "INT8", "UINT8", "INT16", "INT32"),
            Types("o0", "INT8", "UINT8", "INT16", "INT32"),
            RequireTypes(
                "needs exactly one scale for its output", lambda node: channels(node["o0"]) == 1
            ),
            Types("o0", "INT8", "INT16", stage="invoke", when="FLOAT32 INT32"),
            Types("o0", "INT8", "INT16", "INT32", stage="invoke", when="INT16"),
            Types("o0", "INT8", stage="invoke", when="UINT8"),
            *FLOAT_ELEMENTWISE,
        ),
    ),
    Kernel(
        "DEQUANTIZE",
        data=32,
        accepts=(
            Arity(1),
            RequireTypes(
                "does not accept float16 weights",
                lambda node: node["i0"].type != "FLOAT16",
                remedy="remove `tf.float16` from `converter.target_spec.supported_types`",
            ),
            Types("i0", "INT8", "UINT8", "INT16"),
            Types("o0", "FLOAT32"),
            *ELEMENTWISE,
        ),
        miscomputes=(uses_first_scale("i0", QUANTIZE_FULLY),),
    ),
    Kernel(
        "CAST",
        accepts=(
            Arity(1),
            Types("i0", *_CAST_RESULTS, "BOOL", stage="invoke"),
            Types("o0", *_CAST_RESULTS, stage="invoke"),
            *ELEMENTWISE,
        ),
    ),
)
