"""The core that an image was built for, from its Arm or RISC-V build attributes."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from tflm_lint.core.cursor import Cursor, MalformedError
from tflm_lint.image.firmware import Architecture
from tflm_lint.vocabulary import Fpu

Tags = dict[int, int | str]

_TAG_FILE = 1

# Tags and values of the "Addenda to the ABI for the Arm Architecture".
_CPU_ARCH, _CPU_ARCH_PROFILE, _FP_ARCH, _ENUM_SIZE, _HARD_FP_USE = 6, 7, 10, 26, 27
_COMPATIBILITY, _DSP_EXTENSION, _MVE_ARCH = 32, 46, 48
_ARM_NAME_TAGS = (4, 5)
_ARM_V7 = 10
_ARM_VARIANTS = {
    11: "v6-m",
    12: "v6-m",
    13: "v7e-m",
    16: "v8-m.base",
    17: "v8-m.main",
    21: "v8.1-m.main",
}
_SINGLE_PRECISION_ONLY = 1
_SHORT_ENUMS = {1: True, 2: False}  # 0 and 3 say nothing of the enums inside a library

_RISCV_ARCH = 5


def with_attributes(architecture: Architecture, section: bytes) -> Architecture:
    """Add what an attributes section says. One that is corrupt says nothing."""
    cursor = Cursor(section, architecture.little_endian)
    with suppress(MalformedError):
        if architecture.machine == "arm":
            return _arm(architecture, _tags(cursor, "aeabi", _is_arm_text))
        if architecture.machine == "riscv":
            return _riscv(architecture, _tags(cursor, "riscv", _is_odd))
    return architecture


def _arm(architecture: Architecture, tags: Tags) -> Architecture:
    short_enums = _SHORT_ENUMS.get(int(tags.get(_ENUM_SIZE, 0)))
    if _CPU_ARCH not in tags:
        return replace(architecture, short_enums=short_enums)
    is_v7m = tags[_CPU_ARCH] == _ARM_V7 and tags.get(_CPU_ARCH_PROFILE) == ord("M")
    variant = "v7-m" if is_v7m else _ARM_VARIANTS.get(int(tags[_CPU_ARCH]))
    fpu: Fpu = "single" if tags.get(_HARD_FP_USE) == _SINGLE_PRECISION_ONLY else "double"
    mve = bool(tags.get(_MVE_ARCH))
    return replace(
        architecture,
        variant=variant,
        fpu=fpu if tags.get(_FP_ARCH) else "none",
        dsp=(variant == "v7e-m" or bool(tags.get(_DSP_EXTENSION)) or mve) if variant else None,
        mve=mve,
        short_enums=short_enums,
    )


def _riscv(architecture: Architecture, tags: Tags) -> Architecture:
    isa = str(tags.get(_RISCV_ARCH, "")).lower()
    if not re.match(r"rv\d+", isa):
        return architecture
    # One-letter extensions come first; longer ones start with z, s or x.
    letters = re.split(r"[zsx]", isa[2:], maxsplit=1)[0]
    fpu: Fpu = "double" if {"d", "g"} & set(letters) else "single" if "f" in letters else "none"
    return replace(architecture, variant=isa, fpu=fpu)


def _is_odd(tag: int) -> bool:
    return tag % 2 == 1


def _is_arm_text(tag: int) -> bool:
    return tag in _ARM_NAME_TAGS or tag == _COMPATIBILITY or (tag > _COMPATIBILITY and _is_odd(tag))


def _tags(section: Cursor, vendor: str, is_text: Callable[[int], bool]) -> Tags:
    """The vendor's attributes that apply to the whole file.

    pyelftools refuses a tag that it does not know, though the tag's number gives its form.
    """
    section.skip(1)  # the format's version
    while True:
        end = section.position + section.integer(4)
        if section.text() == vendor and section.integer(1) == _TAG_FILE:
            break
        section.position = max(end, section.position)
    end = section.position - 1 + section.integer(4)
    tags: Tags = {}
    while section.position < end:
        tag = section.uleb128()
        if tag == _COMPATIBILITY and is_text(tag):  # a number, and then text
            section.uleb128()
        tags[tag] = section.text() if is_text(tag) else section.uleb128()
    return tags
