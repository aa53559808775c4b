"""Whether the firmware and the model were built for the target."""

from collections.abc import Iterator

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.facts import Facts
from tflm_lint.image.firmware import Architecture
from tflm_lint.model.source import ModelSource
from tflm_lint.rules.rule import NotApplicable, Problem, Site, Unchecked, Verdict, rule
from tflm_lint.runtime.ethos_u import compiled_for, is_ethos_u
from tflm_lint.targets.cores import Core, core_called, riscv_extensions
from tflm_lint.targets.profile import Target

_FPUS = ("none", "single", "double")


def is_for_another_machine(facts: Facts) -> bool:
    core = core_called(facts.target.core) if facts.target else None
    machine = facts.firmware.architecture.machine if facts.firmware else None
    return core is not None and machine not in (None, core.machine)


def uses_npu(deployment: Deployment) -> bool:
    model = deployment.source.model
    return model is not None and any(is_ethos_u(op) for _, op in model.operators())


@rule("error")
def target_mismatch(facts: Facts) -> Iterator[Verdict]:
    """The firmware uses instructions that the target cannot run.

    ## What it does

    Compares the architecture, the FPU and the extensions in the image's build attributes with the
    target's core. Code for a lesser core, such as Cortex-M0+ code on a Cortex-M4, is fine.

    ## Why it matters

    The first such instruction raises a UsageFault (`UNDEFINSTR` or `NOCP`), or
    `Illegal instruction` on RISC-V. That may be deep in a kernel, long after start-up has worked.

    ## Example

    For a Raspberry Pi Pico:

    ```text
    -mcpu=cortex-m4 -mfloat-abi=hard
    ```

    Use instead:

    ```text
    -mcpu=cortex-m0plus -mfloat-abi=soft
    ```
    """
    firmware, target = facts.firmware, facts.target
    core = core_called(target.core) if target else None
    if firmware is None:
        yield NotApplicable("no firmware was given")
        return
    if target is None:
        yield Unchecked("the core is unknown: name the board or part with `--target`")
        return
    if core is None:
        yield Unchecked(f"set `core` in the profile of {target.name} to a core such as cortex-m4")
        return
    built = firmware.architecture
    other_machine = is_for_another_machine(facts)
    if lacking := [f"{built.machine} code"] if other_machine else list(_lacks(target, core, built)):
        yield Problem(
            f"the firmware uses {' and '.join(lacking)}, "
            f"which the {target.core} of {target.name} cannot run",
            f"build it and its libraries {_flags(target, core)}, or name the right `--target`",
            subject=target.name,
            site=Site(location=facts.config.locations.get("target")),
        )
    elif built.machine is None or (built.variant is None and core.machine in ("arm", "riscv")):
        yield Unchecked("the firmware shows no build attributes: pass its ELF")
    elif target.fpu is None and built.fpu not in (None, "none"):
        yield Unchecked(f"the firmware uses an FPU: set `fpu` in the profile of {target.name}")


def _lacks(target: Target, core: Core, built: Architecture) -> Iterator[str]:
    if core.variants and built.variant and built.variant not in core.variants:
        yield f"Arm{built.variant} instructions"
    elif core.variants and built.mve and not core.mve:
        yield "MVE instructions"
    elif core.variants and built.dsp and not core.dsp:
        yield "DSP instructions"
    used = riscv_extensions(built.variant or "")
    if used and core.extensions and (missing := used - core.extensions - set("efd")):
        yield f"the RISC-V extension {', '.join(sorted(missing)).upper()}"
    if built.fpu and target.fpu and _FPUS.index(built.fpu) > _FPUS.index(target.fpu):
        yield f"a {built.fpu}-precision FPU"


def _flags(target: Target, core: Core) -> str:
    if core.machine != "arm":
        return f"with `-march={target.core}`" if core.extensions else f"for {target.core}"
    unit = "fpv4" if target.core == "cortex-m4" else "fpv5"
    fpu = {"none": " -mfloat-abi=soft", "single": f" -mfpu={unit}-sp-d16"}.get(target.fpu or "", "")
    return f"with `-mcpu={target.core}{fpu}`"


@rule("error")
def npu_mismatch(facts: Facts) -> Iterator[Verdict]:
    """Vela compiled the model for another accelerator than the target has.

    ## What it does

    Reads the accelerator from the head of the model's command stream, and compares its product and
    its number of MACs with the target's `npu`.

    ## Why it matters

    A command stream runs on one configuration only. `AllocateTensors()` succeeds, and the driver
    then refuses the first `Invoke()` with `NPU config mismatch`.

    ## Example

    For a Grove Vision AI V2:

    ```sh
    vela model.tflite --accelerator-config ethos-u55-128
    ```

    Use instead:

    ```sh
    vela model.tflite --accelerator-config ethos-u55-64
    ```
    """
    target = facts.target
    compiled = [deployment.source for deployment in facts.deployments if uses_npu(deployment)]
    all_read = facts.deployments and all(d.source.model for d in facts.deployments)
    if facts.build and facts.build.has_ethos_u and not all_read:
        yield Unchecked("the firmware drives an Ethos-U: pass its model too")
    elif not compiled:
        yield NotApplicable("no model was compiled by Vela")
    for source in compiled:
        wanted = compiled_for(source.model) if source.model else None
        if target is None:
            yield Unchecked("the NPU is unknown: name the board with `--target`")
        elif not (target.npu or "").startswith("ethos"):
            fix = "use the model from before Vela, or set `npu` in a profile if the board has one"
            yield _wrong_npu(source, wanted or "an Ethos-U", target, fix)
        elif wanted is None:
            yield Unchecked(f"the command stream of {source.name} names no accelerator")
        elif wanted.startswith(f"{target.npu}-"):
            yield Unchecked(f'give the MACs in the profile too, as in `npu = "{wanted}"`')
        elif wanted != target.npu:
            fix = f"compile it again with `vela --accelerator-config {target.npu}`"
            yield _wrong_npu(source, wanted, target, fix)


def _wrong_npu(source: ModelSource, wanted: str, target: Target, fix: str) -> Problem:
    return Problem(
        f"{source.name} was compiled for {wanted}, and {target.name} has {target.npu or 'no NPU'}",
        fix,
        subject=source.name,
        model=source.name,
        site=Site.of_model(source),
    )
