"""ESP-NN's scratch sizes on the ESP32-S3, whose vector routines copy, pad and widen their data."""

from tflm_lint.core.sizes import KIB, align_up
from tflm_lint.runtime.kernels.window import Axis, Window
from tflm_lint.runtime.revisions.esp_nn import V1_1_2, V1_2_1, V1_2_3, EspNn

# Above these, a depthwise convolution works on a few rows at a time.
_WHOLE_INT8_INPUT = 40 * KIB
_WHOLE_INT16_INPUT = 48 * KIB


def _overhang(axis: Axis) -> int:
    """How far past the input's end the routines may read."""
    return axis.output * axis.stride + axis.filter - 1 - axis.input


def _area(window: Window, more_rows: int, more_columns: int) -> int:
    return (window.height.input + more_rows) * (window.width.input + more_columns)


def is_pointwise(window: Window) -> bool:
    return window.filter_area == window.height.stride == window.width.stride == 1


def gathers_columns(window: Window) -> bool:
    """Since 1.2.1, rows that are too short for a vector are gathered into columns."""
    return window.width.filter * window.input_channels < 16 <= window.patch


def conv(window: Window, version: EspNn) -> int:
    margin = 64 if version >= V1_2_3 else 32
    if is_pointwise(window):
        return _pointwise(window) + margin
    height, width = window.height, window.width
    depth, filters = window.input_channels, window.output_channels
    size = 4 * filters + margin
    if version >= V1_2_1 and gathers_columns(window):
        return size + (filters + 1) * align_up(window.patch, 16) + 32
    size += filters * window.filter_area * align_up(depth, 16)
    if window.has_padding:
        size += depth * _area(window, 2 * height.padding, 2 * width.padding)
    if version < V1_2_1:
        return size
    size += filters * height.filter * align_up(width.filter * depth, 16)
    below, beside = max(_overhang(height), 0), max(_overhang(width), 0)
    return size + (depth * _area(window, below, beside) if below or beside else 0)


def _pointwise(window: Window) -> int:
    depth = align_up(window.input_channels, 8)
    padded_input = window.input_area if depth != window.input_channels else 0
    transposed = 16 if window.input_area >= 8 else 0
    return depth * (padded_input + transposed + window.output_channels)


def _widened(window: Window, multiplier: int) -> int:
    """The weights and the input as int16."""
    return 2 * (window.patch * multiplier + window.input_area * window.input_channels)


def widens_in_bands(window: Window, multiplier: int) -> bool:
    is_plain = multiplier == 1 and window.input_channels % 8 == 0 and not window.is_3x3
    return is_plain and _widened(window, 1) > _WHOLE_INT16_INPUT


def depthwise(window: Window, multiplier: int, version: EspNn) -> int:
    depth = window.input_channels
    widened = _widened(window, multiplier) + (32 if version > V1_1_2 else 16)
    if multiplier != 1:
        return widened if multiplier % 4 == 0 else 32
    if window.is_3x3 and depth % 16 == 0:
        return _depthwise_3x3(window, version)
    if version < V1_2_1:
        return widened if window.is_3x3 and depth % 8 == 0 else 32
    if depth % 8:
        return _depthwise_padded_to_8(window) if depth > 3 else 32
    if widens_in_bands(window, multiplier):
        return 2 * (window.patch + window.height.filter * window.width.input * depth) + 32
    return _depthwise_3x3_padded_to_16(window) if window.is_3x3 and depth > 8 else widened


def depthwise_use(window: Window, multiplier: int, version: EspNn) -> int:
    """The scratch that is written where the routine is not the one that it was sized for, or 0."""
    height, width, depth = window.height, window.width, window.input_channels
    if multiplier != 1 or not window.is_3x3 or depth % 16:
        return 0
    if height.padding != width.padding:  # as with a stride of 2, one odd side and one even side
        if version < V1_2_1:
            return _widened(window, 1) + 32
        rows, columns = (max(_overhang(axis), 2 * axis.padding) for axis in (height, width))
        return window.patch + 16 + depth * (_area(window, rows, columns) + window.output_area)
    # Only with padding on all sides does it work on a few rows at a time.
    rows, columns = _overhang(height), _overhang(width)
    if window.has_padding or not (rows or columns):
        return 0
    return window.patch + 16 + depth * _area(window, rows, columns)


def _depthwise_3x3(window: Window, version: EspNn) -> int:
    rows, columns = (
        2 * axis.padding if window.has_padding else _overhang(axis)
        for axis in (window.height, window.width)
    )
    copy = _area(window, rows, columns) * window.input_channels if rows or columns else 0
    if version >= V1_2_1 and copy > _WHOLE_INT8_INPUT:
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
