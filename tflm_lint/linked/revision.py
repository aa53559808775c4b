"""How the linked runtime and its libraries differ from those whose memory is modelled."""

import re
from collections.abc import Iterator
from pathlib import Path

from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_text
from tflm_lint.core.sizes import MIB
from tflm_lint.linked.namespace import is_in_micro
from tflm_lint.linked.symbol_index import SymbolIndex
from tflm_lint.runtime.revisions import MODELLED
from tflm_lint.runtime.revisions.dates import Age, Period
from tflm_lint.runtime.revisions.signs import NESTED_NAMESPACE, SIGNS, Mark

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


def age_of(index: SymbolIndex, components: dict[str, str]) -> Age:
    """`components` are the versions from `locked_esp_components`."""

    def shows(mark: Mark) -> bool:
        return index.has_text(mark.decode()) if isinstance(mark, bytes) else index.has_member(mark)

    is_nested = any(is_in_micro(symbol.name) for symbol in index.interpreter)
    period, since, before = Period(), "", ""
    for sign in (NESTED_NAMESPACE, *SIGNS) if is_nested else SIGNS:
        narrower = period & sign.period
        if narrower == period or narrower.is_empty:
            continue
        if all(map(shows, sign.has)) and not any(map(shows, sign.lacks)):
            if narrower.since != period.since:
                since = f"since {narrower.since} ({sign.description})"
            if narrower.before != period.before:
                before = f"before {narrower.before} ({sign.description})"
            period = narrower
    version = components.get("esp-tflite-micro", "").partition("~")[0]
    release = f"esp-tflite-micro-{version}" if version else None
    locked = release and f"dependencies.lock names {release}"
    return Age(period, release, tuple(filter(None, (since, before, locked))))


def differences(index: SymbolIndex, age: Age, components: dict[str, str]) -> Iterator[str]:
    yield from (f"its TFLM is from {sign}" for sign in age.evidence if sign.startswith("before"))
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
