"""How much stack inference takes, found by painting the emulator's stack and running it."""

from contextlib import suppress

from tflm_lint.arch.emulator import EmulationError
from tflm_lint.arch.instructions import WORD
from tflm_lint.core.sizes import KIB
from tflm_lint.replay.machine import SLICE, Machine
from tflm_lint.replay.results import StackUse

_PAINT = b"\xa5"
_PAINTED = 128 * KIB
# A run that is cut short still shows a depth that the firmware reaches.
_BUDGET = 600 * SLICE
_FEWEST_SAMPLES = 8  # a slice takes about as long as a scheduler's tick


def depth_of_call(machine: Machine, function: int, argument: int) -> StackUse:
    """The bytes below its caller's stack pointer that a call writes to."""
    registers = machine.emulator.save_registers()
    machine.enter(function, [argument])
    depth = depth_of_run(machine, machine.emulator.sp)
    machine.emulator.restore_registers(registers)
    return depth


def depth_of_run(machine: Machine, top: int) -> StackUse:
    """Run on from where the machine stands, and give how far below `top` it wrote."""
    bottom = machine.emulator.sp - _PAINTED
    machine.memory.write(bottom, _PAINT * _PAINTED)
    deadline = machine.spent + _BUDGET // machine.arch.instruction_cost
    samples = []
    with suppress(EmulationError):  # as at an instruction that the emulator lacks
        while machine.spent < deadline and not machine.step():
            samples.append(top - machine.emulator.sp)
    untouched = _PAINTED - len(machine.memory.read(bottom, _PAINTED).lstrip(_PAINT))
    usual = sorted(samples)[-len(samples) // 4] if len(samples) >= _FEWEST_SAMPLES else 0
    return StackUse(top - bottom - untouched // WORD * WORD, usual)
