"""Dense, batched and recurrent layers. With MVE they work from sums of their weights' rows."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import (
    Assertion,
    Constant,
    Rank,
    RequireTypes,
    Symmetric,
    Types,
)
from tflm_lint.runtime.kernels.cmsis_nn import scratch
from tflm_lint.runtime.kernels.cmsis_nn.convolution import BY_WEIGHTS
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.reference import batch_matmul, fully_connected, recurrent
from tflm_lint.runtime.kernels.reference.convolution import WEIGHTED_TYPES
from tflm_lint.runtime.kernels.reference.fully_connected import PER_TENSOR_REMEDY, is_per_channel
from tflm_lint.runtime.tensors import byte_size

_SVDF_DATA = 40
# The dense kernel asserts that the index of its scratch buffer is at least this, needlessly.
_LEAST_SCRATCH_INDEX = 4


def _request_row_sums(node: Node, rows: int, weights: str) -> None:
    """The sums are persistent, unless the weights can change or the build optimizes for size."""
    if not scratch.has_mve(node.runtime):
        return
    is_constant = all(tensor.data is not None for tensor in node.tensors(weights))
    if is_constant and not node.runtime.optimized_for_size:
        node.persistent_written(4 * rows)
    else:
        node.scratch(4 * rows)


def _runs_as_conv(node: Node) -> bool:
    """Whether it runs as a 1x1 convolution, which needs a multiplier and shift per channel."""
    is_int8 = node["i0"].type == node["i1"].type == "INT8"
    return is_int8 and len(node["o0"].shape) > 2 and node.dim("i1", -1) % 4 == 0


def _passes_index_assertion(node: Node) -> bool:
    has_scratch = _runs_as_conv(node) and not is_per_channel(node)
    return not has_scratch or node.state.scratch_requests >= _LEAST_SCRATCH_INDEX


def _prepare_fully_connected(node: Node) -> None:
    fully_connected.allocate_channel_multipliers(node)
    if not _runs_as_conv(node):
        if node["i0"].type == node["i1"].type == "INT8":
            _request_row_sums(node, node.dim("o0", -1), "i1 i2?")
        return
    if not is_per_channel(node):
        node.scratch(8 * node.dim("o0", -1))
    node.scratch_if_any(scratch.pointwise(node.dim("i1", -1), node.runtime))


def _prepare_batch_matmul(node: Node) -> None:
    batch_matmul.prepare_product(node)
    batch_matmul.allocate_quantization(node)
    if node["i0"].type == "INT8" and scratch.has_mve(node.runtime):
        node.scratch(4 * node.dim("o0", -1))


def _init_svdf(node: Node) -> None:
    node.persistent(_SVDF_DATA + 4 * node.runtime.optimized_for_size)


def _prepare_svdf(node: Node) -> None:
    recurrent.prepare_svdf(node)
    if node["i0"].type == "INT8":
        _request_row_sums(node, node.dim("i1", 0), "i1")


def _prepare_lstm(node: Node) -> None:
    if node["i0"].type not in ("INT8", "INT16"):
        recurrent.prepare_lstm(node)
        return
    recurrent.allocate_gate_multipliers(node)
    row_sums = recurrent.lstm_units(node) * (8 if node["i0"].type == "INT16" else 4)
    node.persistent_written(*[row_sums] * len(recurrent.LSTM_WEIGHTS.split()))
    node.scratch(*[byte_size(node[recurrent.CELL_STATE])] * 3)


_FULLY_CONNECTED = replace(
    fully_connected.FULLY_CONNECTED,
    data="OpDataFullyConnected for CMSIS-NN",
    prepare=_prepare_fully_connected,
).also_checking(
    Types("i0 i1 o0", *WEIGHTED_TYPES),
    Symmetric("i0 o0", when="INT16"),
    RequireTypes(
        "does not accept per-channel weights with int16 in CMSIS-NN",
        lambda node: not is_per_channel(node),
        when="INT16",
        remedy=PER_TENSOR_REMEDY,
    ),
    Rank("o0", 2, 4),
    Assertion(
        "aborts in CMSIS-NN with per-tensor weights and an output above rank 2, early in a model",
        _passes_index_assertion,
        when="INT8",
        remedy="quantize its weights per channel",
    ),
)

_BATCH_MATMUL = replace(
    batch_matmul.BATCH_MATMUL, data=36, prepare=_prepare_batch_matmul
).also_checking(Rank("i0 i1", 0, 4))

_SVDF = replace(recurrent.SVDF, data=None, init=_init_svdf, prepare=_prepare_svdf)

_LSTM = replace(recurrent.LSTM, data=912, prepare=_prepare_lstm).also_checking(
    Constant(f"{recurrent.LSTM_WEIGHTS} {recurrent.LSTM_BIASES}")
)

KERNELS = (
    _FULLY_CONNECTED.with_variants("INT16", **BY_WEIGHTS),
    _BATCH_MATMUL.with_variants("INT8", "INT16"),
    _SVDF.with_variants("INT8"),
    _LSTM.with_variants("INT8", "INT16"),
)
