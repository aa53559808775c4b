"""The addresses that RISC-V code builds in two halves, found without following any branch."""

from collections.abc import Iterator

from tflm_lint.arch.instructions import WORD_MASK, signed
from tflm_lint.image.firmware import Firmware

_LUI, _AUIPC, _ADDI = 0x37, 0x17, 0x13
_GLOBAL_POINTER = 3


def built_addresses(firmware: Firmware) -> Iterator[int]:
    """Each `addi` is joined with the last upper half that its register was given."""
    pointer = firmware.symbol("__global_pointer$")
    fixed = {_GLOBAL_POINTER: pointer.address} if pointer else {}
    upper: dict[int, int] = {}
    for section in firmware.sections:
        code = (section.executable and firmware.read(section.address, section.size)) or b""
        offset = 0
        while offset < len(code):
            if code[offset] & 3 != 3:
                offset += 2
                continue
            word = int.from_bytes(code[offset : offset + 4], "little")
            if word & 0x7F in (_LUI, _AUIPC):
                base = section.address + offset if word & 0x7F == _AUIPC else 0
                upper[word >> 7 & 31] = base + (word & 0xFFFF_F000) & WORD_MASK
                yield upper[word >> 7 & 31]
            elif word & 0x707F == _ADDI:
                source = word >> 15 & 31
                yield fixed.get(source, upper.get(source, 0)) + (signed(word) >> 20) & WORD_MASK
            offset += 4
