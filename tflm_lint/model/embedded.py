"""Models inside other bytes, such as a section of firmware."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tflm_lint.core.sizes import align_up
from tflm_lint.model.graph import Model, ModelError
from tflm_lint.model.reader import MARKER, MARKER_OFFSET, read_graph, starts_like_model

# A builder writes the root table last, and from the end backwards, so it is always near the start.
_ROOT_OFFSETS = range(8, 4096, 4)
_MAX_BROKEN_MODELS = 16


class Embedded(NamedTuple):
    """A model, sound or broken, that was found inside other bytes."""

    offset: int
    size: int | None  # None for a broken model whose size nothing declares
    model: Model | None
    problem: str | None = None  # why there is no model


def models_in(
    blob: bytes, declared_size: Callable[[int], int | None] = lambda offset: None
) -> Iterator[Embedded]:
    """Every model in `blob`, whole or broken, and no stray marker: the runtime holds that text too.

    `declared_size` gives the size of the object that starts at an offset, where a symbol says so.
    """
    position = MARKER_OFFSET
    broken = 0
    while broken < _MAX_BROKEN_MODELS and (marker := blob.find(MARKER, position)) >= 0:
        offset = marker - MARKER_OFFSET
        position = marker + len(MARKER)
        found = _model_at(memoryview(blob), offset, declared_size(offset))
        if found is None:
            continue
        yield found
        if found.model:
            position = offset + found.model.extent + MARKER_OFFSET
        else:
            broken += 1


def _model_at(blob: memoryview, offset: int, declared: int | None) -> Embedded | None:
    data = blob[offset : offset + declared] if declared else blob[offset:]
    has_root_offset = int.from_bytes(data[:MARKER_OFFSET], "little") in _ROOT_OFFSETS
    if not (starts_like_model(data) or (declared and has_root_offset)):
        return None
    try:
        model = read_graph(data)
    except ModelError as error:
        return Embedded(offset, declared, None, str(error))
    data = data if declared else data[: align_up(model.extent, 4)]
    return Embedded(offset, len(data), replace(model, data=bytes(data)))
