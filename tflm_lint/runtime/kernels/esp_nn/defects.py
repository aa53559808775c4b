"""Where ESP-NN's kernels run and give a wrong result, or write past their scratch.

What is said of the ESP32-S3 comes from esp-nn's source: no emulator runs its vector instructions.
"""

from tflm_lint.runtime.kernels.checks import MayMiscompute, Overruns
from tflm_lint.runtime.kernels.esp_nn import s3
from tflm_lint.runtime.kernels.miscomputations import misreads_int32_bias
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.reference.fully_connected import PER_TENSOR_REMEDY, is_per_channel
from tflm_lint.runtime.kernels.window import Window, window_of
from tflm_lint.runtime.revisions.esp_nn import V1_2_1
from tflm_lint.runtime.tensors import zero_point

_PAD_APART = 'pad the input with `ZeroPadding2D` and use `padding="valid"`'


def _s3_window(node: Node) -> Window | None:
    """None where the reference code runs instead of the S3's."""
    window = window_of(node)
    is_vector_code = node.runtime.kernels == "esp-nn-s3" and node["i1"].type == "INT8"
    return window if is_vector_code and not window.is_dilated else None


def _depthwise_use(node: Node) -> int:
    window = _s3_window(node)
    multiplier = node.option("depth_multiplier")
    return s3.depthwise_use(window, multiplier, node.runtime.esp_nn) if window else 0


def _pads_with_offset(node: Node) -> bool:
    window = _s3_window(node)
    if not window or node.runtime.esp_nn < V1_2_1 or not zero_point(node["i0"]):
        return False
    is_tiled = s3.widens_in_bands(window, node.option("depth_multiplier"))
    return is_tiled and window.height.overrun > 0


def _lacks_last_padding(node: Node) -> bool:
    """It pads both ends by the leading amount. A row's padding also serves the row before it."""
    window = _s3_window(node)
    if not window or s3.is_pointwise(window):
        return False
    if node.runtime.esp_nn >= V1_2_1 and (s3.gathers_columns(window) or not window.has_padding):
        return False
    height, width = window.height, window.width
    return height.overrun > 2 * height.padding or (width.overrun > 0 and not width.padding)


CONV_2D = MayMiscompute(
    "lacks its last row or column of padding in ESP-NN, so its edge may be wrong",
    _lacks_last_padding,
    when="INT8",
    remedy=_PAD_APART,
)
DEPTHWISE_CONV_2D = (
    Overruns(
        "writes past its scratch buffer in ESP-NN",
        _depthwise_use,
        when="INT8",
        remedy=f"{_PAD_APART}, with a stride of 1 if the input is above 40 KiB",
    ),
    MayMiscompute(
        "pads a large input with a wrong value in ESP-NN, so its first and last rows may be wrong",
        _pads_with_offset,
        when="INT8",
        remedy=_PAD_APART,
    ),
)
FULLY_CONNECTED = (
    MayMiscompute(
        "ignores per-channel scales with int16 in esp-tflite-micro",
        is_per_channel,
        when="INT16",
        remedy=PER_TENSOR_REMEDY,
    ),
    misreads_int32_bias("i2?"),
)
SOFTMAX = Overruns(
    "writes past its scratch buffer in ESP-NN, which sizes it by the second axis and not the last",
    lambda node: 4 * node.dim("i0", -1) if len(node["i0"].shape) > 2 else 0,
    when="o0: INT8",
    remedy="reshape its input to two axes before the softmax",
)
