"""ESP-NN's scratch sizes on the ESP32-P4, where only the plain convolution needs any."""

from tflm_lint.core.sizes import align_up
from tflm_lint.runtime.kernels.esp_nn import s3
from tflm_lint.runtime.kernels.window import Window
from tflm_lint.runtime.revisions.esp_nn import V1_1_2, V1_2_3, EspNn

_VECTOR = 16
_MARGIN = 32


def conv(window: Window, version: EspNn) -> int:
    """It began as a copy of the S3's formula."""
    depth, filters = window.input_channels, window.output_channels
    if version < V1_2_3:
        return s3.conv(window, V1_1_2)
    sums = 4 * filters
    if s3.is_pointwise(window):
        if depth >= _VECTOR:
            return s3.conv(window, V1_1_2)
        return sums + _VECTOR * (filters + 2) + _MARGIN
    if not window.has_padding and window.width.filter * depth >= _VECTOR:
        return s3.conv(window, V1_1_2)
    if window.patch >= _VECTOR:  # one patch at a time is gathered into a column
        return sums + window.patch + _MARGIN
    if not window.has_padding:  # the channels are padded to a vector
        return sums + _VECTOR * (window.filter_area * filters + window.input_area) + _MARGIN
    return _tiled(window)


def _tiled(window: Window) -> int:
    """A padded input that is larger than the data cache is copied a band of rows at a time."""
    height, width = window.height, window.width
    sums, cache = 4 * window.output_channels, 32 * 1024
    columns = width.input + 2 * width.padding
    if sums + columns * (height.input + 2 * height.padding) * window.input_channels <= cache:
        return s3.conv(window, V1_1_2)
    weights = align_up(window.input_channels, _VECTOR) * window.filter_area * window.output_channels
    row = columns * _VECTOR
    spare_rows = (cache - sums - weights) // row - height.filter
    steps = min(max(spare_rows // max(height.stride, 1), 0), height.output - 1)
    rows = steps * height.stride + height.filter + 2 * height.padding
    return sums + weights + rows * row + _MARGIN
