"""What an image shows of the TFLM that is linked into it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tflm_lint.image.firmware import Firmware, Symbol
from tflm_lint.image.names import short_name
from tflm_lint.linked import revision
from tflm_lint.linked.kernel_library import kernel_library
from tflm_lint.linked.symbol_index import SymbolIndex

_REGISTRATION = re.compile(r"Register_(\w+)")
_EON_MODEL = r"(?:_Z\d+)?(?:tflite_learn_[\d_]+|trained_model_)(?:init|invoke)"
# Messages of every revision's allocator or interpreter, for an image with no symbols.
_RUNTIME_MESSAGES = ("failed to invoke with status", "Failed to allocate tail memory")

# sizeof(TfLiteTensor), and whether it means TF_LITE_STATIC_MEMORY. 40 is with 4-byte enums.
_TENSOR_SIZES = {32: True, 40: True, 64: False}


@dataclass(frozen=True)
class TflmBuild:
    linked: bool | None = None  # None when the image has no symbols to tell by
    # The linked `Register_*` functions without that prefix, such as "CONV_2D_INT8".
    registrations: Mapping[str, Symbol] = field(default_factory=dict)
    # Why a missing registration proves nothing (LTO, stripped), or None when it is proof.
    registrations_hidden: str | None = None
    kernels: str | None = None  # a name from `KERNEL_LIBRARIES`; None for another or unknown
    kernels_are_guessed: bool = False  # CMSIS-NN, with nothing to show for which core
    has_ethos_u: bool = False
    static_memory: bool | None = None  # TF_LITE_STATIC_MEMORY, as the library was built
    compression: bool = False
    optimized_for_size: bool = False
    arm_compiler: bool = False  # armclang, told by its C library's start-up code
    planner: str | None = None
    has_resource_variables: bool | None = None  # whether a table of them can be created at all
    # Each visible way in which this runtime is not the modelled one: older, a fork, 64-bit.
    differences: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()  # what could not be seen, and was assumed
    has_eon_model: bool = False  # Edge Impulse's compiler turns a model into code


def inspect_build(firmware: Firmware) -> TflmBuild:
    index = SymbolIndex(firmware)
    registrations = _registrations(firmware)
    hidden = _why_registrations_are_hidden(index, registrations)
    linked = _is_linked(index, hidden)
    library = kernel_library(index, has_inlining=hidden is not None)
    is_esp = library.name in ("esp-nn", "esp-nn-s3")
    components = revision.locked_esp_components(Path(firmware.path)) if is_esp else {}
    static_memory = _has_static_memory(index)
    for_size = _is_optimized_for_size(index, library.name)
    assumed = {
        "TFLM is the modelled revision, as nothing shows its age": not revision.shows_age(index),
        "TF_LITE_STATIC_MEMORY is defined": static_memory is None,
        "KERNELS_OPTIMIZED_FOR_SPEED is defined": for_size is None,
        f"esp-nn is version {revision.ESP_NN_VERSION}, as no dependencies.lock names it": (
            is_esp and "esp-nn" not in components
        ),
    }
    creates_variables = "MicroResourceVariables::Create" in index.tflm
    return TflmBuild(
        linked=linked,
        registrations=registrations,
        registrations_hidden=hidden,
        kernels=library.name,
        kernels_are_guessed=library.is_guess,
        has_ethos_u=_has_ethos_u(index),
        static_memory=static_memory,
        compression="MicroAllocator::AllocateCompressedTensorsList" in index.tflm
        or index.has_text("COMPRESSION_METADATA"),
        optimized_for_size=bool(for_size),
        arm_compiler=index.has_name("__scatterload|__rt_entry"),
        planner=_only_planner(index),
        has_resource_variables=creates_variables or (None if hidden else False),
        differences=(
            *revision.runtime_differences(index),
            *revision.library_differences(index),
            *revision.component_differences(components),
            *filter(None, [library.doubt]),
        ),
        assumptions=tuple(assumption for assumption, is_made in assumed.items() if is_made),
        has_eon_model=index.has_name(_EON_MODEL),
    )


def _registrations(firmware: Firmware) -> dict[str, Symbol]:
    found = {}
    for symbol in firmware.symbols:
        if "Register_" not in symbol.name or symbol.kind == "object":
            continue
        match = _REGISTRATION.fullmatch(short_name(symbol.name))
        if match and ("tflite" in symbol.name or match[1].isupper()):
            found[match[1]] = symbol
    return dict(sorted(found.items()))


def _why_registrations_are_hidden(
    index: SymbolIndex, registrations: Mapping[str, Symbol]
) -> str | None:
    if all(symbol.kind == "other" and not symbol.size for symbol in index.firmware.symbols):
        return "the firmware has no symbols: pass the image as it is before `strip`"
    if index.has_lto:
        return "link-time optimization (LTO) hides the registrations: pass a build without it"
    has_entry_points = registrations or "MicroInterpreter::MicroInterpreter" in index.tflm
    if not has_entry_points and (index.interpreter or _has_runtime_messages(index)):
        return "TFLM's symbols are missing: pass a build with neither LTO nor `strip`"
    return None


def _has_runtime_messages(index: SymbolIndex) -> bool:
    return any(map(index.has_text, _RUNTIME_MESSAGES))


def _is_linked(index: SymbolIndex, hidden: str | None) -> bool | None:
    """Static constructors keep a resolver and kernels even where no interpreter is left."""
    if index.interpreter:
        return True
    if hidden:
        return _has_runtime_messages(index) or None
    return False


def _has_static_memory(index: SymbolIndex) -> bool | None:
    """The flag halves `TfLiteTensor`, and one short virtual function allocates just that."""
    firmware = index.firmware
    function = index.tflm.get("MicroAllocator::AllocatePersistentTfLiteTensorInternal")
    code = firmware.read(function.address, function.size) if function else None
    answers = {
        is_static
        for size, is_static in _TENSOR_SIZES.items()
        for instruction in _argument_loads(firmware.architecture.machine, size)
        if code and instruction in code
    }
    if len(answers) == 1:
        return answers.pop()
    # The flag also gives classes an empty operator of their own, which is left when unoptimized.
    return "MicroAllocator::operator delete" in index.tflm or None


def _argument_loads(machine: str | None, value: int) -> tuple[bytes, ...]:
    """The instructions that pass a small constant as a method's first argument."""
    match machine:
        case "arm":  # movs r1
            return (bytes([value, 0x21]),)
        case "riscv":  # li a1
            return ((value << 20 | 0x593).to_bytes(4, "little"),)
        case "xtensa":  # movi.n a11, movi a11
            return bytes([value & 0xF0 | 0xC, value << 4 & 0xF0 | 0xB]), bytes([0xB2, 0xA0, value])
    return ()


def _is_optimized_for_size(index: SymbolIndex, kernels: str | None) -> bool | None:
    """Built for speed, FULLY_CONNECTED and SVDF sum their weights in `Prepare`, else in `Eval`.

    Only MVE code has such sums, so the flag changes no memory elsewhere.
    """
    firmware = index.firmware
    function = firmware.symbol("arm_vector_sum_s8")
    if kernels != "cmsis-nn-mve" or not index.has_name(r"arm_(?:fully_connected|svdf)_\w*s8"):
        return False
    from tflm_lint.code.program import load_program

    program = load_program(firmware) if function and not index.has_lto else None
    prepares = [
        symbol.address
        for symbol in firmware.symbols
        if "Prepare" in symbol.name
        and short_name(symbol.name) in ("Prepare", "CmsisNnPrepareSvdf")
        and (symbol.origin is None or re.search("fully_connected|svdf", symbol.origin))
    ]
    if function is None or program is None or not prepares:
        return None
    return function.address not in program.reachable_from(prepares)


def _has_ethos_u(index: SymbolIndex) -> bool:
    """Without an NPU, `Register_ETHOSU` is still there, and returns nothing."""
    return (
        index.has_name("ethosu_")
        or "Register_ETHOSU::r" in index.tflm
        or "ethos_u" in index.kernel_folders
    )


def _only_planner(index: SymbolIndex) -> str | None:
    """Recent runtimes link both, and then only the constructor's arguments tell."""
    linked = [p for p in ("Greedy", "Linear") if index.has_class(f"{p}MemoryPlanner")]
    return linked[0].lower() if len(linked) == 1 else None
