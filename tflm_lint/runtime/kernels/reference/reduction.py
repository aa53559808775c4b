"""Operators that reduce or normalize along axes."""

from collections.abc import Callable

from tflm_lint.runtime.kernels.checks import (
    NO_FUSED_ACTIVATION,
    Arity,
    Check,
    Rank,
    SameQuantization,
    SameType,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.miscomputations import assumes_output
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.output_shapes import pooled
from tflm_lint.runtime.kernels.shapes import MAX_RANK, positive_axis, same_shape, shapes_agree
from tflm_lint.runtime.tensors import elements, integers


def _prepare_reduction(node: Node) -> None:
    """Every reduction opens its operands twice, and keeps an index and its axes in scratch."""
    node.open("i0 i1 o0" if node["i0"].type == "INT8" else "i0 i1")
    node.scratch(4 * len(node["i0"].shape), 4 * elements(node["i1"]))


def _prepare_accumulation(node: Node) -> None:
    if node["i0"].type in ("INT8", "INT16"):
        node.scratch(4 * elements(node["o0"]))
    _prepare_reduction(node)


def _reduction(name: str, prepare: Callable[[Node], None], *accepts: Check) -> Kernel:
    return Kernel(
        name, data=44, accepts=(Arity(2), Types("i1", "INT32"), *accepts), prepare=prepare
    )


def _drops_one_axis(node: Node) -> bool:
    shape, axes = node["i0"].shape, integers(node["i1"])
    if not axes:
        return len(node["o0"].shape) == len(shape) - 1
    axis = positive_axis(axes[0], len(shape))
    return node["o0"].shape == shape[:axis] + shape[axis + 1 :]


def _arg_extreme(extreme: str) -> Kernel:
    remedy = f"ask for int32 indices: `tf.arg{extreme.lower()}(x, axis, output_type=tf.int32)`"
    return Kernel(
        f"ARG_{extreme.upper()}",
        accepts=(
            Types("i0", "FLOAT32", "INT8", stage="invoke"),
            Types("i1", "INT32", stage="invoke"),
            Types("o0", "INT32", stage="invoke", remedy=remedy),
            Rank("i0", 1, MAX_RANK, stage="invoke"),
            shapes_agree(_drops_one_axis, "invoke"),
        ),
    )


_EXTREME = (
    Types("i0 o0", "FLOAT32", "INT8", stage="invoke"),
    SameQuantization("i0 o0", stage="invoke", when="INT8"),
)

KERNELS = (
    _reduction(
        "MEAN", _prepare_accumulation, Types("i0", "FLOAT32", "INT8", "INT16", stage="invoke")
    ),
    _reduction(
        "SUM", _prepare_accumulation, Types("i0 o0", "FLOAT32", "INT8", "INT16", stage="invoke")
    ),
    _reduction("REDUCE_MAX", _prepare_reduction, *_EXTREME),
    _reduction("REDUCE_MIN", _prepare_reduction, *_EXTREME),
    _reduction(
        "REDUCE_ALL", _prepare_reduction, Types("i0", "BOOL"), SameType("i0 o0", stage="invoke")
    ),
    _arg_extreme("Max"),
    _arg_extreme("Min"),
    Kernel(
        "L2_NORMALIZATION",
        data=4,
        accepts=(
            Arity(1),
            Types("i0 o0", "FLOAT32", "INT8"),
            Rank("i0", 0, 4),
            NO_FUSED_ACTIVATION,
            Rank("i0", 1, stage="invoke"),
            same_shape("i0 o0", "invoke"),
        ),
        miscomputes=(assumes_output(128, 0),),
    ),
    Kernel(
        "L2_POOL_2D",
        accepts=(Arity(1), Types("i0 o0", "FLOAT32"), Rank("i0 o0", 4, 4)),
        prepare=lambda node: node.reshape("o0", pooled(node)),
    ),
)
