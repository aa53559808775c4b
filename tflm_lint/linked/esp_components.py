"""Which versions of Espressif's components an image was built with."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_text
from tflm_lint.core.sizes import MIB
from tflm_lint.linked.symbol_index import SymbolIndex
from tflm_lint.runtime.revisions.esp_nn import V1_2_1, V1_2_3, VERSIONS, EspNn

_FOLDERS_ABOVE_IMAGE = 4  # PlatformIO builds in .pio/build/<environment>
# A component's own keys are one level in. Its dependencies' versions lie deeper. After ~ comes a
# packaging revision.
_LOCK_ENTRY = r"^( +)espressif/{}:\s*\n(?:\1 .*\n|\s*\n)*?\1\1version: *['\"]?([^\s'\"~]+)"
# A function, and one that it has called, or that has replaced it, since some version.
_CHANGES = (
    (r"esp_nn_conv_s8_esp32s3$", r"esp_nn_conv_s8_1x1$", V1_2_3),
    (r"esp_nn_depthwise_conv_s8_esp32s3$", r"esp_nn_depthwise_conv_s16_mult1_esp32s3$", V1_2_1),
    (r"esp_nn_fully_connected_(?:per_ch_)?s8_esp32s3$", r"esp_nn_dot_s8_\w+_esp32s3$", V1_2_1),
)
_SOFTMAX = "esp_nn_softmax_s8_"
_P4_BEYOND_CONV = r"esp_nn_(?!conv_|[gs]et_conv_)\w+_esp32p4$"
_PORTABLE = r"esp_nn_(?:softmax_s8_opt|depthwise_conv_s8_opt|fully_connected_s8_ansi)$"


class LockFile(NamedTuple):
    """What the `dependencies.lock` of an ESP-IDF project names."""

    path: Path | None = None
    esp_nn: str | None = None
    esp_tflite_micro: str | None = None


def find_lock_file(image: Path) -> LockFile:
    """The path stays relative if the image's is, as reports name it."""
    for levels in range(1, _FOLDERS_ABOVE_IMAGE + 1):
        path = Path(os.path.normpath(image.joinpath(*[".."] * levels, "dependencies.lock")))
        try:
            text = read_text(path, MIB, "a lock file")
        except InputError:
            continue
        names = ("esp-nn", "esp-tflite-micro")
        entries = (re.search(_LOCK_ENTRY.format(name), text, re.M) for name in names)
        return LockFile(path, *(entry[2] if entry else None for entry in entries))
    return LockFile()


def possible_esp_nn(index: SymbolIndex, kernels: str) -> list[EspNn]:
    """The versions that the linked functions allow."""
    changes = []  # a version, and whether the image has its change
    if kernels == "esp-nn-s3" and not index.has_lto:
        changes += [(v, index.has_name(new)) for old, new, v in _CHANGES if index.has_name(old)]
        if index.has_name(_SOFTMAX + "(?:opt|esp32s3)$"):
            changes.append((V1_2_1, index.has_name(_SOFTMAX + "esp32s3$")))
    elif kernels == "esp-nn-p4" and index.has_name(_P4_BEYOND_CONV):
        changes.append((V1_2_3, True))
    elif kernels == "esp-nn-p4" and index.has_name(_PORTABLE):
        changes.append((V1_2_3, False))
    return [each for each in VERSIONS.values() if all((each >= v) == has for v, has in changes)]
