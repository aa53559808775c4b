"""Makes an interpreter again as the firmware did, with another model or arena, and allocates."""

from tflm_lint.core.sizes import KIB
from tflm_lint.linked.api import Role
from tflm_lint.model.graph import Model
from tflm_lint.replay.device import Device
from tflm_lint.replay.machine import SLICE
from tflm_lint.replay.recording import Outcome, Recording

ALLOCATION_BUDGET = 1000 * SLICE
# Interpreters of 2020 read the whole model in their constructor.
_CONSTRUCTION_BUDGET = 100 * SLICE


def allocate_tensors(device: Device, interpreter: int, budget: int = ALLOCATION_BUDGET) -> Outcome:
    device.log.lines.clear()
    before = device.machine.spent
    status = device.machine.call(device.tflm.allocate_tensors[0].address, [interpreter], budget)
    # A runaway loop costs as much when it ends in a crash as when it does not end.
    ran_away = status is None and device.machine.spent - before >= ALLOCATION_BUDGET // 4
    device.has_hung |= ran_away and budget == ALLOCATION_BUDGET
    return Outcome(status, tuple(device.log.lines), device.memory.touched_unknown)


def run_trial(
    device: Device, recording: Recording, model: Model, arena: dict[Role, int], budget: int
) -> Outcome:
    """`arena` holds the arguments that are to differ from the firmware's."""
    device.machine.restore(recording.before)
    # The interpreter goes first, and is far smaller than this.
    interpreter = device.memory.areas.model.start
    copy = interpreter + 64 * KIB
    device.memory.write(copy, model.data)
    changes: dict[Role, int] = {"this": interpreter, "model": copy + device.memory.word(copy)}
    changes |= arena
    for call in (*recording.factories, recording.constructor, *recording.settings):
        arguments = call.arguments_with(
            {"this": interpreter} if call in recording.settings else changes
        )
        result = device.machine.call(call.function.address, arguments, _CONSTRUCTION_BUDGET)
        if result is None or (call.function.makes and not result):
            return Outcome(None, (), device.memory.touched_unknown)
        if call.function.makes:
            changes[call.function.makes] = result
    return allocate_tensors(device, interpreter, budget)
