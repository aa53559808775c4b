"""Pairs each model with its interpreter and its arena."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tflm_lint.analysis.arenas import (
    constructed_arena,
    declared_arena,
    reconciled,
    unnamed_room,
    visible_arenas,
)
from tflm_lint.analysis.contradictions import Contradiction
from tflm_lint.analysis.deployment import Arena, Deployment, Interpreter, Need
from tflm_lint.analysis.model_set import declarations_for
from tflm_lint.analysis.need import (
    holds,
    least_need,
    modelled_need,
    replay_applies,
    replayed_need,
    with_sharing,
)
from tflm_lint.analysis.toolchain import Toolchain
from tflm_lint.config import Config, DeclaredDeployment
from tflm_lint.core.sizes import in_bytes
from tflm_lint.image.firmware import Firmware
from tflm_lint.linked.construction import Construction
from tflm_lint.linked.models import occurs_outside_models
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.results import Measurement
from tflm_lint.runtime.results import Simulation
from tflm_lint.runtime.simulate import simulate


class Flags(NamedTuple):
    """The options that bear on analysis. Each outranks the configuration."""

    kernels: str | None = None
    arena: str | None = None
    arena_size: int | None = None
    replay: bool = True


class Setting(NamedTuple):
    """What all the deployments of a run have in common."""

    config: Config
    toolchain: Toolchain
    flags: Flags
    firmware: Firmware | None = None
    embedded: Sequence[ModelSource] = ()
    interpreters: Sequence[Interpreter] = ()


def deploy(models: Sequence[ModelSource], setting: Setting) -> tuple[Deployment, ...]:
    constructions = [interpreter.construction for interpreter in setting.interpreters]
    firmware, count = setting.firmware, len(setting.embedded)
    visible = visible_arenas(firmware, constructions, count) if firmware else []
    deployments = [each for source in models for each in _deploy(source, setting, visible)]
    return tuple(
        _with_verdict(with_sharing(d, deployments, constructions), setting) for d in deployments
    )


def _deploy(source: ModelSource, setting: Setting, visible: Sequence[Arena]) -> list[Deployment]:
    """One deployment for each way in which the model is run."""
    own: list[Interpreter | None] = [i for i in setting.interpreters if i.runs(source)]
    tables: list[DeclaredDeployment | None] = [*declarations_for(source, setting.config)]
    distinct: dict[Hashable, Deployment] = {}
    for declared in tables or [None]:
        for interpreter in own or [_likeliest_interpreter(source, setting, declared)]:
            deployment = _analysed(source, setting, declared, interpreter)
            constructed = _arena_of(interpreter, setting)
            asked = _asked_arena(setting, declared, constructed)
            # A table for a model that the image does not hold is about an arena still to come.
            is_planned = declared and declared.model and setting.embedded and source.address is None
            if not (asked and is_planned):
                deployment = _with_arena(deployment, setting, constructed, visible)
            deployment = _with_split(reconciled(deployment, asked) if asked else deployment)
            distinct.setdefault(_circumstances(deployment), deployment)
    return list(distinct.values())


def _with_arena(
    deployment: Deployment, setting: Setting, constructed: Arena | None, visible: Sequence[Arena]
) -> Deployment:
    """The arena that the image shows, or the likeliest."""
    construction = deployment.construction or Construction()
    own = not deployment.is_substitute
    if own and construction.arena_address is not None:
        visible = [arena for arena in visible if arena.address == construction.arena_address]
    if (own and (constructed or construction.storage in ("heap", "stack"))) or not visible:
        return replace(deployment, arena=constructed)
    arena = (deployment.replayed and constructed) or visible[0]
    others = tuple(other for other in visible if other != arena)
    room = None
    is_by_name = any(each.owner is None for each in visible) and construction.arena_address is None
    if setting.firmware and is_by_name and len(visible) < len(setting.embedded):
        room = unnamed_room(setting.firmware, visible)
    return replace(
        deployment,
        arena=arena,
        arena_is_guessed=bool(others) or room is not None,
        other_arenas=others,
        unnamed_room=room,
    )


def _with_split(deployment: Deployment) -> Deployment:
    construction, arena = deployment.construction or Construction(), deployment.arena
    if (
        construction.split_arenas
        and arena
        and arena.owner
        and arena.size == construction.arena_size
    ):
        note = "the arena shown is the persistent one of two, and the need is that of a single one"
        return replace(deployment, is_split=True, assumptions=(*deployment.assumptions, note))
    return deployment


def _circumstances(deployment: Deployment) -> Hashable:
    """What may make one run of a model fail where another works."""
    arena, made = deployment.arena, deployment.construction or Construction()
    return (
        arena and (arena.address, arena.size),
        deployment.runtime.planner,
        made.resolver and replace(made.resolver, address=None),
        made.has_resource_variables is False,
        made.allocator and made.interpreter_address,
    )


def _likeliest_interpreter(
    source: ModelSource, setting: Setting, declared: DeclaredDeployment | None
) -> Interpreter | None:
    """For a model that no interpreter is seen to run: the one that suits it best."""

    def rank(interpreter: Interpreter) -> tuple[bool, bool, int]:
        arena, replayed = _arena_of(interpreter, setting), interpreter.measurement(source)
        named = arena is not None and _asked_arena(setting, declared, arena) == arena
        return named, bool(replayed and replayed.allocates), arena.usable if arena else 0

    return max(setting.interpreters, key=rank, default=None)


def _arena_of(interpreter: Interpreter | None, setting: Setting) -> Arena | None:
    if interpreter and setting.firmware:
        return constructed_arena(setting.firmware, interpreter.construction)
    return None


def _asked_arena(
    setting: Setting, declared: DeclaredDeployment | None, constructed: Arena | None
) -> Arena | None:
    if setting.flags.arena or setting.flags.arena_size is not None:
        name, size, location = setting.flags.arena, setting.flags.arena_size, None
    elif declared:
        name, size, location = declared.arena, declared.arena_size, declared.location
    else:
        return None
    return declared_arena(setting.firmware, name, size, location, constructed)


def _analysed(
    source: ModelSource,
    setting: Setting,
    declared: DeclaredDeployment | None,
    interpreter: Interpreter | None,
) -> Deployment:
    toolchain = setting.toolchain
    construction = interpreter.construction if interpreter else None
    replayed = interpreter.measurement(source) if interpreter else None
    stale = list(_stale_choices(source, setting, declared, construction))
    built = construction.planner if construction else None
    planner = built if built == "linear" else (declared and declared.planner) or built
    runtime = replace(toolchain.runtime, planner=planner or toolchain.runtime.planner)
    simulation = simulate(source.model, runtime) if source.model else None
    is_overruled = toolchain.overrules_firmware or built not in (None, runtime.planner)
    is_overruled |= any(each.is_used for each in toolchain.stale)
    if replayed and not replay_applies(replayed, simulation, is_overruled):
        replayed = None
    measured = declared.measured if declared else None
    least = least_need(simulation, replayed)
    if declared and measured is not None and measured < least:
        shown = f"{source.name} takes at least {in_bytes(least)}"
        stale.append(Contradiction("measured", measured, shown, source.name, declared.location))
        measured = None
    need, assumptions = _need(source, setting, simulation, replayed, measured)
    return Deployment(
        source=source,
        runtime=runtime,
        kernels=toolchain.kernels,
        simulation=simulation,
        need=need,
        construction=construction,
        replayed=replayed,
        measured=measured,
        assumptions=assumptions,
        location=declared.location if declared else None,
        contradictions=tuple(stale),
    )


def _stale_choices(
    source: ModelSource,
    setting: Setting,
    declared: DeclaredDeployment | None,
    construction: Construction | None,
) -> Iterator[Contradiction]:
    """The linear planner never needs less than the greedy one, so it is the one that counts."""
    built = construction.planner if construction else None
    if declared and declared.planner and built not in (None, declared.planner):
        shown = f"the interpreter of {source.name} uses the {built} planner"
        is_used = declared.planner == "linear"
        yield Contradiction(
            "planner", declared.planner, shown, source.name, declared.location, is_used
        )
    yield from setting.toolchain.stale
    if setting.toolchain.overrules_firmware:
        location = None if setting.flags.kernels else setting.config.locations.get("kernels")
        asked, shown = setting.toolchain.kernels or "", "the firmware links other kernels"
        yield Contradiction("kernels", asked, shown, asked, location, is_used=True)


def _need(
    source: ModelSource,
    setting: Setting,
    simulation: Simulation | None,
    replayed: Measurement | None,
    measured: int | None,
) -> tuple[Need | None, tuple[str, ...]]:
    toolchain = setting.toolchain
    if source.model is None or simulation is None:
        return (None if measured is None else Need(measured, "declared")), ()
    if replayed and (need := replayed_need(source.model, replayed)):
        return need, ()
    doubts = [*toolchain.doubts, *(f"{name} is not modelled" for name in simulation.unmodelled)]
    assumptions = (*toolchain.assumptions, *doubts)
    if not (simulation.allocates or _may_allocate(source, setting, simulation, replayed)):
        return None, assumptions
    estimated = bool(doubts) or not simulation.allocates
    return modelled_need(simulation, estimated, measured), assumptions


def _may_allocate(
    source: ModelSource, setting: Setting, simulation: Simulation, replayed: Measurement | None
) -> bool:
    """Whether the firmware may well accept a model that the modelled runtime refuses."""
    if replayed or not setting.firmware or not source.model:
        return bool(replayed and replayed.allocates)
    names = {operator.name for _, operator in source.model.operators() if operator.is_custom}
    firmware, embedded = setting.firmware, setting.embedded
    customs = {n for n in names if occurs_outside_models(firmware, embedded, n) is not False}
    return bool(setting.toolchain.doubts) or all(
        fault.kind == "unsupported" and fault.operator and fault.operator.name in customs
        for fault in simulation.faults
        if fault.stage == "allocate"
    )


def _with_verdict(deployment: Deployment, setting: Setting) -> Deployment:
    arena, construction, replayed = deployment.arena, deployment.construction, deployment.replayed
    if arena is None:
        return deployment
    firmware = setting.firmware
    is_as_built = firmware and construction and arena == constructed_arena(firmware, construction)
    # Replay tries a substitute by itself.
    is_new = deployment.is_substitute or deployment.source.replaces
    is_tried_alone = is_new and deployment.shared_minimum
    if (
        is_as_built
        and replayed
        and replayed.allocates
        and replayed.fits is not None
        and not is_tried_alone
    ):
        return replace(deployment, fits=replayed.fits)
    return replace(deployment, fits=holds(deployment, arena.usable))
