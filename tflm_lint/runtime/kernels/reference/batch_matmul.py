"""Batched matrix multiplication. It keeps transposed copies of its operands in the tail."""

import math

from tflm_lint.runtime.arena import int_array_size
from tflm_lint.runtime.kernels.checks import Arity, Rank, Symmetric, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.reference.convolution import SCALED_OUTPUT
from tflm_lint.runtime.kernels.shapes import Shape, broadcast, shapes_agree
from tflm_lint.runtime.tensors import byte_size, elements

_QUANTIZATION_DATA = 28


def _matrix(node: Node, operand: str, transposed: str) -> tuple[int, int]:
    rows, columns = node.dim(operand, -2), node.dim(operand, -1)
    return (columns, rows) if node.option(transposed) else (rows, columns)


def _product_shape(node: Node) -> Shape | None:
    rows, left_depth = _matrix(node, "i0", "adj_x")
    right_depth, columns = _matrix(node, "i1", "adj_y")
    batches = broadcast(node["i0"].shape[:-2], node["i1"].shape[:-2])
    return (*batches, rows, columns) if batches is not None and left_depth == right_depth else None


def _output_holds_product(node: Node) -> bool:
    shape, result = _product_shape(node), node["o0"]
    if shape is None:
        return False
    return len(shape) <= len(result.shape) and math.prod(shape) == elements(result)


def allocate_quantization(node: Node) -> None:
    if node["i0"].type != "FLOAT32":
        node.persistent_written(_QUANTIZATION_DATA)


def prepare_product(node: Node) -> None:
    for operand, is_copied in ("i0", node.option("adj_x")), ("i1", not node.option("adj_y")):
        if is_copied:
            tensor = node[operand]
            node.persistent(
                "TfLiteEvalTensor", int_array_size(len(tensor.shape)), byte_size(tensor)
            )
    node.reshape("o0", _product_shape(node) or node["o0"].shape)


def _prepare(node: Node) -> None:
    allocate_quantization(node)
    prepare_product(node)


BATCH_MATMUL = Kernel(
    "BATCH_MATMUL",
    added_as="BatchMatMul",
    data=16,
    accepts=(
        Arity(2),
        Types("i0 i1 o0", "FLOAT32", "INT8", "INT16"),
        Symmetric("i0 i1 o0", when="INT16"),
        SCALED_OUTPUT,
        Rank("i0 i1", 2, 5),
        shapes_agree(_output_holds_product),
    ),
    prepare=_prepare,
)

KERNELS = (BATCH_MATMUL,)
