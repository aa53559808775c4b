"""Runs the application's set-up, and notes each interpreter that it makes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tflm_lint.code.program import Call
from tflm_lint.core.sizes import MIB
from tflm_lint.linked.api import ApiFunction, is_library_code, model_at, planner_of
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.device import Device
from tflm_lint.replay.forced_execution import ForcedExecution
from tflm_lint.replay.machine import SLICE, Snapshot
from tflm_lint.replay.measure import allocate_tensors
from tflm_lint.replay.recording import ApiCall, Outcome, Recording, factories_of
from tflm_lint.replay.setup_graph import SetupGraph

_MOST_PASSES = 4
_MOST_INTERPRETERS = 16
_ROOT_BUDGET = 300 * SLICE
_TOTAL_BUDGET = 600 * SLICE
# When nothing more is expected, a little more is run: one call may construct several times.
_EXTRA_RUN = 5 * SLICE
_STATIC_CONSTRUCTOR = re.compile(r"_GLOBAL__(sub_)?I[_.]|__sti_")
# A task whose argument was not seen gets this much zeroed memory for one.
_UNKNOWN_OBJECT = MIB


@dataclass
class Observation:
    """An interpreter that the firmware was seen to construct."""

    recording: Recording
    site: Call | None
    source: ModelSource | None  # the embedded model that it is given
    outcome: Outcome | None = None  # of the firmware's own call of `AllocateTensors()`

    @property
    def identity(self) -> tuple[Call | None, int]:
        return self.site, self.recording.constructor.values["model"]


class SetupRun:
    """Runs the static constructors, `main` and the tasks that lead to an interpreter."""

    def __init__(self, device: Device, graph: SetupGraph, embedded: Sequence[ModelSource]) -> None:
        self.observations: list[Observation] = []
        self.refusals: list[str] = []  # what a resolver logged when it was full
        self.at_first_refusal: Snapshot | None = None
        self._device, self._machine = device, device.machine
        self._graph = graph
        self._embedded = embedded
        self._unvisited = set(graph.sites)
        self._unregistered = set(graph.registrations)
        self._waiting: dict[int, Observation] = {}  # constructed and not yet allocated, by address
        self._factory_calls: list[ApiCall] = []
        self._deadline = 0
        self._allocating = 0  # what `AllocateTensors()` has cost, which has a budget of its own
        self._forcing = ForcedExecution(self._machine, graph)
        self._set_watches()
        self._run_passes()

    @property
    def saw_every_registration(self) -> bool:
        return not (self._unregistered or self._forcing.has_broken_resolver)

    def _set_watches(self) -> None:
        tflm = self._device.tflm
        for functions, note in (
            (tflm.constructors, self._on_construction),
            (tflm.factories, self._on_factory),
            (tflm.allocate_tensors, self._on_allocation),
            (tflm.invoke, self._on_invoke),
            (tflm.methods(r"MicroInterpreter::Set\w+"), self._on_setting),
        ):
            for function in functions:
                self._machine.watch(function.address, partial(self._on_entry, function, note))
        for address in self._graph.registrations:
            self._machine.watch(address, partial(self._unregistered.discard, address))
        self._device.log.listener = self._on_log

    def _on_entry(self, function: ApiFunction, note: Callable[[ApiCall], None]) -> None:
        if not self._forcing.is_suspended:
            note(ApiCall(function, tuple(self._machine.arguments(len(function.roles)))))

    def _run_passes(self) -> None:
        """Each pass starts afresh, and is forced on to the constructions that others passed by."""
        start = self._machine.snapshot()
        for _ in range(_MOST_PASSES):
            unvisited = len(self._unvisited)
            self._machine.restore(start)
            self._run_pass(start.registers)
            if len(self._unvisited) in (0, unvisited):
                break
        self._forcing.is_suspended = True
        self._forcing.close()
        self._device.log.listener = None

    def _run_pass(self, registers: object) -> None:
        self._waiting.clear()
        self._factory_calls.clear()
        self._update_goals()
        functions = self._graph.program.layout.functions
        first = [a for a, s in sorted(functions.items()) if _STATIC_CONSTRUCTOR.match(s.name)]
        first += [] if self._graph.main is None else [self._graph.main]
        for function in first + [root for root in self._graph.roots() if root not in first]:
            if function in first or self._is_of_use(function):
                self._machine.emulator.restore_registers(registers)
                self._run(function)

    def _is_of_use(self, root: int) -> bool:
        graph = self._graph
        callers = (graph.sites[site].caller for site in self._unvisited)
        return (
            root in graph.ancestors(callers)
            or (root in graph.to_allocation and bool(self._waiting))
            or (root in graph.ancestors(self._unregistered) and bool(self._unvisited))
        )

    def _run(self, function: int) -> None:
        machine, stand_ins = self._machine, self._device.stand_ins
        argument = stand_ins.tasks.get(function, 0)
        if function in self._graph.functions and function not in stand_ins.tasks:
            argument = stand_ins.reserve(_UNKNOWN_OBJECT)
        machine.enter(function, [argument])
        self._forcing.begin()
        self._deadline = min(machine.spent + _ROOT_BUDGET, _TOTAL_BUDGET + self._allocating)
        while machine.spent < self._deadline:
            stop = machine.step()
            if stop == "paused":
                self._allocate()
            elif stop == "returned" or not self._forcing.recover(stop):
                break

    def _update_goals(self) -> None:
        self._forcing.set_goals(self._unvisited, allocation=bool(self._waiting))

    def _expects_more(self) -> bool:
        seen = {
            observation.source.address for observation in self.observations if observation.source
        }
        return bool(self._unvisited or self._waiting or len(seen) < len(self._embedded))

    def _is_from_application(self) -> bool:
        caller = self._device.firmware.symbol_at(self._machine.emulator.return_address - 1)
        return not (caller and is_library_code(caller.name))

    def _has_doubtful_flag(self, call: ApiCall) -> bool:
        """Past a forced branch, a register that the compiler took for zero may hold anything."""
        if not self._forcing.has_forced or planner_of(call.values) != "linear":
            return False
        program = self._graph.program
        calls = program.calls_to(call.function.address)
        site = next((c for c in calls if c.address == self._forcing.last_address), None)
        flag = len(call.arguments) - 1
        return site is None or program.argument(site, flag) != call.arguments[flag]

    def _on_factory(self, call: ApiCall) -> None:
        if self._is_from_application() and not self._has_doubtful_flag(call):
            self._factory_calls.append(call)

    def _on_construction(self, call: ApiCall) -> None:
        has_room = len(self.observations) < _MOST_INTERPRETERS
        if not (has_room and self._is_from_application()) or self._has_doubtful_flag(call):
            return
        values = call.values
        site = self._graph.sites.get(self._forcing.last_address)
        factories = factories_of(values.get("allocator", 0), self._factory_calls)
        recording = Recording(
            call, self._machine.snapshot(), factories if "allocator" in values else ()
        )
        observation = Observation(recording, site, self._model_at(values["model"]))
        self.observations.append(observation)
        self._waiting[values["this"]] = observation
        self._unvisited.discard(self._forcing.last_address)
        self._update_goals()

    def _model_at(self, root_table: int) -> ModelSource | None:
        """The embedded model that a pointer leads to, or to a copy of."""
        if source := model_at(root_table, self._embedded):
            return source
        for source in self._embedded:
            data = source.model.data if source.model else b""
            start = root_table - int.from_bytes(data[:4], "little")
            read = self._device.memory.read
            if data and start > 0 and read(start, 8) == data[:8] and read(start, len(data)) == data:
                return source
        return None

    def _on_setting(self, call: ApiCall) -> None:
        if observation := self._waiting.get(call.values["this"]):
            observation.recording.settings.append(call)

    def _on_allocation(self, _: ApiCall) -> None:
        self._machine.stop("paused")

    def _on_invoke(self, call: ApiCall) -> None:
        if call.values["this"] in self._waiting:  # `Invoke()` allocates if that is still to do
            self._machine.stop("paused")
            return
        self._machine.leave(0)
        if not self._expects_more():
            self._machine.stop("returned")

    def _allocate(self) -> None:
        """Run `AllocateTensors()` freely, since the application may depend on what it does."""
        machine, status = self._machine, 0
        if observation := self._waiting.pop(machine.argument(0), None):
            observation.recording.before = machine.snapshot()
            if observation.source and observation.source.model and not self._device.has_hung:
                spent, self._forcing.is_suspended = machine.spent, True
                machine.restore(observation.recording.before)  # so that hardware is noticed anew
                observation.outcome = allocate_tensors(self._device, machine.argument(0))
                status = 0 if observation.outcome.succeeded else 1
                self._forcing.is_suspended = False
                self._allocating += machine.spent - spent
                self._deadline += machine.spent - spent
        self._update_goals()
        self._forcing.note_progress()
        machine.leave(status)
        if not self._expects_more():
            self._deadline = min(self._deadline, machine.spent + _EXTRA_RUN)

    def _on_log(self, line: str) -> None:
        if line.startswith("Couldn't register"):
            self.refusals.append(line)
            self.at_first_refusal = self.at_first_refusal or self._machine.snapshot()
