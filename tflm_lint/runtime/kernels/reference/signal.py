"""The signal library, which audio front ends are made of, and the streaming buffer."""

import math
from collections.abc import Callable
from dataclasses import replace

from tflm_lint.core.sizes import align_up
from tflm_lint.runtime.kernels.checks import Arity, Check, Rank, Require, RequireTypes, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.kernels.shapes import MAX_RANK, shapes_agree
from tflm_lint.runtime.structs import POINTER
from tflm_lint.runtime.tensors import ELEMENT_SIZES
from tflm_lint.vocabulary import ARENA_ALIGNMENT

# The option "T" names a type by its number in the schema.
_TYPE_NUMBERS = {"FLOAT32": 0, "INT16": 7, "INT32": 2}
_VARIANT_SUFFIXES = {"FLOAT32": "FLOAT", "INT16": "INT16", "INT32": "INT32"}
_VECTORS = Rank("i* o0", 1, 1)
_FRAMES = Rank("i0", 1, MAX_RANK)


def _signal(
    name: str,
    registration: str,
    *accepts: Check,
    data: int | None = None,
    init: Callable[[Node], None] | None = None,
    prepare: Callable[[Node], None] | None = None,
) -> Kernel:
    return Kernel(
        f"Signal{name}",
        added_as=name,
        data=data,
        init=init,
        opens="i* o*",
        accepts=accepts,
        prepare=prepare,
        is_custom=True,
        registered_as=registration,
    )


def _for_types(kernel: Kernel, *types: str) -> Kernel:
    """The general registration picks its type by an option. Each type has one of its own, too."""

    def accepting(*accepted: str) -> Kernel:
        return replace(kernel, accepts=(Types("i0 o0", *accepted), *kernel.accepts))

    general = accepting(*types)
    typed = RequireTypes(
        "needs its option T to name the type of its input",
        lambda node: node.option("T") == _TYPE_NUMBERS.get(node["i0"].type),
    )
    variants = tuple(
        replace(accepting(name), registered_as=f"{kernel.registration}_{_VARIANT_SUFFIXES[name]}")
        for name in types
    )
    return replace(general, accepts=(*general.accepts, typed), variants=variants)


def _gains_axes(count: int) -> Require:
    return shapes_agree(lambda node: len(node["o0"].shape) == len(node["i0"].shape) + count)


def _ring_size(samples: int) -> int:
    """A ring buffer stores each 16-bit sample twice, so that any window of it is contiguous."""
    return 24 + 2 * 2 * samples


def _state_per_stream(node: Node, size: int, *, tables: int, frame_axes: int = 1) -> None:
    """The leading axes are independent streams, each with its own state in tables of pointers."""
    streams = math.prod(node["i0"].shape[:-frame_axes])
    node.persistent_written(
        *[POINTER * streams] * tables, streams * align_up(size, ARENA_ALIGNMENT)
    )


def _prepare_delay(node: Node) -> None:
    samples = node.dim("i0", -1) + node.option("delay_length")
    _state_per_stream(node, _ring_size(samples), tables=2)


def _prepare_framer(node: Node) -> None:
    samples = align_up(node.option("frame_size"), node.divisor("frame_step"))
    _state_per_stream(node, _ring_size(samples), tables=2)


def _prepare_overlap_add(node: Node) -> None:
    _state_per_stream(node, node.dim("i0", -1) * _sample_size(node), tables=1, frame_axes=2)


def _init_stacker(node: Node) -> None:
    frames = node.option("stacker_left_context") + 1 + node.option("stacker_right_context")
    node.persistent(_ring_size(frames * node.option("num_channels")))


def _sample_size(node: Node) -> int:
    return ELEMENT_SIZES.get(node["i0"].type, 0)


def _init_fft(node: Node) -> None:
    """KISS FFT's plan for a real transform: its factors, two sets of twiddles and a buffer."""
    half = node.option("fft_length") // 2
    node.persistent(276 + 2 * _sample_size(node) * (2 * half + half // 2))


_FFT = (
    Arity(1),
    _FRAMES,
    _gains_axes(0),
    Require(
        "needs an even FFT length", lambda node: node.option("fft_length") % 2 == 0, stage="invoke"
    ),
)


def _appends_one_slot(node: Node) -> bool:
    batches, _, *frame = node.shape("o0", 4)
    return node["i0"].shape == (batches, 1, *frame)


KERNELS = (
    _signal(
        "Window",
        "WINDOW",
        Arity(2),
        Types("i0 i1 o0", "INT16"),
        _FRAMES,
        Rank("i1", 1, 1),
        _gains_axes(0),
        data=8,
    ),
    _signal(
        "FftAutoScale",
        "FFT_AUTO_SCALE",
        Arity(1, 2),
        Types("i0 o0 o1", "INT16 INT16 INT32"),
        _VECTORS,
        Rank("o1", 0, 0),
    ),
    _for_types(
        _signal(
            "Rfft",
            "RFFT",
            *_FFT,
            data=32,
            init=_init_fft,
            prepare=lambda node: node.scratch(node.option("fft_length") * _sample_size(node)),
        ),
        *_TYPE_NUMBERS,
    ),
    _for_types(_signal("Irfft", "IRFFT", *_FFT, data=24, init=_init_fft), *_TYPE_NUMBERS),
    _signal("Energy", "ENERGY", Arity(1), Types("i0 o0", "INT16 UINT32"), _VECTORS, data=8),
    _signal(
        "FilterBank",
        "FILTER_BANK",
        Arity(6),
        Types("i0 o0", "UINT32 UINT64"),
        Types("i1 i2 i3 i4 i5", "INT16"),
        _VECTORS,
        data=36,
        init=lambda node: node.persistent(8 * (node.option("num_channels") + 1)),
    ),
    _signal(
        "FilterBankSquareRoot",
        "FILTER_BANK_SQUARE_ROOT",
        Arity(2),
        Types("i0 i1 o0", "UINT64 INT32 UINT32"),
        Rank("i0 o0", 1, 1),
        Rank("i1", 0, 0),
    ),
    _signal(
        "FilterBankSpectralSubtraction",
        "FILTER_BANK_SPECTRAL_SUBTRACTION",
        Arity(1, 2),
        Types("i0 o*", "UINT32"),
        Rank("i0 o*", 1, 1),
        data=44,
        init=lambda node: node.persistent(4 * node.option("num_channels")),
    ),
    _signal(
        "PCAN",
        "PCAN",
        Arity(3),
        Types("i0 i1 i2 o0", "UINT32 UINT32 INT16 UINT32"),
        _VECTORS,
        data=4,
    ),
    _signal(
        "FilterBankLog",
        "FILTER_BANK_LOG",
        Arity(1),
        Types("i0 o0", "UINT32 INT16"),
        _VECTORS,
        data=8,
    ),
    _signal(
        "Delay",
        "DELAY",
        Arity(1),
        Types("i0 o0", "INT16"),
        _FRAMES,
        data=20,
        prepare=_prepare_delay,
    ),
    _signal(
        "Framer",
        "FRAMER",
        Arity(1, 2),
        Types("i0 o0 o1", "INT16 INT16 BOOL"),
        _FRAMES,
        Rank("o1", 0, 0),
        _gains_axes(1),
        Require(
            "needs a whole number of frame steps as its input",
            lambda node: node.dim("i0", -1) % node.divisor("frame_step") == 0,
        ),
        data=28,
        prepare=_prepare_framer,
    ),
    _signal(
        "Stacker",
        "STACKER",
        Arity(1, 2),
        Types("i0 o0 o1", "INT16 INT16 BOOL"),
        _VECTORS,
        Rank("o1", 0, 0),
        data=36,
        init=_init_stacker,
    ),
    _for_types(
        _signal(
            "OverlapAdd",
            "OVERLAP_ADD",
            Arity(1),
            Rank("i0", 2, MAX_RANK),
            _gains_axes(-1),
            data=24,
            prepare=_prepare_overlap_add,
        ),
        "FLOAT32",
        "INT16",
    ),
    Kernel(
        "CIRCULAR_BUFFER",
        data=8,
        opens="i0 o0",
        accepts=(
            Types("i0 o0", "INT8"),
            Require("needs an input that is one time slot of its output", _appends_one_slot),
        ),
        is_custom=True,
    ),
)
