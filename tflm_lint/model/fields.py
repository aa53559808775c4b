"""The positions of fields. Each class numbers those of the schema's table of the same name."""


class Model:
    VERSION, OPCODES, SUBGRAPHS, DESCRIPTION, BUFFERS, OLD_METADATA, METADATA, SIGNATURES = range(8)


class Subgraph:
    TENSORS, INPUTS, OUTPUTS, OPERATORS, NAME = range(5)


class Tensor:
    SHAPE, TYPE, BUFFER, NAME, QUANTIZATION, IS_VARIABLE, SPARSITY, SHAPE_SIGNATURE = range(8)
    EXTERNAL_BUFFER = 10


class Quantization:
    MIN, MAX, SCALE, ZERO_POINT, DETAILS_TYPE, DETAILS, DIMENSION = range(7)


class Operator:
    OPCODE, INPUTS, OUTPUTS, OPTIONS_TYPE, OPTIONS, CUSTOM_OPTIONS = range(6)
    INTERMEDIATES = 8
    SECOND_OPTIONS = 12


class OperatorCode:
    SHORT_CODE, CUSTOM_NAME, VERSION, CODE = range(4)


class Buffer:
    DATA, OFFSET, SIZE = range(3)


class Metadata:
    NAME, BUFFER = range(2)


class Signature:
    INPUTS, OUTPUTS, KEY = range(3)
    TENSOR_NAME = 0
