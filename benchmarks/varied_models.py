"""Seeded one-operator models with random weights, scales, options and stored shapes."""

import math
import random
import struct
from collections.abc import Iterator
from dataclasses import replace

from tests.support.model_builder import OPERATOR_CODES
from tests.support.operator_cases import BINARY, COMPARISONS, Case, Operand, cases, ints
from tests.support.random_layers import FAMILIES, Maker
from tflm_lint.model.options import LAYOUTS
from tflm_lint.runtime.interpreter import PreparedModel, create_allocator
from tflm_lint.runtime.settings import Runtime

LAYERS = (
    *("conv", "depthwise", "transpose_conv", "pool", "fully_connected", "softmax", "pairwise"),
    *("pad", "transpose", "batch_matmul", "svdf", "lstm"),
)
_PAIRWISE = ("ADD", "MUL", "MAXIMUM")
_TYPES = ("FLOAT32", "INT8", "INT8", "INT8", "INT16", "INT32")
_SHAPES = ((1, 8, 12, 8), (2, 4, 6, 4), (1, 2, 2, 16))
_FLAGS = ("exclusive", "reverse", "align_corners", "half_pixel_centers", "mode")
_INT32_RESULT = {
    "ARG_MAX": {"output_type": 2},
    "ARG_MIN": {"output_type": 2},
    "SHAPE": {"out_type": 2},
}
# The tests give these a placeholder for an output shape, which the kernel replaces.
_RESIZING = ("DEPTH_TO_SPACE", "GATHER", "GATHER_ND", "L2_POOL_2D", "RESHAPE", "SPACE_TO_DEPTH")
_ACTIVATION = "fused_activation_function"


def _random_values(dice: random.Random, count: int, type: str, limit: int) -> list[float] | bytes:
    if type == "INT4":
        return dice.randbytes((count + 1) // 2)
    if type == "FLOAT32":
        return [dice.uniform(-0.5, 0.5) for _ in range(count)]
    low = 0 if type in ("BOOL", "UINT8") else -limit
    return [dice.randint(low, limit) or 1 for _ in range(count)]


def _activation_option(dice: random.Random, name: str) -> dict[str, int]:
    fields = [field.name for field in LAYOUTS.get(name, ("", ()))[1]]
    return (
        {_ACTIVATION: dice.randint(1, 3)} if _ACTIVATION in fields and dice.random() < 0.4 else {}
    )


class _LayerMaker(Maker):
    """The tests' random layers, with values and zero points that make a mistake show."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.dice = random.Random(seed)
        self.zero_point = self.dice.choice((0, -128, 11))

    def constant(self, shape, type="FLOAT32", values=None, **settings):
        if type == "INT64" and values is None and self.dice.random() < 0.3:
            type = "INT32"  # a 16x8 model may have either as its bias
        if isinstance(scales := settings.get("scale"), list) and type in ("INT8", "INT4"):
            settings["scale"] = [each * self.dice.uniform(0.5, 1) for each in scales]
            settings["scale"] = settings["scale"] if len(scales) > 1 else scales
        if values is None:
            limit = 2000 if type in ("INT32", "INT64") else 30
            values = _random_values(self.dice, math.prod(shape), type, limit)
        return super().constant(shape, type, values, **settings)

    def pick(self, *choices):
        """LiteRT reads an SVDF's state as int16, whatever its type."""
        return "INT16" if choices == ("INT8", "INT16") else super().pick(*choices)

    def activation(self, shape, type):
        return self.tensor(shape, type, zero_point=self.zero_point if type == "INT8" else 0)

    source = activation

    def op(self, name, inputs, outputs, **options):
        options |= {_ACTIVATION: 1} if name == "SVDF" else _activation_option(self.dice, name)
        super().op(name, inputs, outputs, **options)


def _with_broadcast(case: Case, dice: random.Random) -> Case:
    result = tuple(dice.choice((1, 2, 3, 5)) for _ in range(dice.randint(1, 5)))
    kept = [dice.choice((0, 1, None)) for _ in result]  # the operand that has 1 on this axis
    for side in 0, 1:
        shape = tuple(1 if one == side else size for size, one in zip(result, kept, strict=True))
        case = case.with_operand(f"i{side}", shape=shape, values=None)
    return case.with_operand("o0", shape=result)


def _with_blocks(case: Case, dice: random.Random) -> Case:
    rows, columns = dice.choice((0, 2)), dice.choice((0, 2))
    edges = ints(rows // 2, rows // 2, 0, columns, shape=(2, 2))
    image, tiles = (1, 4, 6, 3), (4, 2 + rows // 2, 3 + columns // 2, 3)
    source, result = (image, tiles) if case.operator == "SPACE_TO_BATCH_ND" else (tiles, image)
    case = replace(case, inputs=[*case.inputs[:2], edges])
    return case.with_operand("i0", shape=source).with_operand("o0", shape=result)


def _with_quantization(case: Case, dice: random.Random) -> Case:
    def drawn() -> tuple[float, int]:
        return dice.uniform(0.01, 0.06), dice.choice((-128, -20, 0, 7))

    shared, differing = drawn(), dice.choice(("", "", "o", "io"))

    def changed(operand: Operand, side: str) -> Operand:
        is_fixed = side == "o" and (operand.scale or operand.zero_point)
        if operand.type not in ("INT8", "INT16") or (is_fixed and side not in differing):
            return operand
        scale, zero_point = drawn() if side in differing else shared
        if operand.type == "INT16":
            scale, zero_point = scale / 256, 0
        if operand.values and len(operand.shape) > 1 and dice.random() < 0.5:
            return replace(operand, scale=[drawn()[0] for _ in range(operand.shape[0])])
        return replace(operand, scale=scale, zero_point=zero_point)

    inputs = [changed(operand, "i") for operand in case.inputs]
    return replace(case, inputs=inputs, outputs=[changed(each, "o") for each in case.outputs])


def _rewritten_shape(case: Case) -> tuple[int, ...]:
    (node,) = PreparedModel(case.builder().read(), create_allocator(Runtime())).nodes
    return node["o0"].shape


def _varied(case: Case, dice: random.Random) -> Case:
    name = case.operator
    if name in (*BINARY, *COMPARISONS, *_PAIRWISE):
        case = _with_broadcast(case, dice)
    elif name.endswith("_ND") and "BATCH" in name:
        case = _with_blocks(case, dice)
    elif name in ("DEQUANTIZE", "EMBEDDING_LOOKUP"):
        weights = case.inputs[-1]
        values = _random_values(dice, math.prod(weights.shape), weights.type, 100)
        case = case.with_operand(f"i{len(case.inputs) - 1}", values=values)
        case = case.with_operand("o0", type="FLOAT32")
    elif name in _RESIZING:
        case = case.with_operand("o0", shape=_rewritten_shape(case))
    flags = (field.name for field in LAYOUTS.get(name, ("", ()))[1] if field.name in _FLAGS)
    options = {flag: dice.randint(0, 1) for flag in flags} | _activation_option(dice, name)
    options |= _INT32_RESULT.get(name, {}) | ({"version": 2} if name == "BROADCAST_TO" else {})
    return _with_quantization(case.with_options(**options), dice)


def _leave_a_dimension_open(builder: Maker, dice: random.Random) -> None:
    """The converter stores 1 for a dimension that it does not know."""
    shape = builder.tensors[builder.operators[-1]["outputs"][0]]["shape"]
    if shape.data:
        data = bytearray(shape.data)
        struct.pack_into("<i", data, 4 * dice.randrange(len(data) // 4), 1)
        shape.data = bytes(data)


def varied_models(rounds: int) -> Iterator[tuple[str, bytes]]:
    """Each round has one model of each simple operator, and four of each layer."""
    for seed in range(rounds):
        dice = random.Random(seed)
        type = _TYPES[seed % len(_TYPES)]
        simple = cases(type, dice.choice(_SHAPES))
        simple |= {name: replace(simple["SUB"], operator=name) for name in _PAIRWISE}
        builders = {
            f"{name}-{type}-{seed}": _varied(case, dice).builder()
            for name, case in simple.items()
            if name in OPERATOR_CODES  # TensorFlow Lite lacks TFLM's custom operators
        }
        for family in LAYERS:
            for number in range(4 * seed, 4 * seed + 4):
                builders[f"{family}-{number}"] = maker = _LayerMaker(number)
                FAMILIES[family](maker)
        for name, builder in builders.items():
            if dice.random() < 0.15 and not name.startswith(_RESIZING):
                _leave_a_dimension_open(builder, dice)
                name += "-open"
            yield name, builder.build()
