"""What each processor core can run."""

import re
from typing import NamedTuple

from tflm_lint.core.toml_table import pick

_V6 = ("v6-m",)
_V7 = (*_V6, "v7-m")
_V7E = (*_V7, "v7e-m")
_V8 = (*_V7E, "v8-m.base", "v8-m.main")
_V81 = (*_V8, "v8.1-m.main")


class Core(NamedTuple):
    machine: str  # as in the firmware's `Architecture`
    kernels: str = "reference"  # the best library that it can run
    variants: tuple[str, ...] = ()  # the Arm architectures whose code it runs, its own last
    extensions: frozenset[str] | None = None  # of RISC-V, where the name lists them

    @property
    def dsp(self) -> bool:
        return "v7e-m" in self.variants

    @property
    def mve(self) -> bool:
        return "v8.1-m.main" in self.variants


_CORTEX_M = {
    "cortex-m0": Core("arm", "cmsis-nn", _V6),
    "cortex-m0plus": Core("arm", "cmsis-nn", _V6),
    "cortex-m1": Core("arm", "cmsis-nn", _V6),
    "cortex-m3": Core("arm", "cmsis-nn", _V7),
    "cortex-m4": Core("arm", "cmsis-nn-dsp", _V7E),
    "cortex-m7": Core("arm", "cmsis-nn-dsp", _V7E),
    "cortex-m23": Core("arm", "cmsis-nn", (*_V6, "v8-m.base")),
    "cortex-m33": Core("arm", "cmsis-nn-dsp", _V8),
    "cortex-m35p": Core("arm", "cmsis-nn-dsp", _V8),
    "cortex-m52": Core("arm", "cmsis-nn-mve", _V81),
    "cortex-m55": Core("arm", "cmsis-nn-mve", _V81),
    "cortex-m85": Core("arm", "cmsis-nn-mve", _V81),
}
_OTHER_MACHINES = {"xtensa|lx[67]": "xtensa", "rv32|rv64|risc-?v": "riscv", "arc": "arc"}
_CORTEX_SPELLING = re.compile(r"(?:arm-?)?(?:cortex-?|c)?m(?P<number>\d\w*?)f?")


def core_name(spelling: str) -> str:
    """The name of a core as profiles hold it: `Cortex-M4F` is `cortex-m4`."""
    name = re.sub(r"[\s_]+", "-", spelling.strip().lower())
    name = re.sub(r"-?(\+|plus)", "plus", name)
    if match := _CORTEX_SPELLING.fullmatch(name):
        return pick(f"cortex-m{match['number']}", _CORTEX_M, "core")
    return name


def core_called(name: str | None) -> Core | None:
    """None for a core whose instruction set is not known."""
    if name is None or name in _CORTEX_M:
        return _CORTEX_M.get(name or "")
    for pattern, machine in _OTHER_MACHINES.items():
        if re.match(pattern, name):
            return Core(machine, extensions=riscv_extensions(name))
    return None


def riscv_extensions(isa: str) -> frozenset[str] | None:
    """The one-letter extensions in `rv32imc`, or in `rv32i2p1_m2p0_c2p0_zicsr2p0`."""
    match = re.match(r"rv(?:32|64)([a-rt-wy\d_-]+)", isa.lower())
    if not match:
        return None
    letters = re.sub(r"\d+(p\d+)?|[_-]", "", match[1])
    return frozenset(letters.replace("g", "imafd"))
