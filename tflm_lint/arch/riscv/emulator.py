"""Runs RV32GC code."""

import unicorn
from unicorn import riscv_const

from tflm_lint.arch.unicorn import Register, UnicornEmulator
from tflm_lint.image.firmware import Firmware


class Emulator(UnicornEmulator):
    """A core as start-up code leaves it: the FPU is on, and the global pointer is set."""

    argument_registers = range(riscv_const.UC_RISCV_REG_A0, riscv_const.UC_RISCV_REG_A7 + 1)
    return_instruction = bytes.fromhex("67800000")  # ret
    pc = Register(riscv_const.UC_RISCV_REG_PC)
    sp = Register(riscv_const.UC_RISCV_REG_SP)
    return_address = Register(riscv_const.UC_RISCV_REG_RA)
    result = Register(riscv_const.UC_RISCV_REG_A0)

    def __init__(self, firmware: Firmware) -> None:
        model = riscv_const.UC_CPU_RISCV32_ANY
        super().__init__(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32, model)
        self.engine.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, 0x6000)
        if firmware.architecture.has_float_abi:
            first, last = riscv_const.UC_RISCV_REG_FA0, riscv_const.UC_RISCV_REG_FA7
            self.float_argument_registers = range(first, last + 1)
        if pointer := firmware.symbol("__global_pointer$"):
            self.engine.reg_write(riscv_const.UC_RISCV_REG_GP, pointer.address)
