"""Replay's one entry point. Importing this does not need the emulator."""

from collections.abc import Sequence

from tflm_lint.arch.emulator import EmulationError
from tflm_lint.arch.registry import arch_of
from tflm_lint.code.program import why_undecodable
from tflm_lint.linked.tflm import LinkedTflm
from tflm_lint.model.graph import Model
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.results import Replay


def replay(tflm: LinkedTflm, embedded: Sequence[ModelSource], supplied: Sequence[Model]) -> Replay:
    """Run the firmware's set-up code, or say why that cannot be done."""
    if tflm.program is None:
        return Replay(skipped=why_undecodable(tflm.firmware))
    if obstacle := _obstacle(tflm):
        return Replay(skipped=obstacle)

    from tflm_lint.replay.session import Session

    try:
        interpreters = Session(tflm.program, tflm, embedded, supplied).interpreters()
    except EmulationError as error:
        return Replay(skipped=f"emulation stopped: {error}")
    if not interpreters:
        return Replay(skipped="the firmware's set-up code does not run in the emulator")
    return Replay(interpreters)


def _obstacle(tflm: LinkedTflm) -> str | None:
    arch = arch_of(tflm.firmware)
    if reason := arch.why_not_emulated(tflm.firmware.architecture):
        return reason
    if tflm.has_lto:
        return "link-time optimization (LTO) has merged TFLM into the application"
    if not (tflm.constructors and tflm.allocate_tensors):
        return "the image has no symbols for MicroInterpreter's constructor and AllocateTensors()"
    if not arch.has_emulator():
        return "the emulator is not installed: add the extra, as in `tflm-lint[replay]`"
    return None
