"""ESP-NN's scratch sizes on the ESP32-S3, whose vector routines copy, pad and widen their data."""

from tflm_lint.core.sizes import KIB, align_up
from tflm_lint.runtime.kernels.window import Axis, Window

_CONV_MARGIN = 64
# Above these, a depthwise convolution works on a few rows at a time.
_WHOLE_INT8_INPUT = 40 * KIB
_WHOLE_INT16_INPUT = 48 * KIB


def _overhang(axis: Axis) -> int:
    """How far past the input's end the routines may read."""
    return axis.output * axis.stride + axis.filter - 1 - axis.input


def _area(window: Window, more_rows: int, more_columns: int) -> int:
    return (window.height.input + more_rows) * (window.width.input + more_columns)


def conv(window: Window) -> int:
    height, width = window.height, window.width
    if window.filter_area == height.stride == width.stride == 1:
        return _pointwise(window) + _CONV_MARGIN
    depth, filters = window.input_channels, window.output_channels
    row = width.filter * depth
    sums = 4 * filters
    if row < 16 <= window.patch:  # rows too short for a vector are gathered into columns
        return sums + (filters + 1) * align_up(window.patch, 16) + 32 + _CONV_MARGIN
    weights = filters * (
        window.filter_area * align_up(depth, 16) + height.filter * align_up(row, 16)
    )
    copies = 0
    if window.has_padding:
        copies += _area(window, 2 * height.padding, 2 * width.padding)
    below, beside = max(_overhang(height), 0), max(_overhang(width), 0)
    if below or beside:
        copies += _area(window, below, beside)
    return sums + weights + copies * depth + _CONV_MARGIN


def _pointwise(window: Window) -> int:
    depth = align_up(window.input_channels, 8)
    padded_input = window.input_area if depth != window.input_channels else 0
    transposed = 16 if window.input_area >= 8 else 0
    return depth * (padded_input + transposed + window.output_channels)


def depthwise(window: Window, multiplier: int) -> int:
    depth = window.input_channels
    weights = window.patch * multiplier
    widened = 2 * (weights + window.input_area * depth)
    if multiplier != 1 or depth <= 3:
        return (widened if multiplier % 4 == 0 else 0) + 32
    if depth % 8:
        return _depthwise_padded_to_8(window)
    if not window.is_3x3:
        rows = 2 * (weights + window.height.filter * window.width.input * depth)
        return (widened if widened <= _WHOLE_INT16_INPUT else rows) + 32
    if depth == 8:
        return widened + 32
    return _depthwise_3x3_padded_to_16(window) if depth % 16 else _depthwise_3x3(window)


def _depthwise_3x3(window: Window) -> int:
    rows, columns = (
        2 * axis.padding if window.has_padding else _overhang(axis)
        for axis in (window.height, window.width)
    )
    copy = _area(window, rows, columns) * window.input_channels if rows or columns else 0
    if copy > _WHOLE_INT8_INPUT:
        copy = window.height.filter * (window.width.input + columns) * window.input_channels
    return window.patch + copy + 16


def _depthwise_3x3_padded_to_16(window: Window) -> int:
    rows, columns = (
        2 * axis.padding + max(_overhang(axis), 0) for axis in (window.height, window.width)
    )
    positions = window.filter_area + _area(window, rows, columns) + window.output_area
    return positions * align_up(window.input_channels, 16) + 64


def _depthwise_padded_to_8(window: Window) -> int:
    depth = align_up(window.input_channels, 8)
    widened = 2 * depth * (window.filter_area + window.input_area)
    bias_shift_multiplier = 3 * 4 * depth
    return widened + align_up(depth * window.output_area, 16) + bias_shift_multiplier + 16
