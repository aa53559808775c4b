"""Whether the arena holds the model."""

from collections.abc import Iterator
from dataclasses import replace

from tflm_lint.analysis.deployment import Arena, Deployment, Need
from tflm_lint.analysis.facts import Facts
from tflm_lint.core.sizes import in_bytes
from tflm_lint.model.source import ModelSource
from tflm_lint.rules.arena_evidence import doubt, doubts, sized, tensors_overflow
from tflm_lint.rules.arena_wording import about, resize, title
from tflm_lint.rules.rule import NotApplicable, Problem, Site, Unchecked, Verdict, rule
from tflm_lint.runtime.ethos_u import fast_scratch_size
from tflm_lint.vocabulary import ARENA_ALIGNMENT

_LISTED = 5


def _shortfalls(facts: Facts) -> Iterator[tuple[Deployment, Arena, Need, int]]:
    joint = set()
    for deployment, arena, need, spare in sized(facts):
        if deployment.fits is False and (arena.address, deployment.shared_minimum) not in joint:
            if deployment.shared_minimum:
                joint.add((arena.address, deployment.shared_minimum))
            yield deployment, arena, need, spare


def _only_scratch_is_missing(deployment: Deployment, arena: Arena, need: Need) -> bool:
    without = need.minimum_without_scratch
    if deployment.shared_minimum or without is None or not need.scratch:
        return False
    return without <= arena.usable < need.minimum


def _shortfall(deployment: Deployment, arena: Arena, message: str, fix: str) -> Problem:
    replayed = deployment.replayed
    logged = replayed.message if replayed and replayed.fits is False else None
    problem = about(deployment, arena, message, fix)
    return replace(
        problem,
        level="warning" if doubt(deployment) else None,
        notes=(*problem.notes, *([f"the firmware would print: {logged}"] if logged else [])),
    )


@rule("error")
def arena_too_small(facts: Facts) -> Iterator[Verdict]:
    """The tensor arena cannot hold the model.

    ## What it does

    Compares the usable arena, which is its size less the bytes lost to alignment, with the
    smallest arena in which `AllocateTensors()` succeeds. That is more than `arena_used_bytes()`
    reports, because planning needs temporary memory. Where the need is only estimated, a
    shortfall is a warning unless the tensors alone do not fit, and a fit is left unchecked.
    It also fires when the interpreter is given a larger size than the array has.

    ## Why it matters

    `AllocateTensors()` fails, or the device crashes in it. The log says one of:

    ```text
    Failed to resize buffer. Requested: 16000, available 13660, missing: 2340
    Failed to allocate tail memory. Requested: 1024, available 512, missing: 512
    Failed to allocate temp memory. Requested: 320, available 96, missing: 224
    Arena size is too small for all buffers. Needed 16000 but only 13660 was available.
    ```

    ## Example

    For a model that needs 22,832 B:

    ```cpp
    alignas(16) uint8_t tensor_arena[20 * 1024];
    ```

    Use instead:

    ```cpp
    alignas(16) uint8_t tensor_arena[25 * 1024];
    ```
    """
    yield from doubts(facts)
    scratch_is_judged = facts.config.levels.get(scratch_missing.name) != "off"
    for deployment, arena, need, spare in _shortfalls(facts):
        if scratch_is_judged and _only_scratch_is_missing(deployment, arena, need):
            yield NotApplicable(
                f"scratch-missing reports the shortfall of {deployment.source.name}"
            )
            continue
        others = " with the models that share its allocator" if deployment.shared_minimum else ""
        by = f"{in_bytes(-spare)} " if spare < 0 else ""
        yield _shortfall(
            deployment,
            arena,
            f"{title(arena)} is {by}too small: {deployment.source.name} needs "
            f"{in_bytes(arena.usable - spare)}{others}, and it has {in_bytes(arena.usable)}",
            resize(facts, arena),
        )
    for deployment in facts.deployments:
        if deployment.arena:
            yield from _unsized_shortfalls(deployment, deployment.arena)


def _unsized_shortfalls(deployment: Deployment, arena: Arena) -> Iterator[Problem]:
    """What is sure to fail, without a need to compare with."""
    name = deployment.source.name
    allocation = deployment.simulation.allocation if deployment.simulation else None
    if arena.overrun:
        problem = about(
            deployment,
            arena,
            f"the interpreter is told that {title(arena)} has {in_bytes(arena.size)}, and it has "
            f"{in_bytes(arena.size - arena.overrun)}: TFLM writes past its end",
            f"declare it as `alignas(16) uint8_t {arena.name}[{arena.size}];`, "
            f"and pass `sizeof({arena.name})`",
        )
        # A start that the application rounded up costs a few bytes, which may be only padding.
        yield replace(problem, level="warning") if arena.overrun < ARENA_ALIGNMENT else problem
    if deployment.is_split:
        if deployment.fits is False:
            yield _shortfall(
                deployment,
                arena,
                f"{name} does not fit its persistent and non-persistent arenas",
                "enlarge the persistent arena if tail memory runs out, and else the other one",
            )
    elif allocation and not deployment.need and tensors_overflow(deployment):
        yield about(
            deployment,
            arena,
            f"{title(arena)} has {in_bytes(arena.usable)}, and the tensors of {name} alone take "
            f"{in_bytes(allocation.tensors_alone)}",
            "mend the model's other errors, then run again for the exact size",
        )


@rule("error")
def scratch_missing(facts: Facts) -> Iterator[Verdict]:
    """The arena would hold the model, but for the scratch buffers that its kernels ask for.

    ## What it does

    Fires in place of `arena-too-small` when kernel scratch is what does not fit, and names the
    operators that ask for it. It also fires when Vela compiled the model for a separate fast
    scratch memory, and the firmware gives the Ethos-U driver none. With this rule off,
    `arena-too-small` reports the arena's shortfall.

    ## Why it matters

    Scratch depends on the kernel library and its version, so an arena that worked with reference
    kernels can fail with CMSIS-NN or ESP-NN, with no change to the model:

    ```text
    Failed to resize buffer. Requested: 28672, available 17744, missing: 10928
    ```

    ## Example

    A keyword model that needs 22,832 B with `cmsis-nn-dsp` needs 35,504 B with `esp-nn-s3`:

    ```cpp
    alignas(16) uint8_t tensor_arena[24 * 1024];
    ```

    Use instead:

    ```cpp
    alignas(16) uint8_t tensor_arena[39 * 1024];
    ```
    """
    yield from doubts(facts)
    for deployment, arena, need, spare in _shortfalls(facts):
        if not _only_scratch_is_missing(deployment, arena, need):
            continue
        largest = sorted(need.scratch, key=lambda use: -use.size)[:_LISTED]
        problem = _shortfall(
            deployment,
            arena,
            f"{title(arena)} is {in_bytes(-spare)} too small once kernel scratch is counted: "
            f"{deployment.source.name} needs {in_bytes(need.minimum)}, and "
            f"{largest[0].operator} asks for {in_bytes(largest[0].size)} of scratch",
            resize(facts, arena),
        )
        requests = (f"{use.operator} asks for {in_bytes(use.size)}" for use in largest[1:])
        yield replace(problem, notes=(*requests, *problem.notes))
    for deployment in facts.deployments:
        yield from _fast_scratch(facts, deployment.source)


def _fast_scratch(facts: Facts, source: ModelSource) -> Iterator[Verdict]:
    needed, given = fast_scratch_size(source.model) if source.model else 0, facts.npu_fast_memory
    wants = f"{source.name} needs {in_bytes(needed)} of fast scratch memory for the NPU"
    if needed and given is None:
        yield Unchecked(f"{wants}: pass an ELF in which `ethosu_init()` is given a constant size")
    elif given is not None and given < needed:
        yield Problem(
            f"{wants}, and ethosu_init() is given {in_bytes(given)}",
            help=f"give `ethosu_init()` a buffer of {needed} bytes, or compile the model with "
            "`vela --memory-mode Shared_Sram`",
            subject="ethosu_init",
            model=source.name,
            site=Site.of_model(source),
        )
