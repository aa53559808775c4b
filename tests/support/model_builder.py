"""Writes small `.tflite` models that real TFLM can load, with the `tflite` package's own writers.

    model = ModelBuilder()
    image = model.tensor((1, 8, 8, 3), "INT8")
    weights = model.constant((4, 3, 3, 3), "INT8", scale=[0.1] * 4)
    features = model.tensor((1, 8, 8, 4), "INT8")
    model.op("CONV_2D", [image, weights], [features], stride_w=1, stride_h=1)
    data = model.build()

A subgraph's inputs are the tensors that nothing writes, and its outputs those that nothing reads,
unless `.inputs` or `.outputs` is set. Nothing is checked, so a broken model is as easy to write.
"""

import math
import struct

import flatbuffers
import tflite
from flatbuffers import flexbuffers

from tflm_lint.model.options import LAYOUTS
from tflm_lint.model.reader import read_model
from tflm_lint.model.schema import OPERATOR_CODES, TYPE_CODES

QUANTIZED_TYPES = {"INT4", "INT8", "UINT8", "INT16"}
STRUCT_CODES = {
    "BOOL": "?", "INT8": "b", "UINT8": "B", "INT16": "h", "UINT16": "H", "INT32": "i",
    "UINT32": "I", "INT64": "q", "UINT64": "Q", "FLOAT16": "e", "FLOAT32": "f", "FLOAT64": "d",
}  # fmt: skip


class SubgraphBuilder:
    def __init__(self, index):
        self.index = index
        self.tensors = []
        self.operators = []
        self.inputs = None
        self.outputs = None

    def tensor(
        self, shape, type="FLOAT32", *, scale=None, zero_point=0, axis=0, data=None, **fields
    ):
        """Add a tensor and return its index.

        `type` is a name or a number. Quantized types get a scale unless it is given as `()`; a list
        of scales is per channel. `fields` are the schema's: name, is_variable, shape_signature.
        """
        if scale is None:
            scale = 1 / 128 if type in QUANTIZED_TYPES else ()
        scales = _as_list(scale)
        zero_points = _as_list(zero_point, repeat=len(scales))
        tensor = {"name": f"t{len(self.tensors)}", "shape": _vector("i", shape), **fields}
        tensor |= {"type": TYPE_CODES.get(type, type), "data": data}
        if scales:
            tensor["quantization"] = _Table(
                "QuantizationParameters",
                scale=_vector("f", scales),
                zero_point=_vector("q", zero_points),
                quantized_dimension=axis,
            )
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, shape, type="FLOAT32", values=None, **settings):
        """Add a constant of `values` (numbers or bytes), or of ones."""
        count = math.prod(shape)
        if values is None:
            values = b"\x11" * ((count + 1) // 2) if type == "INT4" else [1] * count
        if not isinstance(values, bytes):
            values = struct.pack(f"<{len(values)}{STRUCT_CODES[type]}", *values)
        return self.tensor(shape, type, data=values, **settings)

    def ints(self, *values):
        """Add a one-dimensional INT32 constant: axes, a permutation, a new shape."""
        return self.constant((len(values),), "INT32", values)

    def op(self, name, inputs, outputs, *, intermediates=(), version=1, custom=None, **options):
        """Add a builtin by name or number, or else a custom operator.

        `options` are the schema's fields, or a custom operator's FlexBuffer map. `custom` gives
        raw custom options instead.
        """
        code = OPERATOR_CODES.get(name, name)
        operator = {"inputs": list(inputs), "outputs": list(outputs), "custom_options": custom}
        operator["intermediates"] = list(intermediates) or None
        if isinstance(code, str):
            operator["opcode"] = OPERATOR_CODES["CUSTOM"], name, version
            if options:
                operator["custom_options"] = bytes(flexbuffers.Dumps(options))
        else:
            operator["opcode"] = code, None, version
            if name in LAYOUTS:
                table = LAYOUTS[name][0]
                operator["builtin_options_type"] = getattr(tflite.BuiltinOptions, table)
                operator["builtin_options"] = _Table(table, **options)
            else:
                assert not options, f"{name} has no options that TFLM reads"
        self.operators.append(operator)

    def _table(self, buffers, opcodes):
        read = {index for operator in self.operators for index in operator["inputs"]}
        written = {index for operator in self.operators for index in operator["outputs"]}
        activations = {
            index
            for index, tensor in enumerate(self.tensors)
            if tensor["data"] is None and not tensor.get("is_variable")
        }
        inputs = sorted(read & activations - written) if self.inputs is None else self.inputs
        outputs = sorted(written - read) if self.outputs is None else self.outputs
        return _Table(
            "SubGraph",
            tensors=_Tables(_tensor_table(tensor, buffers) for tensor in self.tensors),
            inputs=inputs,
            outputs=outputs,
            operators=_Tables(_operator_table(operator, opcodes) for operator in self.operators),
        )


class ModelBuilder(SubgraphBuilder):
    """The model, which is also its own first subgraph."""

    def __init__(self, version=3):
        super().__init__(0)
        self.version = version
        self.subgraphs = [self]
        self.metadata = {}  # name -> bytes

    def subgraph(self):
        self.subgraphs.append(SubgraphBuilder(len(self.subgraphs)))
        return self.subgraphs[-1]

    def offline_plan(self, offsets):
        """Place each tensor at an offset in the arena; -1 leaves it to the planner."""
        words = [1, 0, len(offsets), *offsets]
        self.metadata["OfflineMemoryAllocation"] = struct.pack(f"<{len(words)}i", *words)

    def build(self):
        buffers, opcodes = [_Table("Buffer")], {}
        subgraphs = _Tables(subgraph._table(buffers, opcodes) for subgraph in self.subgraphs)
        metadata = _Tables(
            _Table("Metadata", name=name, buffer=_add_buffer(buffers, data))
            for name, data in self.metadata.items()
        )
        root = _Table(
            "Model",
            version=self.version,
            buffers=_Tables(buffers),
            operator_codes=_Tables(_opcode_table(*opcode) for opcode in opcodes),
            subgraphs=subgraphs,
            metadata=metadata or None,
        )
        builder = flatbuffers.Builder()
        builder.Finish(_write(builder, root), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def read(self):
        return read_model(self.build())

    def save(self, path):
        path.write_bytes(self.build())
        return path


def chain(*operators, shape=(1, 16), type="FLOAT32"):
    """A builder that holds one-input operators in a row, such as `chain("RELU", "TANH")`."""
    model = ModelBuilder()
    previous = model.tensor(shape, type)
    for name in operators:
        following = model.tensor(shape, type)
        model.op(name, [previous], [following])
        previous = following
    return model


class _Table:
    def __init__(self, schema_name, /, **fields):
        self.schema_name = schema_name
        self.fields = fields


class _Tables(list):
    pass


class _Vector:
    def __init__(self, data, item_size, alignment):
        self.data = data
        self.item_size = item_size
        self.alignment = alignment


def _vector(code, values):
    size = struct.calcsize(code)
    return _Vector(struct.pack(f"<{len(values)}{code}", *values), size, size)


def _as_list(value, repeat=1):
    return list(value) if isinstance(value, list | tuple) else [value] * repeat


def _add_buffer(buffers, data):
    """`data` is bytes, or the fields of a buffer that keeps its bytes elsewhere."""
    fields = data if isinstance(data, dict) else {"data": _Vector(data, 1, 16)}
    buffers.append(_Table("Buffer", **fields))
    return len(buffers) - 1


def _tensor_table(tensor, buffers):
    fields = dict(tensor)
    data = fields.pop("data")
    fields.setdefault("buffer", 0 if data is None else _add_buffer(buffers, data))
    return _Table("Tensor", **fields)


def _operator_table(operator, opcodes):
    fields = dict(operator)
    fields.setdefault("opcode_index", opcodes.setdefault(fields.pop("opcode"), len(opcodes)))
    return _Table("Operator", **fields)


def _opcode_table(code, custom_name, version):
    return _Table(
        "OperatorCode",
        deprecated_builtin_code=min(code, 127),
        builtin_code=code,
        custom_code=custom_name,
        version=version,
    )


def _write(builder, value):
    """A scalar as it is; anything else is written out, and stands as its offset."""
    if isinstance(value, _Table):
        return _write_table(builder, value)
    if isinstance(value, _Tables):
        offsets = [_write_table(builder, table) for table in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    if isinstance(value, _Vector):
        builder.StartVector(value.item_size, len(value.data) // value.item_size, value.alignment)
        builder.head -= len(value.data)
        builder.Bytes[builder.head : builder.head + len(value.data)] = value.data
        return builder.EndVector()
    if isinstance(value, bytes):
        return builder.CreateByteVector(value)
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, list | tuple):
        return _write(builder, _vector("i", value))
    return value


def _write_table(builder, table):
    fields = {name: _write(builder, v) for name, v in table.fields.items() if v is not None}
    getattr(tflite, f"{table.schema_name}Start")(builder)
    for name, value in fields.items():
        getattr(tflite, f"{table.schema_name}Add{name.title().replace('_', '')}")(builder, value)
    return getattr(tflite, f"{table.schema_name}End")(builder)
