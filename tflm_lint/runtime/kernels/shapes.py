"""Checks that the shapes which a model declares fit together.

TFLM infers no shapes. Where one depends on run-time data the converter writes a placeholder, and
the kernel then meets shapes that contradict each other.
"""

from collections.abc import Callable
from itertools import zip_longest

from tflm_lint.runtime.kernels.checks import Rank, Require, RequireShapes
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.results import Stage

Shape = tuple[int, ...]

SHAPES_AGREE = "needs the shapes that the model declares to fit each other"
# The most that a `RuntimeShape` holds. Most kernels first make one in `Eval`.
MAX_RANK = 6
FITS_RUNTIME_SHAPE = Rank("i* o*", 0, MAX_RANK, stage="invoke")


def shapes_agree(
    holds: Callable[[Node], object], stage: Stage = "allocate", when: str = ""
) -> Require:
    return RequireShapes(SHAPES_AGREE, holds, stage=stage, when=when)


def same_shape(operands: str, stage: Stage = "allocate", when: str = "") -> Require:
    return shapes_agree(
        lambda node: len({t.shape for t in node.tensors(operands)}) == 1, stage, when
    )


def broadcast(*shapes: Shape) -> Shape | None:
    """The shape that these broadcast to, or None."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            return None
        result.append(max(stretched, default=1))
    return tuple(reversed(result))


def positive_axis(axis: int, rank: int) -> int:
    """A negative axis counts from the back."""
    return axis + rank if axis < 0 else axis


def _matches_equal_inputs(node: Node) -> bool:
    first, second, result = node.tensors("i0 i1 o0")
    return first.shape != second.shape or first.shape == result.shape


ELEMENTWISE = (FITS_RUNTIME_SHAPE, same_shape("i0 o0", "invoke"))
FLOAT_ELEMENTWISE = (
    Rank("i0 o0", 0, MAX_RANK, stage="invoke", when="FLOAT32"),
    same_shape("i0 o0", "invoke", when="FLOAT32"),
)
# Only the path without broadcasting looks at the output's shape.
PAIRWISE = (FITS_RUNTIME_SHAPE, shapes_agree(_matches_equal_inputs, "invoke"))
