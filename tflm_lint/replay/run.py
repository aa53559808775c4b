"""Replay's one entry point. Importing this does not need the emulator."""

from collections.abc import Sequence

from tflm_lint.arch.emulator import EmulationError
from tflm_lint.arch.registry import arch_of
from tflm_lint.code.program import Program, why_undecodable
from tflm_lint.image.firmware import Firmware
from tflm_lint.linked.api import TflmApi
from tflm_lint.linked.symbol_index import SymbolIndex
from tflm_lint.model.graph import Model
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.results import Replay


def replay(
    firmware: Firmware,
    program: Program | None,
    embedded: Sequence[ModelSource],
    supplied: Sequence[Model],
) -> Replay:
    """Run the firmware's set-up code, or say why that cannot be done."""
    if program is None:
        return Replay(skipped=why_undecodable(firmware))
    api = TflmApi(firmware)
    if obstacle := _obstacle(firmware, api):
        return Replay(skipped=obstacle)

    from tflm_lint.replay.session import Session

    try:
        interpreters = Session(program, api, embedded, supplied).interpreters()
    except EmulationError as error:
        return Replay(skipped=f"emulation stopped: {error}")
    if not interpreters:
        return Replay(skipped="the firmware's set-up code does not run in the emulator")
    return Replay(interpreters)


def _obstacle(firmware: Firmware, api: TflmApi) -> str | None:
    arch = arch_of(firmware)
    if reason := arch.why_not_emulated(firmware.architecture):
        return reason
    if SymbolIndex(firmware).has_lto:
        return "link-time optimization (LTO) has merged TFLM into the application"
    if not (api.constructors and api.allocate_tensors):
        return "the image has no symbols for MicroInterpreter's constructor and AllocateTensors()"
    if not arch.has_emulator():
        return "the emulator is not installed: add the extra, as in `tflm-lint[replay]`"
    return None
