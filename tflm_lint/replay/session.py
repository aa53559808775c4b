"""Turns what the emulator saw into results, and leaves out whatever it may have made up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from tflm_lint.code.program import Program
from tflm_lint.linked.api import TflmApi, planner_of
from tflm_lint.linked.call_sites import constructions
from tflm_lint.linked.construction import Construction, Resolver
from tflm_lint.model.graph import Model
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.device import Device
from tflm_lint.replay.direct import LinkedKernels, direct_recipe, resolvers_in
from tflm_lint.replay.measure import assess
from tflm_lint.replay.paths import Paths
from tflm_lint.replay.recipe import Outcome, Recipe, Step
from tflm_lint.replay.resolver import lacks_operator, read_resolver
from tflm_lint.replay.results import Measurement, ReplayedInterpreter
from tflm_lint.replay.walk import Sighting, Walk
from tflm_lint.vocabulary import PLANNERS

_LARGEST_ARENA = 2**30


class Session:
    def __init__(
        self,
        program: Program,
        api: TflmApi,
        embedded: Sequence[ModelSource],
        supplied: Sequence[Model],
    ) -> None:
        self._program = program
        self._embedded = embedded
        self._supplied = supplied
        self._models = [*(source.model for source in embedded if source.model), *supplied]
        self._paths = Paths(program, api)
        self._device = Device(program.firmware, api)
        self._walk = Walk(self._device, self._paths, embedded)

    def interpreters(self) -> tuple[ReplayedInterpreter, ...]:
        sightings = self._distinct(self._walk.sightings)
        return tuple(map(self._seen, sightings) if sightings else self._constructed_directly())

    def _distinct(self, sightings: list[Sighting]) -> list[Sighting]:
        """Firmware that tries ever larger arenas from the heap is judged by its last."""

        def key(sighting: Sighting) -> object:
            step = sighting.recipe.arena_step
            return sighting.identity, step and self._device.memory.if_real(step.arena.start)

        return list({key(sighting): sighting for sighting in sightings}.values())

    def _seen(self, sighting: Sighting) -> ReplayedInterpreter:
        recipe, site = sighting.recipe, sighting.site
        values = recipe.constructor.values
        self._device.machine.restore(recipe.before)
        construction = replace(
            self._arena_of(sighting),
            caller=self._program.layout.name(site.caller) if site else None,
            call_address=site.address if site else None,
            model_address=sighting.source.address if sighting.source else None,
            has_resource_variables=bool(values["variables"]) if "variables" in values else None,
            planner=self._planner_of(recipe),
            resolver=self._resolver_at(values["resolver"]),
            interpreter_address=self._device.memory.if_real(values["this"]),
            allocator=values.get("allocator"),
        )
        return self._measured(construction, recipe, sighting.source, sighting.outcome)

    def _arena_of(self, sighting: Sighting) -> Construction:
        step = sighting.recipe.arena_step
        if step is None:
            return Construction()
        start, size = step.values["arena"], step.values["size"]
        heap_function = self._device.stand_ins.allocator_of(start)
        other = self._second_opinion(sighting, step)
        address = self._device.memory.if_real(start) if other.values["arena"] == start else None
        construction = Construction(
            arena_address=address,
            arena_size=size if 0 < size == other.values["size"] < _LARGEST_ARENA else None,
            heap_function=heap_function,
            split_arenas="second-arena" in step.values,
        )
        if start in self._device.memory.areas.stack:
            return replace(construction, storage="stack")
        return replace(
            construction, storage="heap" if heap_function else "static" if address else None
        )

    def _second_opinion(self, sighting: Sighting, step: Step) -> Step:
        """The same call when the missing hardware answers differently. What changes is unknown."""
        symbol = self._program.firmware.symbol_at(step.arena.start)
        if symbol and range(symbol.address, symbol.end) == step.arena:
            return step
        others = (
            s.recipe.arena_step for s in self._other_sightings if s.identity == sighting.identity
        )
        steps = [other for other in others if other]
        return next((other for other in steps if other.arena == step.arena), (steps or [step])[-1])

    @cached_property
    def _other_sightings(self) -> list[Sighting]:
        device = Device(self._program.firmware, self._device.api, unknown_byte=1)
        device.has_hung = self._device.has_hung
        return Walk(device, self._paths, self._embedded).sightings

    def _planner_of(self, recipe: Recipe) -> str | None:
        steps = (recipe.constructor, *recipe.factories)
        values = {role: value for step in steps for role, value in step.values.items()}
        if "planner" not in values:
            return planner_of(values) if recipe.arena_step else None
        table = self._program.firmware.symbol_at(self._device.memory.word(values["planner"]))
        return next((name for name in PLANNERS if table and name in table.name.lower()), None)

    def _resolver_at(self, address: int) -> Resolver | None:
        """None if it lacks an operator that code which did not run may have added."""
        resolver = read_resolver(self._device, address, self._models, self._walk.refusals)
        if resolver is None or self._walk.saw_every_registration:
            return resolver
        is_short = any(lacks_operator(resolver, model) for model in self._models)
        return resolver if resolver.is_full or not is_short else None

    def _measured(
        self,
        construction: Construction,
        recipe: Recipe,
        source: ModelSource | None,
        outcome: Outcome | None = None,
    ) -> ReplayedInterpreter:
        def measure(model: Model, outcome: Outcome | None = None) -> Measurement | None:
            return assess(self._device, recipe, construction, model, outcome)

        own = source.model if source else None
        embedded = measure(own, outcome) if own else None
        supplied = (embedded if own and own.is_same_as(m) else measure(m) for m in self._supplied)
        return ReplayedInterpreter(construction, embedded, tuple(supplied))

    def _constructed_directly(self) -> Iterator[ReplayedInterpreter]:
        read = constructions(self._program.firmware, self._program, self._embedded)
        if any(each.planner == "linear" or each.split_arenas for each in read):
            return  # the defaults would measure something else
        recipe, resolver = self._with_full_resolver() or (self._with_linked_kernels(), None)
        if recipe is None:
            return
        sources: list[ModelSource | None] = [source for source in self._embedded if source.model]
        for source in sources or [None]:
            address = source.address if source else None
            is_only = len(read) == 1 and len(sources) <= 1
            own = next((c for c in read if is_only or c.model_address == address), Construction())
            result = self._measured(Construction(resolver=resolver), recipe, source)
            if result.embedded or any(result.supplied):
                known = replace(own, model_address=address, resolver=resolver)
                yield replace(result, construction=known)

    def _with_full_resolver(self) -> tuple[Recipe | None, Resolver] | None:
        """An application that checks `AddX()` gives up before it constructs an interpreter."""
        snapshot = self._walk.at_first_refusal
        if snapshot is None or len(self._paths.sites) > 1:
            return None
        self._device.machine.restore(snapshot)
        for address in resolvers_in(self._device, snapshot):
            resolver = self._resolver_at(address)
            if resolver and (resolver.refused_builtins or resolver.refused_customs):
                return direct_recipe(self._device, address), resolver
        return None

    def _with_linked_kernels(self) -> Recipe | None:
        self._device = Device(self._program.firmware, self._device.api)
        resolver = LinkedKernels(self._device, self._models).address
        return direct_recipe(self._device, resolver) if resolver else None
