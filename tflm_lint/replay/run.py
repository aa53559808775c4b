"""Replay's one entry point. Importing this does not need the emulator."""

import re
from collections.abc import Sequence
from importlib.util import find_spec

from tflm_lint.code.program import Program, why_undecodable
from tflm_lint.image.firmware import Firmware
from tflm_lint.linked.api import TflmApi
from tflm_lint.linked.symbol_index import SymbolIndex
from tflm_lint.model.graph import Model
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.results import Replay

# RV32GC, with the names that newer compilers have for parts of it.
_RISCV_EXTENSIONS = re.compile(r"[imafdcg]+|zi(csr|fencei|cntr|hpm)|zmmul|zaamo|zalrsc|zc[afd]")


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

    from unicorn import UcError

    from tflm_lint.replay.memory import EmulationError
    from tflm_lint.replay.session import Session

    try:
        interpreters = Session(program, api, embedded, supplied).interpreters()
    except (EmulationError, UcError) as error:
        return Replay(skipped=f"emulation stopped: {error}")
    if not interpreters:
        return Replay(skipped="the firmware's set-up code does not run in the emulator")
    return Replay(interpreters)


def _obstacle(firmware: Firmware, api: TflmApi) -> str | None:
    architecture = firmware.architecture
    # Unicorn runs some of its instructions wrongly, without a fault.
    if architecture.mve or architecture.variant == "v8.1-m.main":
        return "the emulator does not have Armv8.1-M"
    if architecture.machine == "riscv" and (extra := _unknown_extensions(architecture.variant)):
        return f"the emulator does not have the RISC-V extensions {', '.join(extra)}"
    if SymbolIndex(firmware).has_lto:
        return "link-time optimization (LTO) has merged TFLM into the application"
    if not (api.constructors and api.allocate_tensors):
        return "the image has no symbols for MicroInterpreter's constructor and AllocateTensors()"
    if find_spec("unicorn") is None:
        return "the emulator is not installed: add the extra, as in `tflm-lint[replay]`"
    return None


def _unknown_extensions(isa: str | None) -> list[str]:
    parts = re.sub(r"^rv32|\d+p\d+", "", (isa or "rv32i").lower()).split("_")
    return [part for part in parts if not _RISCV_EXTENSIONS.fullmatch(part)]
