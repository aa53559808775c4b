"""Seeded convolutional networks whose outputs depend on every input: `random_network(seed)`.

The weights are random and keep the signal's size, so that a wrong row changes the result.
"""

import math
import random
from typing import NamedTuple

from tests.support.model_builder import ModelBuilder

SAME, VALID = 0, 1
STEPS = {"INT8": 32, "INT16": 4096}  # to a real 1
BIAS_TYPES = {"FLOAT32": "FLOAT32", "INT8": "INT32", "INT16": "INT64"}


class Map(NamedTuple):
    index: int
    shape: tuple
    quantization: dict


class Network(ModelBuilder):
    def __init__(self, seed, type=None):
        super().__init__()
        self.dice = random.Random(seed)
        self.type = type or self.pick("INT8", "INT8", "INT8", "FLOAT32", "INT16")

    def pick(self, *options):
        return self.dice.choice(options)

    def map(self, shape, like=None):
        quantization = {}
        if like:
            quantization = like.quantization
        elif self.type != "FLOAT32":
            zero = self.dice.randint(-20, 20) if self.type == "INT8" else 0
            scale = self.dice.uniform(1, 1.3) / STEPS[self.type]
            quantization = {"scale": scale, "zero_point": zero}
        return Map(self.tensor(shape, self.type, **quantization), tuple(shape), quantization)

    def weights(self, source, shape, axis, fan_in):
        """The weights and the bias."""
        count, depth, size = math.prod(shape), shape[axis], math.sqrt(3 / fan_in)
        if self.type == "FLOAT32":
            values = [self.dice.uniform(-size, size) for _ in range(count)]
            bias = [self.dice.uniform(-0.1, 0.1) for _ in range(depth)]
            return [self.constant(shape, values=values), self.constant((depth,), values=bias)]
        scales = [size / 127] * (depth if len(shape) == 4 else 1)
        values = self.dice.randbytes(count).replace(b"\x80", b"\0")
        bias = [self.dice.randint(-99, 99) for _ in range(depth)]
        bias_scales = [each * source.quantization["scale"] for each in scales]
        return [
            self.constant(shape, "INT8", values, scale=scales, axis=axis),
            self.constant((depth,), BIAS_TYPES[self.type], bias, scale=bias_scales),
        ]

    def window(self, source, size, stride, padding, dilation=1):
        """The output's height and width, and the options. A filter never exceeds its input."""
        size, lengths, options = list(size), [], {"padding": padding}
        for axis, side in enumerate("hw"):
            length = source.shape[axis + 1]
            size[axis] = min(size[axis], (length - 1) // dilation + 1)
            reach = 1 if padding == SAME else (size[axis] - 1) * dilation + 1
            lengths.append((length - reach) // stride + 1)
            options[f"stride_{side}"] = stride
        return size, lengths, options

    def conv(self, source, depth=None, size=(3, 3), stride=1, padding=SAME, dilation=1):
        """Depthwise unless it is given a depth."""
        size, lengths, options = self.window(source, size, stride, padding, dilation)
        options |= {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
        options["fused_activation_function"] = self.pick(0, 0, 1)
        channels, area = source.shape[3], math.prod(size)
        result = self.map((1, *lengths, depth or channels))
        if depth:
            weights = self.weights(source, (depth, *size, channels), 0, area * channels)
            self.op("CONV_2D", [source.index, *weights], [result.index], **options)
        else:
            weights = self.weights(source, (1, *size, channels), 3, area)
            inputs = [source.index, *weights]
            self.op("DEPTHWISE_CONV_2D", inputs, [result.index], depth_multiplier=1, **options)
        return result

    def pool(self, source, name="MAX_POOL_2D", size=(2, 2), stride=2, padding=VALID):
        size, lengths, options = self.window(source, size, stride, padding)
        result = self.map((1, *lengths, source.shape[3]), like=source)
        options |= {"filter_height": size[0], "filter_width": size[1]}
        self.op(name, [source.index], [result.index], **options)
        return result

    def apply(self, name, source, *others, shape=None, keeps_scale=False, **options):
        result = self.map(shape or source.shape, like=source if keeps_scale else None)
        self.op(name, [source.index, *others], [result.index], **options)
        return result

    def dense(self, source, depth=8):
        length = math.prod(source.shape)
        flat = self.reshape(source, (1, length))
        weights = self.weights(flat, (depth, length), 0, length)
        return self.apply("FULLY_CONNECTED", flat, *weights, shape=(1, depth))

    def reshape(self, source, shape):
        return self.apply("RESHAPE", source, self.ints(*shape), shape=shape, keeps_scale=True)

    def depth(self):
        return self.pick(3, 4, 8, 12, 16, 24)

    def size(self):
        return self.pick((1, 1), (3, 3), (3, 3), (3, 3), (2, 2), (5, 5), (4, 3), (1, 3), (3, 1))


def _any_conv(n, x):
    stride = n.pick(1, 1, 1, 2, 2, 3)
    dilation = n.pick(1, 1, 1, 2) if stride == 1 else 1
    return n.conv(x, n.pick(None, n.depth()), n.size(), stride, n.pick(SAME, VALID), dilation)


def _any_pool(n, x):
    name = n.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
    return n.pool(x, name, n.pick((2, 2), (3, 3), (3, 2)), n.pick(1, 2, 2), n.pick(SAME, VALID))


def _residual(n, x):
    stride, depth = n.pick((1, x.shape[3]), (1, x.shape[3]), (2, n.depth()))
    y = n.conv(n.conv(x, depth, stride=stride), depth, n.size())
    skip = x if stride == 1 else n.conv(x, depth, (1, 1), stride)
    first, second = n.pick((y, skip), (skip, y))
    return n.apply(n.pick("ADD", "ADD", "SUB", "MUL"), first, second.index)


def _inverted_residual(n, x):
    wide = n.conv(n.conv(x, 4 * n.depth(), (1, 1)), size=n.size())
    return n.apply("ADD", x, n.conv(wide, x.shape[3], (1, 1)).index)


def _padded(n, x):
    amounts = [0, 0, *(n.pick(0, 1, 1, 2, 3) for _ in range(4)), 0, n.pick(0, 0, 0, 2)]
    shape = [sum(each) for each in zip(x.shape, amounts[::2], amounts[1::2], strict=True)]
    paddings = n.constant((4, 2), "INT32", amounts)
    x = n.apply("PAD", x, paddings, shape=shape, keeps_scale=True)
    return n.conv(x, n.pick(None, n.depth()), n.size(), n.pick(1, 2), VALID)


def _branches(n, x):
    """Two branches, joined on any axis."""
    axis = n.pick(3, 3, -1, 1, 2)
    left, right = n.conv(x, 8, n.size()), n.conv(x, 8, n.size())
    if left.quantization:
        n.tensors[right.index]["quantization"] = n.tensors[left.index]["quantization"]
    shape = list(left.shape)
    shape[axis] *= 2
    return n.apply("CONCATENATION", left, right.index, shape=shape, keeps_scale=True, axis=axis)


def _element_wise(n, x):
    name = n.pick("RELU", "LEAKY_RELU", "ADD", "MUL", "MAXIMUM")
    if name in ("RELU", "LEAKY_RELU"):
        return n.apply(name, x, **({"alpha": 0.3} if name == "LEAKY_RELU" else {}))
    shape = n.pick(x.shape[3:], (1,), (1, 1, *x.shape[2:]), x.shape, (1, x.shape[1], 1, 1))
    values = [n.dice.randint(-40, 40) for _ in range(math.prod(shape))]
    if n.type == "FLOAT32":
        values = [value / 32 for value in values]
    other = n.constant(shape, n.type, values, **x.quantization)
    return n.apply(name, x, other, keeps_scale=True)


def _squeeze_and_excite(n, x):
    gains = n.conv(n.pool(x, "AVERAGE_POOL_2D", x.shape[1:3], 1), x.shape[3], (1, 1))
    return n.apply("MUL", x, gains.index)


def _enlarged(n, x):
    size = [length * n.pick(2, 2, 3) for length in x.shape[1:3]]
    if math.prod(size) > 2000:
        return x
    shape, centred = (1, *size, x.shape[3]), n.pick(False, True)
    options = {"shape": shape, "keeps_scale": True, "half_pixel_centers": centred}
    return n.apply("RESIZE_NEAREST_NEIGHBOR", x, n.ints(*size), **options)


def _reshaped(n, x):
    """As the converter does around a one-dimensional convolution."""
    return n.reshape(n.reshape(x, (1, x.shape[1] * x.shape[2], x.shape[3])), x.shape)


def _cropped(n, x):
    top = n.dice.randrange((x.shape[1] + 1) // 2)
    shape = (1, x.shape[1] - top, *x.shape[2:])
    begin, options = n.ints(0, top, 0, 0), {"shape": shape, "keeps_scale": True}
    if n.pick(False, True):
        return n.apply("SLICE", x, begin, n.ints(*shape), **options)
    ends, strides = n.ints(0, 0, 0, 0), n.ints(1, 1, 1, 1)
    return n.apply("STRIDED_SLICE", x, begin, ends, strides, end_mask=15, **options)


def _halves(n, x):
    if x.shape[1] % 2:
        return x
    halves = [n.map((1, x.shape[1] // 2, *x.shape[2:]), like=x) for _ in range(2)]
    n.op("SPLIT", [n.ints(1), x.index], [half.index for half in halves], num_splits=2)
    return n.apply("ADD", halves[0], halves[1].index)


BLOCKS = (
    *[_any_conv] * 4,
    *[_any_pool, _residual, _inverted_residual, _padded, _element_wise] * 2,
    *(_branches, _squeeze_and_excite, _enlarged, _reshaped, _cropped, _halves),
)


def random_network(seed):
    n = Network(seed)
    height, width = n.pick((32, 32), (24, 17), (49, 10), (21, 16), (1, 160), (120, 1), (40, 24))
    x = n.map((1, height, width, n.pick(1, 1, 3, 4)))
    if n.type == "INT8" and n.pick(False, False, True):
        n.op("QUANTIZE", [n.tensor(x.shape)], [x.index])
    x = n.conv(x, n.pick(8, 16, 24), n.size(), padding=n.pick(SAME, VALID))
    early = []
    for _ in range(n.dice.randint(1, 6)):
        early.append(x)
        x = n.pick(*BLOCKS)(n, x)
    x = n.conv(x, 4, (2, 2), 2)
    if n.pick(False, True):
        x = n.dense(x)
    n.outputs = [x.index]
    if n.type == "INT8" and n.pick(False, True):
        n.outputs = [n.tensor(x.shape)]
        n.op("DEQUANTIZE", [x.index], n.outputs)
    if n.pick(*[False] * 7, True):
        n.outputs.append(n.pick(*early).index)
    return n
