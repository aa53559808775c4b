"""SVDF and LSTM. Their state lives in variable tensors."""

from tflm_lint.runtime.kernels.checks import (
    Arity,
    Check,
    Miscomputes,
    Rank,
    Require,
    RequireTypes,
    SameType,
    Symmetric,
    Types,
)
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.miscomputations import (
    CONVERT_AGAIN,
    QUANTIZE_FULLY,
    misreads_int32_bias,
    uses_first_scale,
)
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.reference.convolution import allocate_multipliers
from tflm_lint.runtime.kernels.shapes import shapes_agree
from tflm_lint.runtime.tensors import byte_size, channels, elements, scale

_TANH = 4  # in the schema's `ActivationFunctionType`
_INPUT_WEIGHTS = "i1 i2 i3 i4"
_RECURRENT_WEIGHTS = "i5 i6 i7 i8"
LSTM_WEIGHTS = f"{_INPUT_WEIGHTS} {_RECURRENT_WEIGHTS}"
LSTM_BIASES = "i12 i13 i14 i15"
_HIDDEN_STATE = "i18"
CELL_STATE = "i19"
_PEEPHOLE_PROJECTION_NORMALIZATION = "i9? i10? i11? i16? i17? i20? i21? i22? i23?"


def _is_variable(operands: str) -> Check:
    return Require(
        "needs its state in variable tensors",
        lambda node: all(tensor.is_variable for tensor in node.tensors(operands)),
    )


def _svdf_shapes_fit(node: Node) -> bool:
    batches, features = node.shape("i0", 2)
    filters, memory = node.shape("i2", 2)
    units, rest = divmod(filters, node.divisor("rank"))
    return (
        not rest
        and node["i1"].shape == (filters, features)
        and (not node.optional("i3") or node.dim("i3", 0) == units)
        and node["i4"].shape == (batches, memory * filters)
        and node["o0"].shape == (batches, units)
    )


def _svdf_bias_scale_fits(node: Node) -> bool:
    return abs(scale(node["i3"]) - scale(node["i4"]) * scale(node["i2"])) < 1e-5


def prepare_svdf(node: Node) -> None:
    node.scratch(4 * node.dim("i0", 0) * node.dim("i1", 0))
    if node["i0"].type == "INT8":
        node.scratch(4 * elements(node["o0"]))


def lstm_units(node: Node) -> int:
    return node.dim(_HIDDEN_STATE, 1)


def _lstm_shapes_fit(node: Node) -> bool:
    outer, inner, features = node.shape("i0", 3)
    batches, units = inner if node.option("time_major") else outer, lstm_units(node)
    expected = {
        _INPUT_WEIGHTS: (units, features),
        _RECURRENT_WEIGHTS: (units, units),
        LSTM_BIASES: (units,),
        "o0": (outer, inner, units),
    }
    return all(
        tensor.shape == shape
        for operands, shape in expected.items()
        for tensor in node.tensors(operands)
    ) and all(elements(node[state]) == batches * units for state in (_HIDDEN_STATE, CELL_STATE))


def allocate_gate_multipliers(node: Node) -> None:
    """Each gate is set up as a dense layer, which allocates for per-channel weights."""
    if node["i0"].type != "FLOAT32":
        for weights in node.tensors(LSTM_WEIGHTS):
            if channels(weights) > 1:
                allocate_multipliers(node, channels(weights))


def prepare_lstm(node: Node) -> None:
    allocate_gate_multipliers(node)
    node.scratch(*[byte_size(node[CELL_STATE])] * 4)


SVDF = Kernel(
    "SVDF",
    data=36,
    opens="i0 i1 i2 i3? i4 o0",
    accepts=(
        Arity(5),
        Types("i0 i1 o0", "FLOAT32", "INT8"),
        Types("i2 i3? i4", "FLOAT32", when="FLOAT32"),
        Types("i2", "INT8", "INT16", when="INT8"),
        Types("i3", "INT32", when="INT8"),
        Types("i4", "INT8", "INT16", when="INT8"),
        RequireTypes(
            "needs a bias scale that is the state's times the time weights'",
            _svdf_bias_scale_fits,
            when="INT8",
        ),
        _is_variable("i4"),
        shapes_agree(_svdf_shapes_fit),
    ),
    prepare=prepare_svdf,
)

LSTM = Kernel(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    added_as="UnidirectionalSequenceLSTM",
    data=688,
    opens="i* o0",
    accepts=(
        Arity(24),
        Require(
            "needs all four gates, and no peephole, projection or layer normalization",
            lambda node: (
                node.optional("i1") and not node.tensors(_PEEPHOLE_PROJECTION_NORMALIZATION)
            ),
        ),
        Types("i0", "FLOAT32", "INT8", "INT16", stage="invoke"),
        Types("i2", "INT8", stage="invoke", when="INT8 INT16"),
        Types(CELL_STATE, "FLOAT32", "INT16"),
        SameType(f"i0 {_HIDDEN_STATE} o0"),
        SameType(LSTM_WEIGHTS),
        SameType(LSTM_BIASES),
        Symmetric(LSTM_WEIGHTS, when="INT8 INT16"),
        _is_variable(f"{_HIDDEN_STATE} {CELL_STATE}"),
        Rank("i0", 3, 3),
        shapes_agree(_lstm_shapes_fit),
    ),
    prepare=prepare_lstm,
    miscomputes=(
        Miscomputes(
            "applies tanh, whatever activation it is given",
            lambda node: node.option("fused_activation_function") != _TANH,
            remedy='give the layer `activation="tanh"`, or `unroll=True`',
        ),
        Miscomputes(
            "reads its int8 weights as floats",
            lambda node: node["i1"].type != "FLOAT32",
            when="FLOAT32",
            remedy=QUANTIZE_FULLY,
        ),
        uses_first_scale(LSTM_WEIGHTS, CONVERT_AGAIN, when="INT8 INT16"),
        misreads_int32_bias(LSTM_BIASES),
    ),
)

KERNELS = (SVDF, LSTM)
