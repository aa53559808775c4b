"""Comparisons, logical operators and selection."""

from tflm_lint.runtime.kernels.checks import Arity, Miscomputes, Rank, RequireTypes, SameType, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import MAX_RANK, PAIRWISE, broadcast, shapes_agree
from tflm_lint.runtime.tensors import elements, scale

_SCALES_BELOW_ONE = RequireTypes(
    "needs input scales above 0 and below 1",
    lambda node: all(0 < scale(tensor) < 1 for tensor in node.tensors("i0 i1")),
    when="INT8",
    remedy="scale the compared values so that their range is narrower than 255, then convert again",
)
_READS_AS_BOOL = Miscomputes(
    "reads its operands as bool, whatever their type",
    lambda node: node["i0"].type != "BOOL",
    remedy="`tf.cast` its operands to bool",
)


def _comparison(name: str, *more_types: str) -> Kernel:
    types = Types("i0", "FLOAT32", "INT8", "INT32", "INT64", *more_types, stage="invoke")
    return Kernel(name, data=32, opens="i0 i1", accepts=(_SCALES_BELOW_ONE, types, *PAIRWISE))


def select_broadcasts(node: Node) -> bool:
    all_scalars = all(elements(tensor) == 1 for tensor in node.tensors("i* o0"))
    return len({tensor.shape for tensor in node.tensors("i*")}) > 1 and not all_scalars


def _select_fits(node: Node) -> bool:
    shapes = (tensor.shape for tensor in node.tensors("i*"))
    return not select_broadcasts(node) or broadcast(*shapes) == node["o0"].shape


SELECT_V2 = Kernel(
    "SELECT_V2",
    data=1,
    accepts=(
        Arity(3),
        Types("i0", "BOOL"),
        SameType("i1 i2"),
        Rank("i0", 0, MAX_RANK),
        shapes_agree(_select_fits),
        Types("i1", "FLOAT32", "INT8", "INT16", stage="invoke"),
        Rank("i1 i2 o0", 0, MAX_RANK, stage="invoke"),
    ),
)

KERNELS = (
    _comparison("EQUAL", "BOOL"),
    _comparison("NOT_EQUAL", "BOOL"),
    _comparison("GREATER", "INT16").also_miscomputing(
        Miscomputes(
            "compares with scales that it never sets up",
            lambda node: True,
            when="INT16",
            remedy="quantize to int8, or keep this operator in float",
        )
    ),
    _comparison("GREATER_EQUAL"),
    _comparison("LESS"),
    _comparison("LESS_EQUAL"),
    Kernel("LOGICAL_AND", accepts=PAIRWISE, miscomputes=(_READS_AS_BOOL,)),
    Kernel("LOGICAL_OR", accepts=PAIRWISE, miscomputes=(_READS_AS_BOOL,)),
    SELECT_V2,
)
