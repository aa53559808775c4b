"""Works out the small integer tensors with which a model computes shapes at run time.

With an open batch, the converter builds sizes from `SHAPE`, `STRIDED_SLICE` and `PACK`.
"""

import operator
from collections.abc import Callable

from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.tensors import elements, integers

_MOST_ELEMENTS = 16
_COPYING = ("CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE")
_PAIRWISE: dict[str, Callable[[int, int], int]] = {
    "ADD": operator.add,
    "MAXIMUM": max,
    "MINIMUM": min,
    "MUL": operator.mul,
    "SUB": operator.sub,
}

Values = tuple[int, ...]


def folded(node: Node) -> Values | None:
    """The values of the only output, if they follow from shapes and constants."""
    result, name = node.optional("o0"), node.operator.name
    if result is None or result.type != "INT32" or elements(result) > _MOST_ELEMENTS:
        return None
    if name == "SHAPE":
        return node["i0"].shape
    tensors = node.tensors("i*")
    small = (integers(each) for each in tensors if elements(each) <= _MOST_ELEMENTS)
    inputs = [values for values in small if values]
    if not inputs or len(inputs) < len(tensors):
        return None
    first = inputs[0]
    if name in _COPYING:
        return first
    if name in ("PACK", "CONCATENATION") and node.option("axis") == 0:
        return sum(inputs, ())
    if name in _PAIRWISE and not node.option("fused_activation_function"):
        return _pairwise(_PAIRWISE[name], inputs)
    if name == "STRIDED_SLICE" and len(tensors[0].shape) == 1 and len(inputs) == 4:
        (begin, *_), (end, *_), (stride, *_) = inputs[1:]
        start = None if node.option("begin_mask") else begin
        stop = None if node.option("end_mask") or node.option("shrink_axis_mask") else end
        return first[start:stop:stride][: elements(result)] if stride else None
    return None


def _pairwise(combine: Callable[[int, int], int], inputs: list[Values]) -> Values | None:
    count = max(map(len, inputs))
    if len(inputs) != 2 or any(len(values) not in (1, count) for values in inputs):
        return None
    return tuple(map(combine, *(values * (count // len(values)) for values in inputs)))
