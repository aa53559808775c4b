"""Bytes in, a verified model out."""

from dataclasses import replace
from typing import NamedTuple

from tflm_lint.model import fields
from tflm_lint.model.flatbuffer import FlatBuffer, Table
from tflm_lint.model.graph import Model, ModelError, Operator, Quantization, Subgraph, Tensor
from tflm_lint.model.options import builtin_options, flexbuffer_options
from tflm_lint.model.schema import operator_name, type_name
from tflm_lint.model.verify import verify

MARKER = b"TFL3"
MARKER_OFFSET = 4
MAX_TENSORS = 200_000
MAX_OPERATORS = 200_000


class _Opcode(NamedTuple):
    """A row of the table of operator codes."""

    name: str
    code: int
    is_custom: bool
    version: int


class _Storage(NamedTuple):
    """The bytes of a buffer, and whether they lie outside the flatbuffer."""

    data: memoryview
    is_detached: bool


def read_model(data: bytes) -> Model:
    """The model that `data` holds. Raises ModelError."""
    return replace(read_graph(memoryview(data)), data=data)


def read_graph(data: memoryview) -> Model:
    """The model at the start of `data`, without a copy of its bytes."""
    model = _Reader(FlatBuffer(data)).model()
    verify(model)
    return model


def has_marker(data: bytes) -> bool:
    return data.startswith(MARKER, MARKER_OFFSET)


def starts_like_model(data: bytes | memoryview) -> bool:
    """Whether a model's root table is there, whatever has become of the rest."""
    try:
        root = FlatBuffer(data).root()
    except ModelError:
        return False
    return root.has(fields.Model.SUBGRAPHS) and root.has(fields.Model.BUFFERS)


class _Reader:
    """Builds the graph from the flatbuffer's tables."""

    def __init__(self, flatbuffer: FlatBuffer) -> None:
        self._flatbuffer = flatbuffer
        self._root = flatbuffer.root()
        self._subgraphs = self._root.tables(fields.Model.SUBGRAPHS)
        self._check_limit(fields.Subgraph.TENSORS, MAX_TENSORS, "tensors")
        self._check_limit(fields.Subgraph.OPERATORS, MAX_OPERATORS, "operators")
        self._opcodes = [_opcode(table) for table in self._root.tables(fields.Model.OPCODES)]
        self._buffers = [self._storage(table) for table in self._root.tables(fields.Model.BUFFERS)]

    def model(self) -> Model:
        self._visit_unused_fields()
        return Model(
            subgraphs=tuple(self._subgraph(*entry) for entry in enumerate(self._subgraphs)),
            version=self._root.scalar(fields.Model.VERSION, "I"),
            metadata=dict(map(self._metadata, self._root.tables(fields.Model.METADATA))),
            extent=self._flatbuffer.extent,
        )

    def _check_limit(self, field: int, limit: int, what: str) -> None:
        count = sum(subgraph.span(field, 4)[1] for subgraph in self._subgraphs)
        if count > limit:
            raise ModelError(f"it has {count:,} {what}, past the limit of {limit:,}")

    def _visit_unused_fields(self) -> None:
        """TFLM never reads these, but they may be where the model ends."""
        self._root.text(fields.Model.DESCRIPTION)
        self._root.span(fields.Model.OLD_METADATA, 4)
        for signature in self._root.tables(fields.Model.SIGNATURES):
            signature.text(fields.Signature.KEY)
            for entry in signature.tables(fields.Signature.INPUTS) + signature.tables(
                fields.Signature.OUTPUTS
            ):
                entry.text(fields.Signature.TENSOR_NAME)

    def _storage(self, table: Table) -> _Storage:
        data = table.view(fields.Buffer.DATA)
        offset = table.scalar(fields.Buffer.OFFSET, "Q")
        if data or offset <= 1:  # the converter writes 1 as a placeholder
            return _Storage(data, is_detached=False)
        size = table.scalar(fields.Buffer.SIZE, "Q")
        self._flatbuffer.claim(offset, size)
        return _Storage(self._flatbuffer.data[offset : offset + size], is_detached=size > 0)

    def _buffer(self, index: int, user: str) -> _Storage:
        if index >= len(self._buffers):
            raise ModelError(
                f"corrupt: {user} refers to buffer {index:,}, and there are {len(self._buffers):,}"
            )
        return self._buffers[index]

    def _metadata(self, table: Table) -> tuple[str, bytes]:
        storage = self._buffer(table.scalar(fields.Metadata.BUFFER, "I"), "its metadata")
        return table.text(fields.Metadata.NAME), self._flatbuffer.copy(storage.data)

    def _subgraph(self, index: int, table: Table) -> Subgraph:
        return Subgraph(
            index=index,
            name=table.text(fields.Subgraph.NAME),
            tensors=tuple(
                self._tensor(*each) for each in enumerate(table.tables(fields.Subgraph.TENSORS))
            ),
            operators=tuple(
                self._operator(*each) for each in enumerate(table.tables(fields.Subgraph.OPERATORS))
            ),
            inputs=table.numbers(fields.Subgraph.INPUTS, "i"),
            outputs=table.numbers(fields.Subgraph.OUTPUTS, "i"),
        )

    def _tensor(self, index: int, table: Table) -> Tensor:
        storage = self._buffer(table.scalar(fields.Tensor.BUFFER, "I"), f"tensor {index}")
        return Tensor(
            index=index,
            name=table.text(fields.Tensor.NAME),
            type=type_name(table.scalar(fields.Tensor.TYPE, "b")),
            shape=table.numbers(fields.Tensor.SHAPE, "i"),
            shape_signature=table.numbers(fields.Tensor.SHAPE_SIGNATURE, "i"),
            is_variable=table.scalar(fields.Tensor.IS_VARIABLE, "?", False),
            quantization=_quantization(table.table(fields.Tensor.QUANTIZATION)),
            data=storage.data if storage.data and not storage.is_detached else None,
            is_sparse=table.table(fields.Tensor.SPARSITY) is not None,
            is_detached=storage.is_detached
            or table.scalar(fields.Tensor.EXTERNAL_BUFFER, "I") != 0,
        )

    def _operator(self, index: int, table: Table) -> Operator:
        opcode_index = table.scalar(fields.Operator.OPCODE, "I")
        if opcode_index >= len(self._opcodes):
            raise ModelError(
                f"corrupt: operator {index} refers to operator code {opcode_index:,}, "
                f"and there are {len(self._opcodes):,}"
            )
        opcode = self._opcodes[opcode_index]
        if not opcode.name:
            raise ModelError(f"corrupt: operator {index} is a custom operator with no name")
        custom_options = table.blob(fields.Operator.CUSTOM_OPTIONS)
        options_table = table.table(fields.Operator.OPTIONS)
        table.table(fields.Operator.SECOND_OPTIONS)  # only checked: no kernel of TFLM reads it
        if opcode.is_custom:
            options = flexbuffer_options(custom_options)
        else:
            options_type = table.scalar(fields.Operator.OPTIONS_TYPE, "B")
            options = builtin_options(opcode.name, options_type, options_table)
        return Operator(
            index=index,
            name=opcode.name,
            code=opcode.code,
            is_custom=opcode.is_custom,
            inputs=table.numbers(fields.Operator.INPUTS, "i"),
            outputs=table.numbers(fields.Operator.OUTPUTS, "i"),
            intermediates=table.numbers(fields.Operator.INTERMEDIATES, "i"),
            version=opcode.version,
            options=options,
            custom_options=custom_options,
            has_custom_options=table.has(fields.Operator.CUSTOM_OPTIONS),
        )


def _opcode(table: Table) -> _Opcode:
    # Old converters fill only the one-byte field, and new ones cap it at 127.
    code = max(
        table.scalar(fields.OperatorCode.SHORT_CODE, "b"),
        table.scalar(fields.OperatorCode.CODE, "i"),
    )
    builtin_name = operator_name(code)
    custom_name = table.text(fields.OperatorCode.CUSTOM_NAME)
    is_custom = builtin_name == "CUSTOM"
    version = table.scalar(fields.OperatorCode.VERSION, "i", 1)
    return _Opcode(custom_name if is_custom else builtin_name, code, is_custom, version)


def _quantization(table: Table | None) -> Quantization | None:
    """As in TFLM, a tensor is quantized only when it has both scales and zero points."""
    if table is None:
        return None
    table.span(fields.Quantization.MIN, 4)
    table.span(fields.Quantization.MAX, 4)
    scales = table.numbers(fields.Quantization.SCALE, "f")
    zero_points = table.numbers(fields.Quantization.ZERO_POINT, "q")
    if not (scales and zero_points):
        return None
    return Quantization(scales, zero_points, table.scalar(fields.Quantization.DIMENSION, "i"))
