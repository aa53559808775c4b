"""An operator's options: the builtin tables that TFLM parses, and FlexBuffer maps."""

import struct
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from tflm_lint.model.flatbuffer import Table
from tflm_lint.model.graph import OptionValue
from tflm_lint.model.schema import OPTION_TABLE_NAMES


class Field(NamedTuple):
    """One field of an options table."""

    name: str
    kind: str = "i"  # a `struct` code, "ints" or "text"
    default: int = 0


def _ints(*names: str) -> tuple[Field, ...]:
    return tuple(Field(name) for name in names)


def _flags(*names: str) -> tuple[Field, ...]:
    return tuple(Field(name, "?") for name in names)


_ACTIVATION = Field("fused_activation_function", "b")
_ASYMMETRIC = Field("asymmetric_quantize_inputs", "?")
_BIAS_TYPE = Field("quantized_bias_type", "b")
_WINDOW = (Field("padding", "b"), *_ints("stride_w", "stride_h"))
_DILATION = (Field("dilation_w_factor", default=1), Field("dilation_h_factor", default=1))
_ADDITIVE = (_ACTIVATION, Field("pot_scale_int16", "?", default=True))
_RESIZE = _flags("align_corners", "half_pixel_centers")
_MASKS = _ints("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_POOL = "Pool2DOptions", (*_WINDOW, *_ints("filter_width", "filter_height"), _ACTIVATION)
_REDUCER = "ReducerOptions", _flags("keep_dims")

# Each operator's table, and that table's fields in the schema's order. No operator of TFLM keeps
# its options in the schema's second union, which serves StableHLO.
LAYOUTS: dict[str, tuple[str, tuple[Field, ...]]] = {
    "ADD": ("AddOptions", _ADDITIVE),
    "ARG_MAX": ("ArgMaxOptions", (Field("output_type", "b"),)),
    "ARG_MIN": ("ArgMinOptions", (Field("output_type", "b"),)),
    "AVERAGE_POOL_2D": _POOL,
    "BATCH_MATMUL": ("BatchMatMulOptions", (*_flags("adj_x", "adj_y"), _ASYMMETRIC)),
    "CALL_ONCE": ("CallOnceOptions", _ints("init_subgraph_index")),
    "CAST": ("CastOptions", (Field("in_data_type", "b"), Field("out_data_type", "b"))),
    "CONCATENATION": ("ConcatenationOptions", (Field("axis"), _ACTIVATION)),
    "CONV_2D": ("Conv2DOptions", (*_WINDOW, _ACTIVATION, *_DILATION, _BIAS_TYPE)),
    "CUMSUM": ("CumsumOptions", _flags("exclusive", "reverse")),
    "DEPTHWISE_CONV_2D": (
        "DepthwiseConv2DOptions",
        (*_WINDOW, Field("depth_multiplier"), _ACTIVATION, *_DILATION),
    ),
    "DEPTH_TO_SPACE": ("DepthToSpaceOptions", _ints("block_size")),
    "DIV": ("DivOptions", (_ACTIVATION,)),
    "FULLY_CONNECTED": (
        "FullyConnectedOptions",
        (
            _ACTIVATION,
            Field("weights_format", "b"),
            Field("keep_num_dims", "?"),
            _ASYMMETRIC,
            _BIAS_TYPE,
        ),
    ),
    "GATHER": ("GatherOptions", _ints("axis", "batch_dims")),
    "IF": ("IfOptions", _ints("then_subgraph_index", "else_subgraph_index")),
    "L2_NORMALIZATION": ("L2NormOptions", (_ACTIVATION,)),
    "L2_POOL_2D": _POOL,
    "LEAKY_RELU": ("LeakyReluOptions", (Field("alpha", "f"),)),
    "MAX_POOL_2D": _POOL,
    "MEAN": _REDUCER,
    "MIRROR_PAD": ("MirrorPadOptions", (Field("mode", "b"),)),
    "MUL": ("MulOptions", (_ACTIVATION,)),
    "PACK": ("PackOptions", _ints("values_count", "axis")),
    "REDUCE_ALL": _REDUCER,
    "REDUCE_ANY": _REDUCER,
    "REDUCE_MAX": _REDUCER,
    "REDUCE_MIN": _REDUCER,
    "REDUCE_PROD": _REDUCER,
    "RESHAPE": ("ReshapeOptions", (Field("new_shape", "ints"),)),
    # The first two fields are deprecated, but keep their places.
    "RESIZE_BILINEAR": ("ResizeBilinearOptions", (*_ints("new_height", "new_width"), *_RESIZE)),
    "RESIZE_NEAREST_NEIGHBOR": ("ResizeNearestNeighborOptions", _RESIZE),
    "SHAPE": ("ShapeOptions", (Field("out_type", "b"),)),
    "SOFTMAX": ("SoftmaxOptions", (Field("beta", "f"),)),
    "SPACE_TO_DEPTH": ("SpaceToDepthOptions", _ints("block_size")),
    "SPLIT": ("SplitOptions", _ints("num_splits")),
    "SPLIT_V": ("SplitVOptions", _ints("num_splits")),
    "SQUEEZE": ("SqueezeOptions", (Field("squeeze_dims", "ints"),)),
    "STRIDED_SLICE": ("StridedSliceOptions", (*_MASKS, Field("offset", "?"))),
    "SUB": ("SubOptions", _ADDITIVE),
    "SUM": _REDUCER,
    "SVDF": ("SVDFOptions", (Field("rank"), _ACTIVATION, _ASYMMETRIC)),
    "TRANSPOSE_CONV": ("TransposeConvOptions", (*_WINDOW, _ACTIVATION, _BIAS_TYPE)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (
        "UnidirectionalSequenceLSTMOptions",
        (
            _ACTIVATION,
            Field("cell_clip", "f"),
            Field("proj_clip", "f"),
            Field("time_major", "?"),
            _ASYMMETRIC,
            Field("diagonal_recurrent_tensors", "?"),
        ),
    ),
    "UNPACK": ("UnpackOptions", _ints("num", "axis")),
    "VAR_HANDLE": ("VarHandleOptions", (Field("container", "text"), Field("shared_name", "text"))),
    "WHILE": ("WhileOptions", _ints("cond_subgraph_index", "body_subgraph_index")),
}

_UNSET: dict[str, OptionValue] = {"ints": (), "text": ""}
_FLEXBUFFER_MAP = 9
_MAX_CUSTOM_OPTIONS = 64


def builtin_options(operator: str, table_type: int, table: Table | None) -> dict[str, OptionValue]:
    """Every option of `operator`. As in TFLM, a missing or foreign table leaves them all zero."""
    table_name, fields = LAYOUTS.get(operator, ("", ()))
    if table is None or OPTION_TABLE_NAMES.get(table_type) != table_name:
        return {field.name: _UNSET.get(field.kind, 0) for field in fields}
    return {field.name: _value(table, index, field) for index, field in enumerate(fields)}


def _value(table: Table, index: int, field: Field) -> OptionValue:
    if field.kind == "ints":
        return table.numbers(index, "i")
    if field.kind == "text":
        return table.text(index)
    number: float = table.scalar(index, field.kind, field.default)
    return number


@lru_cache(maxsize=256)  # the library is slow, and operators may share their options
def flexbuffer_options(data: bytes) -> Mapping[str, OptionValue]:
    """The numbers and flags of a FlexBuffer map, in its own order, which is that of the keys.

    A custom operator may keep anything in these bytes, so what is not such a map is no fault.
    """
    if len(data) < 3 or data[-2] >> 2 != _FLEXBUFFER_MAP:
        return {}
    from flatbuffers import flexbuffers

    try:
        entries = flexbuffers.GetRoot(data).AsMap
        pairs = zip(entries.Keys, entries.Values, strict=False)
        return {
            key.AsKey: value.Value
            for key, value in islice(pairs, _MAX_CUSTOM_OPTIONS)
            if value.IsNumeric or value.IsBool
        }
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError, struct.error):
        return {}
