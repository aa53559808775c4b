"""32-bit RISC-V."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tflm_lint.arch.attributes import read_tags
from tflm_lint.arch.interface import Arch
from tflm_lint.image.firmware import Architecture, Firmware
from tflm_lint.vocabulary import Fpu

_TAG_ARCH = 5
# RV32GC, with the names that newer compilers have for parts of it.
_EMULATED = re.compile(r"[imafdcg]+|zi(csr|fencei|cntr|hpm)|zmmul|zaamo|zalrsc|zc[afd]")
# Whole instructions up to an atomic one. The low two bits tell a long instruction from a short.
_LONG = b"".join(b"\\x%02x" % byte for byte in range(3, 256, 4))
_ATOMIC = rb"[\x2f\xaf][\x20-\x2f\xa0-\xaf]"
_ATOMIC_CODE = re.compile(
    rb"(?s)(?:(?!%b)(?:[%b]...|[^%b].))*+%b" % (_ATOMIC, _LONG, _LONG, _ATOMIC)
)


class RiscV(Arch):
    """A core is named by its ISA string, such as `rv32imc`."""

    machine, core_names = "riscv", "rv32|rv64|risc-?v"
    code_alignment = 2
    short_enums, has_attributes = False, True
    emulator_package = "unicorn"

    def with_attributes(self, built: Architecture, section: bytes) -> Architecture:
        tags = read_tags(section, built.little_endian, "riscv", lambda tag: "nt"[tag % 2])
        isa = str(tags.get(_TAG_ARCH, "")).lower()
        if not re.match(r"rv\d+", isa):
            return built
        letters = _extensions(isa)
        fpu: Fpu = "double" if "d" in letters else "single" if "f" in letters else "none"
        return replace(built, variant=isa, fpu=fpu)

    def unsupported(self, core: str, firmware: Firmware) -> Iterator[str]:
        has = _extensions(core)
        missing = _extensions(firmware.architecture.variant or "") - has - set("efd")
        # One library that was built with A gives the whole image the attribute, used or not.
        if "a" in missing and not _uses_atomics(firmware):
            missing.remove("a")
        if has and missing:
            yield f"the RISC-V extension {', '.join(sorted(missing)).upper()}"

    def build_advice(self, core: str, fpu: str | None) -> str:
        return f"with `-march={core}`" if _extensions(core) else f"for {core}"

    def second_argument_loads(self, value: int) -> tuple[bytes, ...]:
        return ((value << 20 | 0x593).to_bytes(4, "little"),)  # li a1

    def built_addresses(self, firmware: Firmware) -> Iterator[int]:
        from tflm_lint.arch.riscv.addresses import built_addresses

        return built_addresses(firmware)

    def can_decode(self, built: Architecture) -> bool:
        return True

    def why_not_emulated(self, built: Architecture) -> str | None:
        parts = re.sub(r"^rv32|\d+p\d+", "", built.variant or "rv32i").split("_")
        extra = ", ".join(part for part in parts if not _EMULATED.fullmatch(part))
        return f"the emulator does not have the RISC-V extensions {extra}" if extra else None


def _uses_atomics(firmware: Firmware) -> bool:
    """Only functions are searched where symbols show them, as constants can look like code."""
    functions = [(s.address, s.size) for s in firmware.symbols if s.kind == "function" and s.size]
    sections = [(s.address, s.size) for s in firmware.sections if s.executable]
    return any(_ATOMIC_CODE.match(firmware.read(*part) or b"") for part in functions or sections)


def _extensions(isa: str) -> set[str]:
    """The one-letter extensions in `rv32imc`, or in `rv32i2p1_m2p0_c2p0_zicsr2p0`."""
    match = re.match(r"rv(?:32|64)([a-rt-wy\d_-]+)", isa.lower())
    return set(re.sub(r"\d+(p\d+)?|[_-]", "", match[1]).replace("g", "imafd") if match else "")


ARCH = RiscV()
