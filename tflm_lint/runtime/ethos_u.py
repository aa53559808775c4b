"""What a model that Vela compiled says about the NPU that it needs."""

import struct

from tflm_lint.model.graph import Model, Operator
from tflm_lint.runtime.tensors import byte_size

ETHOS_U = "ethos-u"

# The operator's inputs: command stream, weights, scratch, fast scratch, then the real inputs.
_COMMAND_STREAM = 0
_WORKING_MEMORY = slice(2, 4)

_STREAM_HEADER = struct.Struct("<4sBxxxI")  # magic, first driver action, the NPU's configuration
_MAGIC = b"COP1"
_CONFIGURE = 1
_PRODUCTS = {0: "u55", 1: "u65", 2: "u85"}


def is_ethos_u(operator: Operator) -> bool:
    return operator.is_custom and operator.name == ETHOS_U


def working_tensors(operator: Operator) -> tuple[int, ...]:
    """The NPU's scratch tensors, within which Vela places the operator's other tensors."""
    return operator.inputs[_WORKING_MEMORY] if is_ethos_u(operator) else ()


def compiled_for(model: Model) -> str | None:
    """The accelerator as Vela names it, such as "ethos-u55-128"; None if the model names none."""
    for subgraph, operator in model.operators():
        if not is_ethos_u(operator) or not operator.inputs:
            continue
        stream = subgraph.tensors[operator.inputs[_COMMAND_STREAM]].data
        if stream is None or len(stream) < _STREAM_HEADER.size:
            continue
        magic, action, configuration = _STREAM_HEADER.unpack_from(stream)
        product = _PRODUCTS.get(configuration >> 28)
        if magic == _MAGIC and action == _CONFIGURE and product:
            return f"ethos-{product}-{1 << (configuration & 0xF)}"
    return None


def fast_scratch_size(model: Model) -> int:
    """The bytes of fast memory that the NPU's driver must be given beside the arena, or 0.

    If there is no separate fast memory, Vela gives both scratch tensors the same size.
    """
    needed = 0
    for subgraph, operator in model.operators():
        sizes = [byte_size(subgraph.tensors[index]) for index in working_tensors(operator)]
        if len(sizes) == 2 and sizes[0] != sizes[1]:
            needed = max(needed, sizes[1])
    return needed
