"""Which build of TFLM to model, and what that choice assumes."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from tflm_lint.arch.registry import arch_of
from tflm_lint.config import Config
from tflm_lint.image.firmware import Firmware
from tflm_lint.runtime.settings import CustomOp, Runtime
from tflm_lint.targets.profile import Target

if TYPE_CHECKING:
    from tflm_lint.linked.tflm import LinkedTflm


class Toolchain(NamedTuple):
    """The chosen build, and how far the firmware bears it out."""

    runtime: Runtime
    kernels: str | None  # None where the firmware's library is not one that is modelled
    assumptions: tuple[str, ...]
    doubts: tuple[str, ...] = ()  # how the firmware visibly differs from `runtime`
    overrules_firmware: bool = False  # other kernels were asked for than it links


def choose_toolchain(
    kernels: str | None, config: Config, target: Target | None, tflm: "LinkedTflm | None" = None
) -> Toolchain:
    """`kernels` is the flag. Then come the configuration, the firmware and the target."""
    asked = kernels or config.kernels
    seen = tflm.kernels if tflm else None
    default = target.kernels if target else None
    assumptions, doubts = [], list(tflm.differences if tflm else ())
    if tflm and tflm.library.is_guess:
        seen = next((k for k in (asked, default) if k and k.startswith("cmsis-nn")), seen)
        if not asked:
            assumptions.append(f"{seen} kernels (nothing shows which core its CMSIS-NN is for)")
    library = asked or seen or default or "reference"
    if not (asked or seen):
        why = "the target's default" if default else "pass --kernels or --target to choose others"
        assumptions.append(f"{library} kernels ({why})")
    if overrules := bool(asked and seen and asked != seen):
        doubts.append(f"{asked} kernels were asked for, and the firmware links {seen}")
    unknown_library = tflm is not None and not (asked or seen)
    if unknown_library:
        doubts.append("the firmware does not show one of the modelled kernel libraries")

    firmware = tflm.firmware if tflm else None
    short_enums = firmware.architecture.short_enums if firmware else None
    if short_enums is None:
        short_enums = _usual_enums(library, target, firmware)
        assumptions.append("short enums" if short_enums else "4-byte enums")
    assumptions += tflm.assumptions if tflm else ["TF_LITE_STATIC_MEMORY is defined"]
    custom_ops = {
        name: CustomOp(op.persistent, op.scratch) for name, op in config.custom_ops.items()
    }
    runtime = Runtime(library, short_enums, custom_ops=custom_ops)
    if tflm:
        shows_kernels = tflm.linked and not tflm.registrations_hidden
        runtime = replace(
            runtime,
            static_memory=tflm.static_memory is not False,
            age=tflm.age,
            compression=tflm.compression,
            optimized_for_size=bool(tflm.optimized_for_size),
            arm_compiler=tflm.arm_compiler,
            planner=tflm.planner or "greedy",
            registrations=frozenset(tflm.registrations) if shows_kernels else None,
        )
    name = None if unknown_library else library
    return Toolchain(runtime, name, tuple(assumptions), tuple(doubts), overrules)


def _usual_enums(library: str, target: Target | None, firmware: Firmware | None) -> bool:
    if firmware and firmware.architecture.machine:
        return bool(arch_of(firmware).short_enums)
    if target and target.short_enums is not None:
        return target.short_enums
    return not library.startswith("esp-")
