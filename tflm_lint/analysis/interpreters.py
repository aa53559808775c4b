"""The interpreters that the firmware constructs: replayed, or read at their call sites."""

from collections.abc import Sequence

from tflm_lint.analysis.deployment import Interpreter
from tflm_lint.linked.call_sites import constructions
from tflm_lint.linked.tflm import LinkedTflm
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.run import replay


def find_interpreters(
    tflm: LinkedTflm, models: Sequence[ModelSource], use_replay: bool
) -> tuple[list[Interpreter], str | None]:
    """The interpreters, and why replay gave none, if it did not."""
    embedded = [source for source in models if source.address is not None]
    skipped: str | None = "--no-replay was given"
    if use_replay:
        substitutes = [source for source in models if source.address is None]
        found, skipped = _replayed(tflm, embedded, substitutes)
        idle = [source for source in embedded if not any(i.runs(source) for i in found)]
        if found and any(source.model for source in idle):
            # The application picks these at run time, so try them in each interpreter.
            found, skipped = _replayed(tflm, embedded, substitutes + idle)
        if found:
            return found, None
    return [Interpreter(found) for found in constructions(tflm, embedded)], skipped


def _replayed(
    tflm: LinkedTflm, embedded: Sequence[ModelSource], substitutes: Sequence[ModelSource]
) -> tuple[list[Interpreter], str | None]:
    readable = {source.sha256: source.model for source in substitutes if source.model}
    result = replay(tflm, embedded, list(readable.values()))
    return [
        Interpreter(i.construction, i.embedded, dict(zip(readable, i.supplied, strict=False)))
        for i in result.interpreters
    ], result.skipped
