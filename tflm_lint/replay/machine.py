"""A core that runs the image's functions, and counts what that costs."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import unicorn
from unicorn import arm_const, riscv_const

from tflm_lint.arch.instructions import WORD, WORD_MASK
from tflm_lint.core.sizes import MIB
from tflm_lint.image.firmware import Architecture, Firmware
from tflm_lint.replay.memory import EmulationError, Memory, MemoryLimitError

# Costs are counted in instructions, not in seconds, so that every run ends at the same point.
SLICE = 100_000
_CALLBACK_COST = 500
_TOTAL_FUEL = 600_000_000
_TRANSLATION_CACHE = 32 * MIB
_IT_STATE = 0x0600_FC00

Stop = Literal["returned", "paused", "crashed"]


class _Core(NamedTuple):
    architecture: int
    mode: int
    model: int
    arguments: tuple[int, ...]  # the first two also hold results
    stack_pointer: int
    link: int
    program_counter: int
    code_bit: int


def _core_for(architecture: Architecture) -> _Core:
    """The most capable core of the family, which runs the code of all the lesser ones."""
    if architecture.machine == "riscv":
        return _Core(
            unicorn.UC_ARCH_RISCV,
            unicorn.UC_MODE_RISCV32,
            riscv_const.UC_CPU_RISCV32_ANY,
            tuple(range(riscv_const.UC_RISCV_REG_A0, riscv_const.UC_RISCV_REG_A7 + 1)),
            riscv_const.UC_RISCV_REG_SP,
            riscv_const.UC_RISCV_REG_RA,
            riscv_const.UC_RISCV_REG_PC,
            code_bit=0,
        )
    is_v8 = (architecture.variant or "").startswith("v8")
    return _Core(
        unicorn.UC_ARCH_ARM,
        unicorn.UC_MODE_THUMB,
        arm_const.UC_CPU_ARM_CORTEX_M33 if is_v8 else arm_const.UC_CPU_ARM_CORTEX_M7,
        tuple(range(arm_const.UC_ARM_REG_R0, arm_const.UC_ARM_REG_R3 + 1)),
        arm_const.UC_ARM_REG_SP,
        arm_const.UC_ARM_REG_LR,
        arm_const.UC_ARM_REG_PC,
        code_bit=1,
    )


class Snapshot(NamedTuple):
    registers: object
    memory: dict[int, bytes]


class Machine:
    """It has no system calls, devices or semihosting, so the firmware cannot reach the host."""

    def __init__(self, firmware: Firmware, unknown_byte: int = 0) -> None:
        self._core = _core_for(firmware.architecture)
        self.engine = unicorn.Uc(self._core.architecture, self._core.mode, self._core.model)
        self.engine.ctl_set_tcg_buffer_size(_TRANSLATION_CACHE)
        self.memory = Memory(self.engine, firmware, unknown_byte)
        self.unknown_byte = unknown_byte
        self.code_bit = self._core.code_bit
        self.spent = 0
        self._exit = self.memory.areas.code.start
        self._stop: Stop | None = None
        self.engine.reg_write(self._core.stack_pointer, self.memory.areas.stack.stop - 4096)
        self.engine.hook_add(unicorn.UC_HOOK_MEM_UNMAPPED, self._on_first_touch)
        if firmware.architecture.machine == "riscv":
            self._start_riscv(firmware)

    def _start_riscv(self, firmware: Firmware) -> None:
        self.engine.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, 0x6000)  # turns the FPU on
        if pointer := firmware.symbol("__global_pointer$"):
            self.engine.reg_write(riscv_const.UC_RISCV_REG_GP, pointer.address)

    def _on_first_touch(self, _: object, access: int, address: int, size: int, *__: object) -> bool:
        self.memory.require(address, size)
        # Unicorn has put the state of an IT block into the status register, as for an exception.
        # The block then runs on and never takes it out, so later code would become conditional.
        if self.code_bit and access != unicorn.UC_MEM_FETCH_UNMAPPED:
            status = self.engine.reg_read(arm_const.UC_ARM_REG_EPSR)
            self.engine.reg_write(arm_const.UC_ARM_REG_EPSR, status & ~_IT_STATE)
        return True

    @property
    def pc(self) -> int:
        return int(self.engine.reg_read(self._core.program_counter))

    @property
    def sp(self) -> int:
        return int(self.engine.reg_read(self._core.stack_pointer))

    @property
    def return_address(self) -> int:
        return int(self.engine.reg_read(self._core.link)) & ~1

    def argument(self, position: int) -> int:
        registers = self._core.arguments
        if position < len(registers):
            return int(self.engine.reg_read(registers[position]))
        return self.memory.word(self.sp + WORD * (position - len(registers)))

    def arguments(self, count: int) -> list[int]:
        return [self.argument(position) for position in range(count)]

    def set_argument(self, position: int, value: int) -> None:
        """Also sets a result, which the first registers hold."""
        self.engine.reg_write(self._core.arguments[position], value & WORD_MASK)

    def jump(self, address: int) -> None:
        self.engine.reg_write(self._core.program_counter, address | self.code_bit)

    def leave(self, result: int) -> None:
        """Return from the function that is being entered."""
        self.set_argument(0, result)
        self.jump(self.return_address)

    def stop(self, why: Stop) -> None:
        self._stop = why
        self.engine.emu_stop()

    def charge_callback(self) -> None:
        self.spent += _CALLBACK_COST

    def watch(self, address: int, callback: Callable[[], object]) -> None:
        """Call back whenever the function at `address` is entered."""

        def on_block(*_: object) -> None:
            self.charge_callback()
            callback()

        # Unlike hooks on instructions, those on blocks cost nothing elsewhere.
        self.engine.hook_add(unicorn.UC_HOOK_BLOCK, on_block, None, address, address)

    def replace(self, address: int, stand_in: Callable[[], int | None]) -> None:
        self.watch(address, lambda: self.leave(stand_in() or 0))

    def trace(self, extent: range, callback: Callable[[int, int], None]) -> int:
        """Call back with the address and size of each instruction, until `untrace`."""

        def on_instruction(_: object, address: int, size: int, __: object) -> None:
            self.charge_callback()
            callback(address, size)

        hook = unicorn.UC_HOOK_CODE
        return int(self.engine.hook_add(hook, on_instruction, None, extent.start, extent.stop - 1))

    def untrace(self, handle: int) -> None:
        self.engine.hook_del(handle)

    def save_registers(self) -> object:
        return self.engine.context_save()

    def restore_registers(self, registers: object) -> None:
        self.engine.context_restore(registers)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.save_registers(), self.memory.save())

    def restore(self, snapshot: Snapshot) -> None:
        self.restore_registers(snapshot.registers)
        self.memory.restore(snapshot.memory)

    def enter(self, function: int, arguments: Sequence[int]) -> None:
        """Get ready to run a function, on the stack below whatever is running."""
        registers = self._core.arguments
        stack_pointer = (self.sp - WORD * len(arguments)) & ~15
        for position, value in enumerate(arguments[: len(registers)]):
            self.set_argument(position, value)
        for position, value in enumerate(arguments[len(registers) :]):
            self.memory.write_word(stack_pointer + WORD * position, value)
        self.engine.reg_write(self._core.stack_pointer, stack_pointer)
        self.engine.reg_write(self._core.link, self._exit | self.code_bit)
        self.jump(function)

    def step(self) -> Stop | None:
        """Run one slice. None means that there is more to run."""
        if self.spent > _TOTAL_FUEL:
            raise EmulationError("the emulator's budget of instructions ran out")
        self._stop = None
        try:
            self.engine.emu_start(self.pc | self.code_bit, self._exit, count=SLICE)
            if self.pc == self._exit:
                self._stop = "returned"
        except (unicorn.UcError, MemoryLimitError):
            self._stop = "crashed"
        self.spent += SLICE if self._stop is None else _CALLBACK_COST * 10
        return self._stop

    def call(self, function: int, arguments: Sequence[int], budget: int = SLICE) -> int | None:
        """What a function returns, or None if it crashes or does not end within the budget."""
        registers = self.save_registers()
        self.enter(function, arguments)
        deadline, stop = self.spent + budget, None
        while stop is None and self.spent < deadline:
            stop = self.step()
        result = self.argument(0) if stop == "returned" else None
        self.restore_registers(registers)
        return result
