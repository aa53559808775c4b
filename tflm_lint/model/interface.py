"""A model's inputs and outputs, and how those of two models differ."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tflm_lint.model.graph import Model, Tensor
from tflm_lint.report import TensorSummary

_TOLERATED_MOVE = 0.1  # of an input's real range
_LIMITS = {"int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767)}


class Interface(NamedTuple):
    """What the application writes and reads."""

    inputs: tuple[TensorSummary, ...]
    outputs: tuple[TensorSummary, ...]


class Difference(NamedTuple):
    """One way in which an interface changed."""

    text: str
    aspect: str  # "number", "type", "shape" or "range"
    role: str  # "input" or "output"
    tensor: TensorSummary | None = None  # as it was


def interface_of(model: Model) -> Interface:
    main = model.subgraphs[0]
    inputs, outputs = (
        tuple(_summary(main.tensors[index]) for index in indices if index >= 0)
        for indices in (main.inputs, main.outputs)
    )
    return Interface(inputs, outputs)


def _summary(tensor: Tensor) -> TensorSummary:
    scales = tensor.quantization.scales if tensor.quantization else ()
    points = tensor.quantization.zero_points if tensor.quantization else ()
    is_scaled = len(scales) == 1 and math.isfinite(scales[0])
    return TensorSummary(
        name=tensor.name,
        type=tensor.type.lower(),
        shape=tensor.shape,
        scale=scales[0] if is_scaled else None,
        zero_point=next(iter(points), 0) if is_scaled else None,
    )


def differences(old: Interface, new: Interface) -> list[Difference]:
    """Names do not count, as TFLM goes by position."""
    return [
        *_differences("input", old.inputs, new.inputs),
        *_differences("output", old.outputs, new.outputs),
    ]


def _differences(
    role: str, old: Sequence[TensorSummary], new: Sequence[TensorSummary]
) -> Iterator[Difference]:
    if len(old) != len(new):
        yield Difference(f"the number of {role}s is {len(new)}, and was {len(old)}", "number", role)
        return
    for index, (was, now) in enumerate(zip(old, new, strict=True)):
        name = f"{role} {index}" if len(old) > 1 else f"the {role}"
        if was.type != now.type:
            yield Difference(f"{name} is {now.type}, and was {was.type}", "type", role, was)
        if was.shape != now.shape:
            text = f"{name} has the shape {list(now.shape)}, and had {list(was.shape)}"
            yield Difference(text, "shape", role, was)
        before, after = _real_range(was), _real_range(now)
        if role == "input" and was.type == now.type and before and after:
            moved = max(abs(after[0] - before[0]), abs(after[1] - before[1]))
            if moved > _TOLERATED_MOVE * abs(before[1] - before[0]):
                text = f"{name} stands for {_span(after)}, and stood for {_span(before)}"
                yield Difference(text, "range", role, was)


def _real_range(tensor: TensorSummary) -> tuple[float, float] | None:
    if not tensor.scale or tensor.type not in _LIMITS:
        return None
    low, high = ((q - (tensor.zero_point or 0)) * tensor.scale for q in _LIMITS[tensor.type])
    return low, high


def _span(bounds: tuple[float, float]) -> str:
    return f"{bounds[0]:.3g} to {bounds[1]:.3g}"
