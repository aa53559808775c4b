"""How the linked runtime and its libraries differ from those whose memory is modelled."""

import re
from collections.abc import Iterator
from pathlib import Path

from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_text
from tflm_lint.core.sizes import MIB
from tflm_lint.linked.symbol_index import SymbolIndex
from tflm_lint.runtime.revisions import MODELLED
from tflm_lint.runtime.revisions.signs import CURRENT_SYMBOL, CURRENT_TEXT, SIGNS, Sign

_FOLDERS_ABOVE_IMAGE = 4  # PlatformIO builds in .pio/build/<environment>

# Classes that change what the arena holds, in any revision.
_OTHER_ALLOCATION = {
    "RecordingMicroAllocator": "it links RecordingMicroAllocator, whose own objects are larger",
    "NonPersistentMemoryPlannerShim": "it links a memory plan that was made offline",
}
# A function, a helper in another file that it has called since some change, and what that means.
_LIBRARY_HELPERS = (
    (
        "esp_nn_conv_s8_esp32s3",
        "esp_nn_conv_s8_1x1",
        "its esp-nn is older than 1.2.3, which changed the scratch buffers",
    ),
    (
        "arm_transpose_conv_s8_get_buffer_size",
        "arm_transpose_conv_s8_get_reverse_conv_buffer_size",
        "its CMSIS-NN is older than 7.0, which changed the scratch buffers",
    ),
)
_EDGE_IMPULSE = r"(?:_Z\d+)?(?:run_classifier|run_nn_inference|ei_printf)"


def differences(index: SymbolIndex, components: dict[str, str]) -> Iterator[str]:
    """`components` are the versions from `locked_esp_components`."""
    if age := _sign_of_age(index):
        yield f"its TFLM is from before {age.before} ({age.description})"
    if index.has_name(_EDGE_IMPULSE):
        yield "it links Edge Impulse's fork of TFLM"
    yield from (sign for name, sign in _OTHER_ALLOCATION.items() if index.has_member(name + "::"))
    if (bits := index.firmware.architecture.bits) != 32:
        yield f"it is a {bits}-bit build, whose structures are larger"
    # An optimized library is versioned apart from TFLM, and decides the scratch buffers.
    for caller, helper, sign in () if index.has_lto else _LIBRARY_HELPERS:
        if caller in index.names and helper not in index.names:
            yield sign
    for name, version in components.items():
        modelled = MODELLED.esp_components[name]
        if version.partition("~")[0] not in modelled:  # after ~ comes a packaging revision
            yield f"dependencies.lock names {name} {version}, and {modelled[-1]} is modelled"


def shows_age(index: SymbolIndex) -> bool:
    """Whether anything dates the runtime, as old or as current."""
    is_current = index.has_member(CURRENT_SYMBOL) or index.has_text(CURRENT_TEXT)
    return is_current or _sign_of_age(index) is not None


def _sign_of_age(index: SymbolIndex) -> Sign | None:
    for sign in SIGNS:
        has_all = index.has_text(sign.text) if sign.text else all(map(index.has_member, sign.has))
        if has_all and not (sign.lacks and index.has_member(sign.lacks)):
            return sign
    return None


def locked_esp_components(image: Path) -> dict[str, str]:
    """The versions in the `dependencies.lock` of the ESP-IDF project that built `image`."""
    for folder in image.resolve().parents[:_FOLDERS_ABOVE_IMAGE]:
        try:
            text = read_text(folder / "dependencies.lock", MIB, "a lock file")
        except InputError:
            continue
        # A component's own keys are one level in. Its dependencies' versions lie deeper.
        entry = r"^( +)espressif/{}:\s*\n(?:\1 .*\n|\s*\n)*?\1\1version: *['\"]?([^\s'\"]+)"
        found = ((n, re.search(entry.format(n), text, re.M)) for n in MODELLED.esp_components)
        return {name: match[2] for name, match in found if match}
    return {}
