"""Operators and kernels that work, but cost flash, arena or time for nothing."""

from collections.abc import Iterator
from dataclasses import replace

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.facts import Facts
from tflm_lint.analysis.float_operators import arena_cost, float_operators, is_quantized
from tflm_lint.analysis.kernel_inventory import KernelInventory, distinct_operators, resolver_of
from tflm_lint.core.sizes import in_bytes
from tflm_lint.model.graph import Model
from tflm_lint.model.schema import operator_name
from tflm_lint.rules.operators import unread_models
from tflm_lint.rules.operators_defect import listing
from tflm_lint.rules.operators_remedies import FULL_INTEGER
from tflm_lint.rules.rule import NotApplicable, Problem, Site, Unchecked, Verdict, rule
from tflm_lint.runtime.kernels.catalogue import kernels_of, replaced_by
from tflm_lint.runtime.results import OperatorRef
from tflm_lint.runtime.simulate import simulate

# With more unused kernels than this, the one cause is a resolver that registers everything.
_MOST_SINGLY = 8


def _registered(facts: Facts, inventory: KernelInventory) -> set[str] | None:
    """What the resolvers hold; failing that, what is linked, which takes flash all the same."""
    resolvers = [resolver_of(deployment) for deployment in facts.deployments]
    if all(resolvers):
        return {
            name
            for resolver in filter(None, resolvers)
            for name in (*map(operator_name, resolver.builtins), *resolver.customs)
        }
    if facts.build is None or facts.build.registrations_hidden:
        return None
    return inventory.linked.keys() & kernels_of("reference").keys()


def _unused(facts: Facts, inventory: KernelInventory, names: list[str]) -> Problem:
    from tflm_lint.analysis.kernel_flash import flash_of  # brings the decoder with it

    registrations = [symbol for name in names for symbol in inventory.linked.get(name, ())]
    flash = flash_of(facts, registrations)
    cost = f"at least {in_bytes(flash)} of flash" if flash else "flash (a map shows how much)"
    callers = (d.construction.caller for d in facts.deployments if d.construction)
    site = Site(next(callers, None))
    if len(names) > 1:
        return Problem(
            f"{len(names)} kernels serve no model, and take {cost}: {listing(names)}",
            "register only the model's operators: "
            "`tflm-lint arena MODEL --format header` writes such a resolver",
            subject="resolver",
            site=site,
        )
    kernel = kernels_of("reference").get(names[0])
    call = f"`resolver.{kernel.add_call}();`" if kernel else "the call that registers it"
    message = f"the {names[0]} kernel serves no model, and takes {cost}"
    return Problem(
        message, f"remove {call}, and link with `--gc-sections`", subject=names[0], site=site
    )


@rule("note")
def op_unused(facts: Facts) -> Iterator[Verdict]:
    """A registered kernel serves no model.

    ## What it does

    Compares the resolver's contents, or without replay the linked kernels, with the operators of
    all models. The flash that it gives is a floor: it counts the code that only this kernel
    reaches, or with just a map the object files that only it needs.

    ## Why it matters

    Registering a kernel links it for every type that it handles, often for several KiB. Kernels
    linger after a model changes.

    ## Example

    For a model of dense layers:

    ```cpp
    resolver.AddConv2D();
    resolver.AddFullyConnected();
    ```

    Use instead:

    ```cpp
    resolver.AddFullyConnected();
    ```
    """
    if unread := list(unread_models(facts)):
        yield from unread
        return
    inventory = KernelInventory(facts)
    registered = _registered(facts, inventory)
    if registered is None:
        hidden = facts.build.registrations_hidden if facts.build else None
        yield Unchecked(hidden or "only the firmware shows what is registered: pass its ELF")
        return
    used = {operator.name for d in facts.deployments for operator in distinct_operators(d)}
    unused = sorted(registered - used)
    for names in [unused] if len(unused) > _MOST_SINGLY else [[name] for name in unused]:
        yield _unused(facts, inventory, names)


def _fpu(facts: Facts) -> str | None:
    of_target = facts.target.fpu if facts.target else None
    return of_target or (facts.firmware.architecture.fpu if facts.firmware else None)


def _float_fallback(
    deployment: Deployment, model: Model, floats: list[OperatorRef], where: str
) -> Problem:
    names = list(dict.fromkeys(ref.name for ref in floats))
    cost = arena_cost(deployment, model, floats)
    costs = "" if cost is None else f", which costs {in_bytes(cost)} of arena"
    return Problem(
        f"{deployment.source.name} runs {listing(names)} in float {where}{costs}",
        f"{FULL_INTEGER}, and replace each layer that the converter then refuses",
        subject=deployment.source.name,
        model=deployment.source.name,
        site=Site.of_model(deployment.source),
        notes=(f"at {listing([str(ref) for ref in floats])}",),
    )


@rule("warning")
def op_float_fallback(facts: Facts) -> Iterator[Verdict]:
    """Float operators sit inside a quantized model, or run on a core with no FPU.

    ## What it does

    Finds operators that work on float tensors. A float input and output, with the `QUANTIZE` and
    `DEQUANTIZE` beside them, are fine. The arena that it gives is how much lower the peak of live
    tensors would be with int8 in their place. The FPU is the target's, or else the firmware's.

    ## Why it matters

    The converter falls back to float without a word when it cannot quantize an operator. Float
    tensors take four times the arena, and without an FPU each operation is a library call.

    ## Example

    ```python
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    ```

    Use instead:

    ```python
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    ```
    """
    yield from unread_models(facts)
    for deployment in facts.deployments:
        model = deployment.source.model
        if not (model and (floats := float_operators(model))):
            continue
        if _fpu(facts) == "none":
            yield _float_fallback(deployment, model, floats, "without an FPU")
        elif is_quantized(model):
            yield _float_fallback(deployment, model, floats, "among quantized operators")
        elif _fpu(facts) is None:
            yield Unchecked(
                "a float model needs an FPU: pass `--target` to say whether there is one"
            )


def _library_for_core(facts: Facts) -> str | None:
    """The best kernel library for the core, or None where the core is not known well enough."""
    if facts.target and facts.target.kernels:
        return facts.target.kernels
    core = facts.firmware.architecture if facts.firmware else None
    if core is None or core.machine != "arm" or "-m" not in (core.variant or ""):
        return None
    return "cmsis-nn-mve" if core.mve else "cmsis-nn-dsp" if core.dsp else "cmsis-nn"


def _links_optimizable_kernels(facts: Facts) -> bool:
    """CMSIS-NN replaces every kernel that ESP-NN does."""
    return not KernelInventory(facts).linked.keys().isdisjoint(replaced_by("cmsis-nn"))


def _needs_with(facts: Facts, library: str) -> Iterator[str]:
    for deployment in facts.deployments:
        if model := deployment.source.model:
            simulation = simulate(model, replace(deployment.runtime, kernels=library))
            if simulation.allocation and not simulation.faults:
                need = in_bytes(simulation.allocation.minimum)
                yield f"with {library}, {deployment.source.name} needs an arena of {need}"


@rule("note")
def kernels_unoptimized(facts: Facts) -> Iterator[Verdict]:
    """Reference kernels are linked where the core has an optimized library.

    ## What it does

    Compares the kernel library in the firmware with the one for the core: CMSIS-NN on Cortex-M, and
    ESP-NN on the ESP32 family. It gives the arena that each model would then need.

    ## Why it matters

    The reference kernels are written to be read. The libraries run quantized convolutions and dense
    layers several times faster, and nothing in the build says that they are missing.

    ## Example

    ```sh
    make -f tensorflow/lite/micro/tools/make/Makefile TARGET=cortex_m_generic microlite
    ```

    Use instead:

    ```sh
    make -f tensorflow/lite/micro/tools/make/Makefile TARGET=cortex_m_generic microlite \\
      OPTIMIZED_KERNEL_DIR=cmsis_nn
    ```
    """
    build, library = facts.build, _library_for_core(facts)
    if build is None:
        yield Unchecked("only the firmware shows which kernels are linked: pass its ELF")
    elif build.linked is False:
        yield NotApplicable("the firmware links no interpreter")
    elif build.kernels is None:
        yield Unchecked("the firmware does not show one of the modelled kernel libraries")
    elif build.kernels != "reference":
        return
    elif library is None:
        yield Unchecked("the core is not known to have an optimized library: pass `--target`")
    elif library == "reference" or not _links_optimizable_kernels(facts):
        yield NotApplicable("no library for this core replaces any of the linked kernels")
    else:
        is_esp = library.startswith("esp-")
        yield Problem(
            f"the firmware links reference kernels, although its core can run {library}",
            "use the esp-tflite-micro component with `CONFIG_NN_OPTIMIZED=y`"
            if is_esp
            else "build TFLM with `OPTIMIZED_KERNEL_DIR=cmsis_nn`",
            subject=library,
            notes=tuple(_needs_with(facts, library)),
        )
