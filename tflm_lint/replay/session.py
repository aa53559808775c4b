"""Replay's entry point. It reports what the emulator saw, less whatever that may have made up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from tflm_lint.arch.emulator import EmulationError
from tflm_lint.arch.registry import arch_of
from tflm_lint.code.program import why_undecodable
from tflm_lint.linked.api import planner_of
from tflm_lint.linked.call_sites import constructions
from tflm_lint.linked.construction import Allocation, Construction, Resolver
from tflm_lint.linked.tflm import LinkedTflm
from tflm_lint.model.graph import Model
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.device import Device
from tflm_lint.replay.direct import LinkedKernels, default_recording, resolvers_in
from tflm_lint.replay.inlined.session import InlinedSession
from tflm_lint.replay.measure import assess
from tflm_lint.replay.recording import ApiCall, Outcome, Recording
from tflm_lint.replay.resolver import read_resolver
from tflm_lint.replay.results import Measurement, Replay, ReplayedInterpreter
from tflm_lint.replay.setup_graph import SetupGraph
from tflm_lint.replay.setup_run import Observation, SetupRun, copy_address
from tflm_lint.replay.skipped_registrations import SkippedCode
from tflm_lint.vocabulary import PLANNERS

_LARGEST_ARENA = 2**30


def replay(tflm: LinkedTflm, embedded: Sequence[ModelSource], supplied: Sequence[Model]) -> Replay:
    """Run the firmware's set-up code, or say why that cannot be done."""
    if tflm.program is None:
        return Replay(skipped=why_undecodable(tflm.firmware))
    if obstacle := _obstacle(tflm):
        return Replay(skipped=obstacle)

    session = InlinedSession if tflm.has_lto else Session
    try:
        graph = SetupGraph(tflm.program, tflm)
        interpreters = session(graph, tflm, embedded, supplied).interpreters()
    except EmulationError as error:
        return Replay(skipped=f"emulation stopped: {error}")
    if not interpreters and tflm.has_lto:
        return Replay(skipped="no interpreter was recognised after link-time optimization (LTO)")
    if not interpreters:
        return Replay(skipped="the firmware's set-up code does not run in the emulator")
    return Replay(tuple(_with_untried_sizes(interpreters, graph)))


def _with_untried_sizes(
    interpreters: Sequence[ReplayedInterpreter], graph: SetupGraph
) -> Iterator[ReplayedInterpreter]:
    """One call may pass either of two sizes, as in `pin ? 4096 : 9216`, and replay sees one."""
    arguments = [each for call in graph.calls.values() for each in graph.constant_arguments(call)]
    tried = {interpreter.construction.arena_size for interpreter in interpreters}
    for interpreter in interpreters:
        made = interpreter.construction
        sizes = {size for values in arguments if made.arena_size in values for size in values}
        untried = frozenset(size for size in sizes if size not in tried)
        yield replace(interpreter, construction=replace(made, untried_sizes=untried))


def _obstacle(tflm: LinkedTflm) -> str | None:
    arch = arch_of(tflm.firmware)
    if reason := arch.why_not_emulated(tflm.firmware.architecture):
        return reason
    if not (tflm.has_lto or (tflm.constructors and tflm.allocate_tensors)):
        return "the image has no symbols for MicroInterpreter's constructor and AllocateTensors()"
    if not arch.has_emulator():
        return "the emulator is not installed: add the extra, as in `tflm-lint[replay]`"
    return None


class Session:
    """One replay of an image."""

    def __init__(
        self,
        graph: SetupGraph,
        tflm: LinkedTflm,
        embedded: Sequence[ModelSource],
        supplied: Sequence[Model],
    ) -> None:
        self._program = program = graph.program
        self._embedded = embedded
        self._supplied = supplied
        self._models = [*(source.model for source in embedded if source.model), *supplied]
        self._graph = graph
        self._device = Device(program.firmware, tflm)
        self._setup = SetupRun(self._device, self._graph, embedded)

    def interpreters(self) -> tuple[ReplayedInterpreter, ...]:
        observations = self._distinct(self._setup.observations)
        return tuple(
            map(self._seen, observations) if observations else self._constructed_directly()
        )

    def _distinct(self, observations: list[Observation]) -> list[Observation]:
        """Firmware that tries ever larger arenas from the heap is judged by its last."""

        def key(observation: Observation) -> object:
            call = observation.recording.arena_call
            return observation.identity, call and self._device.memory.if_real(call.arena.start)

        last = {(key(each), each.detour): each for each in observations}
        distinct: dict[object, Observation] = {}
        for each in last.values():  # a detour may only repeat what another pass saw
            call = each.recording.arena_call
            distinct.setdefault((key(each), call and call.values["size"]), each)
        return list(distinct.values())

    def _seen(self, observation: Observation) -> ReplayedInterpreter:
        recording, site = observation.recording, observation.site
        values = recording.constructor.values
        self._device.machine.restore(recording.before)
        construction = replace(
            self._arena_of(observation),
            caller=self._program.layout.name(site.caller) if site else None,
            call_address=site.address if site else None,
            model_address=observation.source.address if observation.source else None,
            model_copy=copy_address(self._device, observation.source, values["model"]),
            has_resource_variables=bool(values["variables"]) if "variables" in values else None,
            planner=self._planner_of(recording),
            resolver=self._resolver_at(values["resolver"]),
            interpreter_address=self._device.memory.if_real(values["this"]),
            allocator=values.get("allocator"),
        )
        return self._measured(construction, recording, observation.source, observation.outcome)

    def _arena_of(self, observation: Observation) -> Construction:
        call = observation.recording.arena_call
        if call is None:
            return Construction()
        start, size = call.values["arena"], call.values["size"]
        allocation = self._device.stand_ins.allocation_at(start)
        heap_function = allocation.function if allocation else None
        other = self._with_other_hardware(observation, call)
        address = self._device.memory.if_real(start) if other.values["arena"] == start else None
        construction = Construction(
            arena_address=address,
            arena_size=size if 0 < size == other.values["size"] < _LARGEST_ARENA else None,
            heap_function=heap_function,
            arena_allocation=allocation,
            allocations=tuple(self._confirmed(observation, allocation)),
            threads=observation.threads,
            split_arenas="second-arena" in call.values,
        )
        if start in self._device.memory.areas.stack:
            return replace(construction, storage="stack")
        return replace(
            construction, storage="heap" if heap_function else "static" if address else None
        )

    def _confirmed(
        self, observation: Observation, arena: Allocation | None
    ) -> Iterator[Allocation]:
        """The other allocations. One is certain only if other hardware leads to it as well."""
        others = self._other_observations if arena else ()
        same = [other for other in others if other.identity == observation.identity]
        again = Counter((a.caller, a.size) for other in same[-1:] for a in other.allocations)
        for each in observation.allocations:
            if arena is None or each.address != arena.address:
                is_repeated = again[each.caller, each.size] > 0
                again[each.caller, each.size] -= 1
                yield each._replace(is_certain=each.is_certain and is_repeated)

    def _with_other_hardware(self, observation: Observation, call: ApiCall) -> ApiCall:
        """The same call when the missing hardware answers differently. What changes is unknown."""
        symbol = self._program.firmware.symbol_at(call.arena.start)
        if symbol and range(symbol.address, symbol.end) == call.arena:
            return call
        others = (
            s.recording.arena_call
            for s in self._other_observations
            if s.identity == observation.identity
        )
        calls = [other for other in others if other]
        return next((other for other in calls if other.arena == call.arena), (calls or [call])[-1])

    @cached_property
    def _other_observations(self) -> list[Observation]:
        device = Device(self._program.firmware, self._device.tflm, unknown_byte=1)
        device.has_hung = self._device.has_hung
        return SetupRun(device, self._graph, self._embedded).observations

    def _planner_of(self, recording: Recording) -> str | None:
        calls = (recording.constructor, *recording.factories)
        values = {role: value for call in calls for role, value in call.values.items()}
        if "planner" not in values:
            return planner_of(values) if recording.arena_call else None
        table = self._program.firmware.symbol_at(self._device.memory.word(values["planner"]))
        return next((name for name in PLANNERS if table and name in table.name.lower()), None)

    def _resolver_at(self, address: int) -> Resolver | None:
        """None if it lacks an operator that code which did not run may have added."""
        resolver = read_resolver(self._device, address, self._models, self._setup.additions)
        if not resolver or resolver.is_full or not any(map(resolver.lacks_operator, self._models)):
            return resolver
        skipped = SkippedCode(self._device, self._setup.forcing, self._program)
        return skipped.judge(resolver, self._setup.unregistered)

    def _measured(
        self,
        construction: Construction,
        recording: Recording,
        source: ModelSource | None,
        outcome: Outcome | None = None,
    ) -> ReplayedInterpreter:
        def measure(model: Model, outcome: Outcome | None = None) -> Measurement | None:
            return assess(self._device, recording, construction, model, outcome)

        own = source.model if source else None
        embedded = measure(own, outcome) if own else None
        supplied = (embedded if own and own.is_same_as(m) else measure(m) for m in self._supplied)
        return ReplayedInterpreter(construction, embedded, tuple(supplied))

    def _constructed_directly(self) -> Iterator[ReplayedInterpreter]:
        read = constructions(self._device.tflm, self._embedded)
        if any(each.planner == "linear" or each.split_arenas for each in read):
            return  # the defaults would measure something else
        recording, resolver = self._with_full_resolver() or (self._with_linked_kernels(), None)
        if recording is None:
            return
        sources: list[ModelSource | None] = [source for source in self._embedded if source.model]
        for source in sources or [None]:
            address = source.address if source else None
            is_only = len(read) == 1 and len(sources) <= 1
            own = next((c for c in read if is_only or c.model_address == address), Construction())
            result = self._measured(Construction(resolver=resolver), recording, source)
            if result.embedded or any(result.supplied):
                known = replace(own, model_address=address, resolver=resolver)
                yield replace(result, construction=known)

    def _with_full_resolver(self) -> tuple[Recording | None, Resolver] | None:
        """An application that checks `AddX()` gives up before it constructs an interpreter."""
        snapshot = self._setup.additions.at_first_refusal
        if snapshot is None or len(self._graph.sites) > 1:
            return None
        self._device.machine.restore(snapshot)
        for address in resolvers_in(self._device, snapshot):
            resolver = self._resolver_at(address)
            if resolver and resolver.refused:
                return default_recording(self._device, address), resolver
        return None

    def _with_linked_kernels(self) -> Recording | None:
        self._device = Device(self._program.firmware, self._device.tflm)
        resolver = LinkedKernels(self._device, self._models).address
        return default_recording(self._device, resolver) if resolver else None
