"""The core that a flash image was built for. Unlike an ELF image, it has no attributes to say."""

import re
from dataclasses import replace

from tflm_lint.image.firmware import Architecture, LinkMap
from tflm_lint.image.flash.contents import FlashImage
from tflm_lint.image.flash.vector_table import find_vector_table
from tflm_lint.vocabulary import Fpu


def _riscv(isa: str, abi: str = "ilp32") -> Architecture:
    letters = isa.removeprefix("rv32").partition("_")[0]
    fpu: Fpu = "double" if {"d", "g"} & set(letters) else "single" if "f" in letters else "none"
    return Architecture(
        "riscv", variant=isa, fpu=fpu, short_enums=False, has_float_abi=abi[-1] in "fd"
    )


_CHIPS = {
    "esp32": Architecture("xtensa", variant="lx6", fpu="single", short_enums=False),
    "esp32s2": Architecture("xtensa", variant="lx7", fpu="none", short_enums=False),
    "esp32s3": Architecture("xtensa", variant="lx7", fpu="single", short_enums=False),
    **dict.fromkeys(("esp32c2", "esp32c3"), _riscv("rv32imc")),
    **dict.fromkeys(("esp32c5", "esp32c6", "esp32c61", "esp32h2"), _riscv("rv32imac")),
    "esp32p4": _riscv("rv32imafc", "ilp32f"),
    "rp2350-riscv": _riscv("rv32imac_zba_zbb_zbs_zbkb"),
    **dict.fromkeys(
        ("rp2040", "samd21"), Architecture("arm", variant="v6-m", fpu="none", dsp=False, mve=False)
    ),
}
# The linker takes libgcc and the C library from a folder that is named for the compiler's options.
_ARM_LIBRARY = re.compile(
    r"thumb[/\\](?P<variant>v[678][\w.]*-m(?:\.base|\.main)?)(?P<options>[+\w.]*[/\\][\w-]*)"
)
_RISCV_LIBRARY = re.compile(r"[/\\](rv32\w+)[/\\](ilp32\w?)")
_START_OF_LOOP = re.compile(rb"[\x40-\x4e]\xf0\x01\xe0")  # `dls`, which only Armv8.1-M has


def architecture_of(image: FlashImage, link_map: LinkMap | None = None) -> Architecture:
    if image.chip in _CHIPS:
        return _CHIPS[image.chip]
    origins = "\n".join(sorted({p.origin for p in link_map.contributions})) if link_map else ""
    if library := _ARM_LIBRARY.search(origins):
        return _arm(library["variant"], library["options"], image)
    if library := _RISCV_LIBRARY.search(origins):
        return _riscv(*library.groups())
    machine = link_map.machine if link_map else None
    if machine is None and any(find_vector_table(s.content) for s in image.segments):
        machine = "arm"
    return Architecture(machine, short_enums=False if machine in ("riscv", "xtensa") else None)


def _arm(variant: str, options: str, image: FlashImage) -> Architecture:
    """`options` is `+fp/hard` or `/nofp`, and was `/fpv4-sp` or `/fpv5` before GCC 8."""
    is_double, has_fpu = re.search(r"\+dp|fpv5$", options), re.search(r"\+|fpv", options)
    fpu: Fpu = "double" if is_double else "single" if has_fpu else "none"
    core = Architecture("arm", variant=variant, fpu=fpu, dsp=variant == "v7e-m", mve=False)
    if not variant.endswith(".main"):
        return core
    # These libraries serve cores with and without DSP code, and often those with MVE as well.
    loops = (m for s in image.segments for m in _START_OF_LOOP.finditer(s.content))
    if "mve" in options or any(loop.start() % 2 == 0 for loop in loops):
        return replace(core, variant="v8.1-m.main", dsp=None, mve="mve" in options or None)
    return replace(core, dsp=None)
