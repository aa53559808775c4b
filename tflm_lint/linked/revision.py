"""Signs that the linked runtime is not the revision whose memory is modelled.

A missing symbol is a sign only beside one that the linker would have kept or dropped with it.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_text
from tflm_lint.core.sizes import MIB
from tflm_lint.linked.symbol_index import SymbolIndex

ESP_NN_VERSION = "1.2.3"
# The releases of each ESP-IDF component whose sources are the modelled ones.
_ESP_COMPONENTS = {"esp-nn": (ESP_NN_VERSION,), "esp-tflite-micro": ("1.3.8", "1.4.0")}
_FOLDERS_ABOVE_IMAGE = 4  # PlatformIO builds in .pio/build/<environment>

_NEWEST_VIRTUAL = "MicroInterpreterGraph::ResetVariableTensor"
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


def runtime_differences(index: SymbolIndex) -> Iterator[str]:
    if age := next(_signs_of_age(index), None):
        yield "its TFLM is from before {} ({})".format(*age)
    if index.has_name(_EDGE_IMPULSE):
        yield "it links Edge Impulse's fork of TFLM"
    yield from (sign for name, sign in _OTHER_ALLOCATION.items() if index.has_class(name))
    if (bits := index.firmware.architecture.bits) != 32:
        yield f"it is a {bits}-bit build, whose structures are larger"


def _signs_of_age(index: SymbolIndex) -> Iterator[tuple[str, str]]:
    """When a change was made upstream and what shows that it is missing, the oldest first."""
    tflm = index.tflm
    constructors = index.signatures("MicroInterpreter::MicroInterpreter")
    if index.has_class("SimpleMemoryAllocator"):
        yield "July 2022", "it has a SimpleMemoryAllocator"
    if any("ErrorReporter" in signature for signature in constructors):
        yield "2023", "its interpreter takes an ErrorReporter"
    if index.has_class("AllOpsResolver"):
        yield "June 2023", "it has an AllOpsResolver"
    if "MicroGraph::InvokeSubgraph" in tflm:
        yield "October 2023", "it has no MicroInterpreterGraph"
    if any("unsigned char" in signature and "bool" not in signature for signature in constructors):
        yield "October 2023", "its interpreter has no preserve_all_tensors argument"
    # The last changes to memory came just before this virtual function did: MEAN, SUM and the other
    # reductions took new scratch buffers. PrintMemoryPlan is virtual and never called, so it shows
    # that the linker keeps such functions, which armlink and IAR's need not.
    keeps_virtuals = "GreedyMemoryPlanner::PrintMemoryPlan" in tflm
    if (
        keeps_virtuals
        and "MicroInterpreterGraph::ResetVariableTensors" in tflm
        and _NEWEST_VIRTUAL not in tflm
    ):
        yield "February 2026", "it has no ResetVariableTensor()"
    if "kMaxNumberOfAxis" in tflm or "kMaxNumberOfReducedAxis" in tflm:
        yield "February 2026", "its reductions keep their indices on the stack"
    # These messages tell where symbols cannot.
    if index.has_text("(number %df) failed to prepare"):
        yield "September 2025", "it does not check for dynamic tensors"
    if index.has_text("request exeeds limit"):
        yield "March 2026", "it has an older allocator's messages"


def shows_age(index: SymbolIndex) -> bool:
    """Whether anything dates the runtime, as old or as current."""
    return (
        _NEWEST_VIRTUAL in index.tflm
        or index.has_text("which is not a variable")  # that function's message
        or any(_signs_of_age(index))
    )


def library_differences(index: SymbolIndex) -> Iterator[str]:
    """An optimized library is versioned apart from TFLM, and decides the scratch buffers."""
    if index.has_lto:
        return
    for caller, helper, sign in _LIBRARY_HELPERS:
        if caller in index.names and helper not in index.names:
            yield sign


def locked_esp_components(image: Path) -> dict[str, str]:
    """The versions in the `dependencies.lock` of the ESP-IDF project that built `image`."""
    for folder in image.resolve().parents[:_FOLDERS_ABOVE_IMAGE]:
        try:
            text = read_text(folder / "dependencies.lock", MIB, "a lock file")
        except InputError:
            continue
        # A component's own keys are one level in. Its dependencies' versions lie deeper.
        entry = r"^( +)espressif/{}:\s*\n(?:\1 .*\n|\s*\n)*?\1\1version: *['\"]?([^\s'\"]+)"
        found = ((name, re.search(entry.format(name), text, re.M)) for name in _ESP_COMPONENTS)
        return {name: match[2] for name, match in found if match}
    return {}


def component_differences(versions: dict[str, str]) -> Iterator[str]:
    for name, version in versions.items():
        modelled = _ESP_COMPONENTS[name]
        if version.partition("~")[0] not in modelled:  # after ~ comes a packaging revision
            yield f"dependencies.lock names {name} {version}, and {modelled[-1]} is modelled"
