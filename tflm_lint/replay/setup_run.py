"""Runs the application's set-up, and notes each interpreter that it makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tflm_lint.code.program import Call
from tflm_lint.core.sizes import MIB
from tflm_lint.linked.api import ApiFunction, is_library_code, model_at, planner_of
from tflm_lint.linked.construction import Allocation
from tflm_lint.model.source import ModelSource
from tflm_lint.replay.device import Device
from tflm_lint.replay.forced_execution import ForcedExecution
from tflm_lint.replay.machine import SLICE
from tflm_lint.replay.measure import allocate_tensors
from tflm_lint.replay.recording import ApiCall, Outcome, Recording, factories_of
from tflm_lint.replay.resolver import Additions
from tflm_lint.replay.setup_graph import SetupGraph

_MOST_PASSES = 4
_MOST_INTERPRETERS = 16
_ROOT_BUDGET = 300 * SLICE
_TOTAL_BUDGET = 600 * SLICE
# When nothing more is expected, a little more is run: one call may construct several times.
_EXTRA_RUN = 5 * SLICE
# A task whose argument was not seen gets this much zeroed memory for one.
_UNKNOWN_OBJECT = MIB


@dataclass
class Observation:
    """An interpreter that the firmware was seen to construct."""

    recording: Recording
    site: Call | None
    source: ModelSource | None  # the embedded model that it is given
    outcome: Outcome | None = None  # of the firmware's own call of `AllocateTensors()`
    allocations: tuple[Allocation, ...] = ()  # what the heaps held
    threads: tuple[int, ...] = ()  # the entries of those created so far
    detour: int | None = None  # the call of a wrapper that its pass was forced to

    @property
    def identity(self) -> tuple[Call | None, int]:
        return self.site, self.recording.constructor.values["model"]


class SetupRun:
    """Runs the static constructors, `main` and the tasks that lead to an interpreter."""

    def __init__(self, device: Device, graph: SetupGraph, embedded: Sequence[ModelSource]) -> None:
        self.observations: list[Observation] = []
        self.additions = Additions(device)
        self._device, self._machine = device, device.machine
        self._graph = graph
        self._embedded = embedded
        self._unvisited = set(graph.sites)
        self.unregistered = set(graph.registrations)
        self._waiting: dict[int, Observation] = {}  # constructed and not yet allocated, by address
        self._factory_calls: list[ApiCall] = []
        self._detour: int | None = None
        self._deadline = 0
        self._allocating = 0  # what `AllocateTensors()` has cost, which has a budget of its own
        self.forcing = ForcedExecution(self._machine, graph)
        self._set_watches()
        self._run_passes()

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
            self._machine.watch(address, partial(self.unregistered.discard, address))

    def _on_entry(self, function: ApiFunction, note: Callable[[ApiCall], None]) -> None:
        if not self.forcing.is_suspended:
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
        for detour, sites in self._graph.detours(self.forcing.executed):
            self._unvisited = sites
            self._detour = self.forcing.detour = detour
            self._machine.restore(start)
            self._run_pass(start.registers)
        self.forcing.is_suspended = True
        self.forcing.close()
        self.additions.close()
        self.unregistered = set(self.unregistered)  # the watches stay, and later runs do not count

    def _run_pass(self, registers: object) -> None:
        self._waiting.clear()
        self._device.stand_ins.begin_pass()
        self._factory_calls.clear()
        self._update_goals()
        for function in self._graph.entry_points():
            if function in self._graph.start_up or self._is_of_use(function):
                self._machine.emulator.restore_registers(registers)
                self._run(function)

    def _is_of_use(self, root: int) -> bool:
        graph = self._graph
        callers = (graph.sites[site].caller for site in self._unvisited)
        return (
            root in graph.ancestors(callers)
            or (root in graph.to_allocation and bool(self._waiting))
            or (root in graph.ancestors(self.unregistered) and bool(self._unvisited))
        )

    def _run(self, function: int) -> None:
        machine, stand_ins = self._machine, self._device.stand_ins
        argument = stand_ins.tasks.get(function, 0)
        if function in self._graph.functions and function not in stand_ins.tasks:
            argument = stand_ins.reserve(_UNKNOWN_OBJECT)
        machine.enter(function, [argument])
        self.forcing.begin()
        self._deadline = min(machine.spent + _ROOT_BUDGET, _TOTAL_BUDGET + self._allocating)
        while machine.spent < self._deadline:
            stop = machine.step()
            if stop == "paused":
                self._allocate()
            elif stop == "returned" or not self.forcing.recover(stop):
                break

    def _update_goals(self) -> None:
        self.forcing.set_goals(self._unvisited, allocation=bool(self._waiting))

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
        if not self.forcing.has_forced or planner_of(call.values) != "linear":
            return False
        program = self._graph.program
        calls = program.calls_to(call.function.address)
        site = next((c for c in calls if c.address == self.forcing.last_address), None)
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
        site = self._graph.sites.get(self.forcing.last_address)
        factories = factories_of(values.get("allocator", 0), self._factory_calls)
        recording = Recording(
            call, self._machine.snapshot(), factories if "allocator" in values else ()
        )
        observation = Observation(
            recording, site, model_behind(self._device, self._embedded, values["model"])
        )
        stand_ins = self._device.stand_ins
        observation.allocations = stand_ins.live_allocations(self.forcing.abandoned_times)
        observation.threads = tuple(stand_ins.started)
        observation.detour = self._detour
        if self.forcing.detour is None:  # what comes before a detour has been seen already
            self.observations.append(observation)
            self._unvisited.discard(self.forcing.last_address)
        self._waiting[values["this"]] = observation
        self._update_goals()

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
                spent, self.forcing.is_suspended = machine.spent, True
                machine.restore(observation.recording.before)  # so that hardware is noticed anew
                observation.outcome = allocate_tensors(self._device, machine.argument(0))
                status = 0 if observation.outcome.succeeded else 1
                self.forcing.is_suspended = False
                self._allocating += machine.spent - spent
                self._deadline += machine.spent - spent
        self._update_goals()
        self.forcing.note_progress()
        machine.leave(status)
        if not self._expects_more():
            self._deadline = min(self._deadline, machine.spent + _EXTRA_RUN)


def model_behind(
    device: Device, embedded: Sequence[ModelSource], root_table: int
) -> ModelSource | None:
    """The embedded model that a pointer leads to, or to a copy of."""
    if source := model_at(root_table, embedded):
        return source
    for source in embedded:
        data = source.model.data if source.model else b""
        start = root_table - int.from_bytes(data[:4], "little")
        read = device.memory.read
        if data and start > 0 and read(start, 8) == data[:8] and read(start, len(data)) == data:
            return source
    return None


def copy_address(device: Device, source: ModelSource | None, root_table: int) -> int | None:
    """Where a copy of the model starts, or 0 if that is made up. None if it is read in place."""
    if not (source and source.model) or model_at(root_table, [source]):
        return None
    start = root_table - int.from_bytes(source.model.data[:4], "little")
    return device.memory.if_real(start) or 0
