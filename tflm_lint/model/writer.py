"""A model in, the bytes of a `.tflite` file out.

Only what `Model` holds is written, which is all that TFLM reads. Equal weights, vectors and
tables are stored once.
"""

import struct
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import flatbuffers

from tflm_lint.model import fields
from tflm_lint.model.graph import Model, Operator, Quantization, Subgraph, Tensor
from tflm_lint.model.options import LAYOUTS
from tflm_lint.model.reader import MARKER
from tflm_lint.model.schema import OPTION_TABLE_CODES, TYPE_CODES

_DATA_ALIGNMENT = 16  # as the schema asks, for vector instructions
_LARGEST_SHORT_CODE = 127
_OFFSET = "offset"
_PREPEND = {
    "?": "PrependBool",
    "b": "PrependInt8",
    "B": "PrependUint8",
    "i": "PrependInt32",
    "I": "PrependUint32",
    "f": "PrependFloat32",
    _OFFSET: "PrependUOffsetTRelative",
}

_Value = tuple[str, float]  # a `struct` code or _OFFSET, and the number


def write_model(model: Model) -> bytes:
    """The model may hold only known types, and no sparse, detached or compressed weights."""
    return _Writer().model(model)


def _scalar(code: str, value: float, default: float = 0) -> _Value | None:
    return None if value == default else (code, value)


class _Writer:
    """Writes one flatbuffer, children before their parents."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self._written: dict[Hashable, int] = {}
        self._buffers = {b"": 0}  # the schema keeps the first for tensors without data
        self._opcodes: dict[tuple[int, str, int], int] = {}

    def model(self, model: Model) -> bytes:
        subgraphs = self._tables(map(self._subgraph, model.subgraphs))
        metadata = [self._metadata(name, data) for name, data in model.metadata.items()]
        _, root = self._table(
            {
                fields.Model.VERSION: _scalar("I", model.version),
                fields.Model.OPCODES: self._tables(self._opcode(*each) for each in self._opcodes),
                fields.Model.SUBGRAPHS: subgraphs,
                fields.Model.BUFFERS: self._tables(map(self._buffer, self._buffers)),
                fields.Model.METADATA: self._tables(metadata) if metadata else None,
            }
        )
        self._builder.Finish(root, file_identifier=MARKER)
        return bytes(self._builder.Output())

    def _subgraph(self, subgraph: Subgraph) -> _Value:
        return self._table(
            {
                fields.Subgraph.TENSORS: self._tables(map(self._tensor, subgraph.tensors)),
                fields.Subgraph.INPUTS: self._numbers("i", subgraph.inputs),
                fields.Subgraph.OUTPUTS: self._numbers("i", subgraph.outputs),
                fields.Subgraph.OPERATORS: self._tables(map(self._operator, subgraph.operators)),
                fields.Subgraph.NAME: self._text(subgraph.name) if subgraph.name else None,
            }
        )

    def _tensor(self, tensor: Tensor) -> _Value:
        # Some kernels mend an open or empty shape where it lies, so such a shape is not shared.
        owner = None if min(tensor.shape, default=1) > 0 else object()
        signature = tensor.shape_signature
        return self._table(
            {
                fields.Tensor.SHAPE: self._numbers("i", tensor.shape, owner),
                fields.Tensor.TYPE: _scalar("b", TYPE_CODES[tensor.type]),
                fields.Tensor.BUFFER: _scalar("I", self._buffer_index(bytes(tensor.data or b""))),
                fields.Tensor.NAME: self._text(tensor.name) if tensor.name else None,
                fields.Tensor.QUANTIZATION: self._quantization(tensor.quantization),
                fields.Tensor.IS_VARIABLE: _scalar("?", tensor.is_variable),
                fields.Tensor.SHAPE_SIGNATURE: self._numbers("i", signature) if signature else None,
            }
        )

    def _quantization(self, quantization: Quantization | None) -> _Value | None:
        if quantization is None:
            return None
        return self._table(
            {
                fields.Quantization.SCALE: self._numbers("f", quantization.scales),
                fields.Quantization.ZERO_POINT: self._numbers("q", quantization.zero_points),
                fields.Quantization.DIMENSION: _scalar("i", quantization.dimension),
            }
        )

    def _operator(self, operator: Operator) -> _Value:
        opcode = operator.code, operator.name if operator.is_custom else "", operator.version
        index = self._opcodes.setdefault(opcode, len(self._opcodes))
        values = {
            fields.Operator.OPCODE: _scalar("I", index),
            fields.Operator.INPUTS: self._numbers("i", operator.inputs),
            fields.Operator.OUTPUTS: self._numbers("i", operator.outputs),
        }
        if operator.intermediates:
            values[fields.Operator.INTERMEDIATES] = self._numbers("i", operator.intermediates)
        if operator.has_custom_options:
            values[fields.Operator.CUSTOM_OPTIONS] = self._bytes(operator.custom_options)
        if not operator.is_custom and operator.name in LAYOUTS:
            table_name, _ = LAYOUTS[operator.name]
            values[fields.Operator.OPTIONS_TYPE] = "B", OPTION_TABLE_CODES[table_name]
            values[fields.Operator.OPTIONS] = self._options(operator)
        return self._table(values)

    def _options(self, operator: Operator) -> _Value:
        values: dict[int, _Value | None] = {}
        for position, field in enumerate(LAYOUTS[operator.name][1]):
            value = operator.options[field.name]
            if isinstance(value, tuple):
                values[position] = self._numbers("i", value) if value else None
            elif isinstance(value, str):
                values[position] = self._text(value)
            else:
                values[position] = _scalar(field.kind, value, field.default)
        return self._table(values)

    def _opcode(self, code: int, custom_name: str, version: int) -> _Value:
        return self._table(
            {
                fields.OperatorCode.SHORT_CODE: _scalar("b", min(code, _LARGEST_SHORT_CODE)),
                fields.OperatorCode.CUSTOM_NAME: self._text(custom_name) if custom_name else None,
                fields.OperatorCode.VERSION: _scalar("i", version, default=1),
                fields.OperatorCode.CODE: _scalar("i", code),
            }
        )

    def _metadata(self, name: str, data: bytes) -> _Value:
        buffer = _scalar("I", self._buffer_index(data))
        return self._table({fields.Metadata.NAME: self._text(name), fields.Metadata.BUFFER: buffer})

    def _buffer_index(self, data: bytes) -> int:
        return self._buffers.setdefault(data, len(self._buffers))

    def _buffer(self, data: bytes) -> _Value:
        return self._table({fields.Buffer.DATA: self._bytes(data) if data else None})

    def _once(self, key: Hashable, write: Callable[[], int]) -> _Value:
        if key not in self._written:
            self._written[key] = write()
        return _OFFSET, self._written[key]

    def _text(self, text: str) -> _Value:
        return self._once(text, lambda: self._builder.CreateString(text))

    def _bytes(self, data: bytes) -> _Value:
        return self._once(data, lambda: self._vector(data, 1, _DATA_ALIGNMENT))

    def _numbers(self, code: str, numbers: Sequence[float], owner: object = None) -> _Value:
        data, size = struct.pack(f"<{len(numbers)}{code}", *numbers), struct.calcsize(code)
        return self._once((code, data, owner), lambda: self._vector(data, size, size))

    def _vector(self, data: bytes, item_size: int, alignment: int) -> int:
        builder = self._builder
        builder.StartVector(item_size, len(data) // item_size, alignment)
        builder.head -= len(data)
        builder.Bytes[builder.head : builder.head + len(data)] = data
        return int(builder.EndVector())

    def _tables(self, tables: Iterable[_Value]) -> _Value:
        offsets = [offset for _, offset in tables]
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return _OFFSET, self._builder.EndVector()

    def _table(self, values: Mapping[int, _Value | None]) -> _Value:
        present = {position: value for position, value in values.items() if value}

        def write() -> int:
            self._builder.StartObject(max(present, default=-1) + 1)
            # Single bytes go last, so that they share their padding.
            for position in sorted(present, key=lambda each: present[each][0] in "?bB"):
                code, number = present[position]
                getattr(self._builder, _PREPEND[code])(number)
                self._builder.Slot(position)
            return int(self._builder.EndObject())

        return self._once(tuple(present.items()), write)
