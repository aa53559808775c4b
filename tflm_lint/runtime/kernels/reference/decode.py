"""DECODE, which expands compressed weights. Each output has two inputs: data, then a header."""

from typing import NamedTuple

from tflm_lint.model.graph import Tensor
from tflm_lint.runtime.arena import int_array_size
from tflm_lint.runtime.kernels.checks import Arity, Require
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.structs import POINTER
from tflm_lint.runtime.tensors import channels


class _Method(NamedTuple):
    """A compression method: the size of its state, and the types that it expands to."""

    state_size: int
    types: tuple[str, ...]


_ANY_WIDTH = ("FLOAT32", "INT8", "INT16", "INT32", "INT64", "BOOL")
_LOOKUP, _HUFFMAN, _PRUNING = range(3)
_METHODS = {
    _LOOKUP: _Method(36, _ANY_WIDTH),
    _HUFFMAN: _Method(28, ("INT8", "INT16")),
    _PRUNING: _Method(40, _ANY_WIDTH),
}
_HEADER_SIZE = 16


def _has_supported_axis(result: Tensor) -> bool:
    axis = result.quantization.dimension if result.quantization and channels(result) else 0
    return axis == 0 or (axis == len(result.shape) - 1 and channels(result) > 1)


def _prepare_pruning(node: Node, result: Tensor) -> None:
    if not (result.quantization and any(result.quantization.zero_points)):
        return
    if result.type != "INT8":
        node.refuse("type", "needs zero points of 0 for pruned weights that are not int8")
    elif channels(result) > 1:
        node.persistent_written(channels(result))


def _prepare_output(node: Node, header: bytes, result: Tensor) -> None:
    kind, version, _, _, method_version, parameters = header.ljust(6, b"\0")[:6]
    if kind not in _METHODS or (version, method_version) != (1, 1):
        node.refuse("limit", "knows only version 1 of lookup tables, Huffman coding and pruning")
        return
    node.persistent_written(_METHODS[kind].state_size)
    has_narrow_table = kind == _HUFFMAN and not parameters & 1
    if has_narrow_table and result.type != "INT8":
        node.refuse("type", "needs a 32-bit Huffman table for any type but int8")
    if kind != _HUFFMAN and not _has_supported_axis(result):
        node.refuse("type", "needs weights that are quantized along their first or last axis")
    if kind == _PRUNING:
        _prepare_pruning(node, result)
        node.state.arena.spare_temporaries()
    elif kind == _LOOKUP and channels(result):  # it reads the axis, and not the zero points
        node.state.arena.spare_temporaries(but_last=int_array_size(channels(result)))
    if result.type not in _METHODS[kind].types:
        node.refuse("type", f"cannot expand {result.type.lower()} by this method", "invoke")


def _prepare(node: Node) -> None:
    results = node.tensors("o*")
    node.persistent(POINTER * len(results))
    for position, result in enumerate(results):
        header = f"i{2 * position + 1}"
        node.open(f"i{2 * position} {header} o{position}")
        if data := node[header].data:
            _prepare_output(node, bytes(data[:_HEADER_SIZE]), result)


KERNELS = (
    Kernel(
        "TFLM_DECODE",
        added_as="Decode",
        accepts=(
            Arity(outputs=(1, None)),
            Require(
                "needs two inputs for each output",
                lambda node: len(node.operator.inputs) == 2 * len(node.operator.outputs),
            ),
            Require(
                "needs constants for all its inputs",
                lambda node: all(tensor.data for tensor in node.tensors("i*")),
            ),
        ),
        prepare=_prepare,
        is_custom=True,
        registered_as="DECODE",
    ),
)
