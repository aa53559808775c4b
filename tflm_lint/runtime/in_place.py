"""Where an operator's output may share bytes with its input, with every modelled kernel library.

There are two ways. A *view* is an output that an operator only copies: where it lies on the very
bytes that it copies, the operator changes nothing. An *overwrite* is an output that takes the
bytes of an input which nothing reads afterwards. It is safe when the kernel reads each element
before it writes there. Convolutions, pools and dense layers do not.

A shift is the output's offset in the arena less the input's.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tflm_lint.model.graph import Operator, Tensor
from tflm_lint.runtime.tensors import ELEMENT_SIZES, byte_size, elements, integers

RESHAPES = frozenset(("EXPAND_DIMS", "RESHAPE", "SQUEEZE"))
PADS = frozenset(("PAD", "PADV2"))
CONVERSIONS = frozenset(("CAST", "DEQUANTIZE", "QUANTIZE"))
# Each element of the output depends on the same element of each full-sized input, and on no other.
ELEMENT_WISE = frozenset(
    (
        *("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LEAKY_RELU", "LOG"),
        *("LOGISTIC", "NEG", "RELU", "RELU6", "ROUND", "RSQRT", "SIN", "SQRT", "SQUARE", "TANH"),
        *("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "PRELU", "SQUARED_DIFFERENCE", "SUB"),
    )
)

Tensors = Sequence[Tensor]


class View(NamedTuple):
    """Bytes `start` to `end` of an output, which are a plain copy of bytes of `source`."""

    source: int
    output: int
    shift: int  # at which the copy lands on itself
    start: int
    end: int


class Overwrite(NamedTuple):
    """How an output may lie on an input that nothing reads afterwards."""

    shift: int
    or_less: bool  # the kernel works upwards, so its output may also start lower

    def allows(self, shift: int) -> bool:
        return shift == self.shift or (self.or_less and shift < self.shift)


def views(operator: Operator, tensors: Tensors) -> list[View]:
    """The parts of this operator's outputs that can be views, from their lowest byte up."""
    if not _is_plain(operator, tensors):
        return []
    if operator.name == "CONCATENATION":
        return list(_joined(operator, tensors))
    source = tensors[operator.inputs[-1] if operator.name == "SPLIT" else operator.inputs[0]]
    outputs = [tensors[index] for index in operator.outputs]
    start = _first_copied_byte(operator, source, outputs, tensors)
    if start is None or source.is_variable or any(each.type != source.type for each in outputs):
        return []
    found = []
    for output in outputs:
        found.append(View(source.index, output.index, start, 0, byte_size(output)))
        start += byte_size(output)
    return found if start <= byte_size(source) else []


def overwrite(operator: Operator, tensors: Tensors, source: int) -> Overwrite | None:
    """How this operator's only output may lie on the input `source`; None if it may not."""
    if not _is_plain(operator, tensors) or len(operator.outputs) != 1:
        return None
    old, new = tensors[source], tensors[operator.outputs[0]]
    growth = byte_size(new) - byte_size(old)
    if operator.name in ELEMENT_WISE:
        is_alike = source in operator.inputs and old.type == new.type and not growth
        return Overwrite(0, or_less=False) if is_alike else None
    if source != operator.inputs[0] or operator.inputs.count(source) > 1:
        return None
    if operator.name in CONVERSIONS and elements(old) == elements(new):
        # Compilers assume that pointers to two types never meet, unless one is to bytes.
        if old.type == new.type or 1 in (ELEMENT_SIZES[old.type], ELEMENT_SIZES[new.type]):
            return Overwrite(min(-growth, 0), or_less=True)
    elif operator.name in RESHAPES or operator.name == "SLICE":
        return Overwrite(0, or_less=True)
    elif operator.name in PADS:
        # CMSIS-NN copies each row with memcpy, whose two ranges must stay apart.
        row = math.prod(old.shape[-2:]) * ELEMENT_SIZES[old.type]
        return Overwrite(-growth - row, or_less=True)
    return None


def changed_bytes(
    output: int, size: int, parts: Sequence[View], offset_of: Callable[[int], int | None]
) -> Iterator[tuple[int, int]]:
    """The ranges of an output, from its own start, in which its operator changes the arena."""
    offset, done = offset_of(output), 0
    for part in parts:
        source = offset_of(part.source) if part.output == output else None
        if source is not None and offset == source + part.shift:
            if done < part.start:
                yield done, part.start
            done = part.end
    if done < size:
        yield done, size


def _is_plain(operator: Operator, tensors: Tensors) -> bool:
    operands = operator.inputs + operator.outputs
    if operator.is_custom or not (operator.inputs and operator.outputs) or min(operands) < 0:
        return False
    types = {tensors[index].type for index in operands}
    return types <= ELEMENT_SIZES.keys() and "INT4" not in types


def _joined(operator: Operator, tensors: Tensors) -> Iterator[View]:
    output = tensors[operator.outputs[0]]
    parts = [tensors[index] for index in operator.inputs]
    if not _leads(output.shape, operator.options["axis"]):
        return
    if sum(map(byte_size, parts)) != byte_size(output):
        return
    start = 0
    for part in parts:
        if not part.is_variable:
            yield View(part.index, output.index, -start, start, start + byte_size(part))
        start += byte_size(part)


def _leads(shape: tuple[int, ...], axis: object) -> bool:
    """Whether parts along this axis each lie in one piece."""
    rank = len(shape)
    return isinstance(axis, int) and -rank <= axis < rank and math.prod(shape[:axis]) == 1


def _first_copied_byte(
    operator: Operator, source: Tensor, outputs: Tensors, tensors: Tensors
) -> int | None:
    """Where in `source` the outputs begin, if they are one unbroken copy of it from there on."""
    if operator.name in RESHAPES:
        return 0
    constants = [integers(tensors[index]) for index in operator.inputs]
    if operator.name in ("SPLIT", "SPLIT_V", "UNPACK"):
        axes = constants[0 if operator.name == "SPLIT" else -1] or (None,)
        axis = operator.options["axis"] if operator.name == "UNPACK" else axes[0]
        return 0 if _leads(source.shape, axis) else None
    ranges = _sliced_ranges(operator, source.shape, constants[1:])
    if ranges is None or len(outputs) != 1 or math.prod(map(len, ranges)) != elements(outputs[0]):
        return None
    first = last = 0
    for size, taken in zip(source.shape, ranges, strict=True):
        if not taken or taken[0] < 0 or taken[-1] >= size:
            return None
        first, last = first * size + taken[0], last * size + taken[-1]
    is_unbroken = last + 1 - first == elements(outputs[0])
    return first * ELEMENT_SIZES[source.type] if is_unbroken else None


def _sliced_ranges(
    operator: Operator, shape: tuple[int, ...], constants: Sequence[tuple[int, ...] | None]
) -> list[range] | None:
    """The indices that a slice takes on each axis."""
    vectors = [each for each in constants if each is not None and len(each) == len(shape)]
    if len(vectors) != len(constants):
        return None
    if operator.name == "SLICE" and len(vectors) == 2:
        return [
            range(begin, size if count == -1 else begin + count)
            for size, begin, count in zip(shape, *vectors, strict=True)
        ]
    options = operator.options
    if operator.name != "STRIDED_SLICE" or len(vectors) != 3 or set(vectors[2]) != {1}:
        return None
    if options["ellipsis_mask"] or options["new_axis_mask"] or options["offset"]:
        return None

    def is_set(mask: str, axis: int) -> bool:
        bits = options[mask]
        return isinstance(bits, int) and bool(bits >> axis & 1)

    ranges = []
    for axis, (size, begin, end) in enumerate(zip(shape, *vectors[:2], strict=True)):
        taken = range(size)[0 if is_set("begin_mask", axis) else begin :]
        if is_set("shrink_axis_mask", axis):
            taken = taken[:1]
        elif not is_set("end_mask", axis):
            taken = range(taken.start, range(size)[:end].stop)
        ranges.append(taken)
    return ranges
