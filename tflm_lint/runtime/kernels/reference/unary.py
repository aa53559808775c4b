"""Mathematical functions of one tensor."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import Arity, Quantized, RequireTypes, SameType, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import ELEMENTWISE, FITS_RUNTIME_SHAPE, same_shape
from tflm_lint.runtime.tensors import channels, zero_point


def _checked_in_eval(name: str, element: str = "FLOAT32") -> Kernel:
    """These kernels' type test in `Prepare` always passes, so a wrong type fails in `Eval`."""
    accepts = (Arity(1), SameType("i0 o0"), Types("i0", element, stage="invoke"))
    return Kernel(name, opens="i0 o0", accepts=accepts)


def _checked_in_prepare(name: str) -> Kernel:
    accepts = (Arity(1), Types("i0 o0", "FLOAT32"), same_shape("i0 o0"), FITS_RUNTIME_SHAPE)
    return Kernel(name, opens="i0 o0", accepts=accepts)


def _without_prepare(name: str) -> Kernel:
    return Kernel(name, accepts=(Types("i0", "FLOAT32", stage="invoke"), *ELEMENTWISE))


def _is_plain_or_symmetric(node: Node) -> bool:
    source, result = node.tensors("i0 o0")
    return not channels(source) or (
        channels(result) > 0 and zero_point(source) == zero_point(result) == 0
    )


_ABS = Kernel(
    "ABS",
    data=28,
    accepts=(
        Arity(1),
        SameType("i0 o0"),
        Quantized("i0 o0", when="INT8"),
        RequireTypes(
            "needs zero points of 0 where it is quantized", _is_plain_or_symmetric, when="INT16"
        ),
        Types("i0", "FLOAT32", "INT8", "INT16", stage="invoke"),
    ),
)

KERNELS = (
    _ABS,
    replace(_ABS, name="RSQRT"),
    _checked_in_eval("COS"),
    _checked_in_eval("LOG"),
    _checked_in_eval("LOGICAL_NOT", "BOOL"),
    _checked_in_eval("SIN"),
    _checked_in_eval("SQRT"),
    _checked_in_eval("SQUARE"),
    _checked_in_prepare("CEIL"),
    _checked_in_prepare("EXP"),
    _checked_in_prepare("ROUND"),
    _without_prepare("FLOOR"),
    _without_prepare("NEG"),
)
