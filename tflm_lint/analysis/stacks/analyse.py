"""Finds each stack of an image, and puts together what runs on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.stacks.call_tree import CallTree
from tflm_lint.analysis.stacks.declarations import declared_calls, not_a_function
from tflm_lint.analysis.stacks.interrupts import Interrupts
from tflm_lint.analysis.stacks.kernels import Kernels
from tflm_lint.analysis.stacks.pointers import Pointers
from tflm_lint.analysis.stacks.results import Gap, Stack, Stacks, Usage
from tflm_lint.analysis.stacks.tasks import Task, find_tasks
from tflm_lint.code.origins import Origins
from tflm_lint.code.program import Program, why_undecodable
from tflm_lint.config import Config, DeclaredStack
from tflm_lint.image.firmware import Firmware
from tflm_lint.image.names import qualified_name
from tflm_lint.linked.tflm import LinkedTflm
from tflm_lint.platforms.bounds import Bounds, StackBounds, is_esp_idf

MAIN = "main"
INTERRUPTS = "interrupts"
# Where Zephyr and Mbed start the thread that calls `main`.
_MAIN_THREADS = ("bg_thread_main", "mbed_start", "main")
_ZEPHYR_THREAD_START = "z_thread_entry"


def analyse_stacks(
    firmware: Firmware,
    program: Program | None,
    build: LinkedTflm,
    deployments: Sequence[Deployment],
    config: Config,
    bounds: Bounds,
) -> Stacks:
    if program is None:
        return Stacks(unchecked=why_undecodable(firmware))
    return _Analysis(program, build, deployments, config, bounds).stacks()


class _Analysis:
    def __init__(
        self,
        program: Program,
        build: LinkedTflm,
        deployments: Sequence[Deployment],
        config: Config,
        bounds: Bounds,
    ) -> None:
        origins = Origins(program)
        kernels = Kernels(program, build, deployments)
        pointers = Pointers(program, origins, kernels, declared_calls(program, config))
        vectors = program.arch.vectors(origins)
        self._program = program
        self._config = config
        self._reset = vectors.reset
        self._bounds = bounds
        self._main_thread = self._function(*_MAIN_THREADS) if bounds.interrupt_stack else None
        self._new_walker = partial(CallTree, program, origins, pointers, kernels)
        self._walker = self._new_walker()
        self._interrupts = Interrupts(program, self._walker, vectors, config.interrupt_nesting)
        self._tasks = list(dict.fromkeys(find_tasks(program, origins)))

    def stacks(self) -> Stacks:
        found = list(self._system_stacks())
        found += [self._task(t) for t in _tightest(self._tasks) if t.entry != self._main_thread]
        count, gaps = len(found), []
        for declared in self._config.stacks:
            if meant := self._meant(found, declared.entry.strip()):
                found = [
                    _as_declared(stack, declared) if stack in meant else stack
                    for stack in dict.fromkeys([*found, *meant])
                ]
            else:
                gaps.append(not_a_function(self._program, declared.entry, "[[stack]]"))
        if not found:
            gaps.append("the image names neither a reset handler nor `main`")
        # A task that the configuration adds is taken to be one of those that could not be seen.
        unseen = sorted({task.creator or "" for task in self._tasks if task.entry is None})
        margins = (stack.margin(self._config.margins.stack) for stack in found)
        return Stacks(
            stacks=tuple(found),
            margins=tuple(filter(None, margins)),
            unchecked="; ".join(gaps) or None,
            unseen_tasks=tuple(unseen) if len(found) - count < len(unseen) else (),
        )

    def _function(self, *names: str) -> int | None:
        symbols = map(self._program.firmware.symbol, names)
        return next((s.address for s in symbols if s and s.kind == "function"), None)

    def _system_stacks(self) -> Iterator[Stack]:
        bounds, main_thread, nested = self._bounds, self._main_thread, self._interrupts.nested
        if main_thread is not None:
            yield _in_bounds(replace(self._task(Task(main_thread)), name=MAIN), bounds.stack)
            # Start-up code uses the stack for interrupts, before any is enabled.
            in_thread = map(self._function, (*_MAIN_THREADS, "__libc_init_array"))
            walker = self._new_walker(elsewhere=frozenset(filter(None, in_thread)))
            start_up = walker.usage(self._reset) if self._reset else Usage()
            stack = Stack(INTERRUPTS, None, start_up | nested, nested.bound.size)
            yield _in_bounds(stack, bounds.interrupt_stack)
        elif (entry := self._function("main") if self._reset is None else self._reset) is not None:
            usage = self._from_reset(entry) + nested
            stack = Stack(MAIN, self._program.layout.name(entry), usage, nested.bound.size)
            yield _in_bounds(stack, bounds.stack)

    def _from_reset(self, entry: int) -> Usage:
        usage = self._walker.usage(entry)
        main = self._function("main")
        if main is None or self._walker.has_reached(main) or is_esp_idf(self._program.firmware):
            return usage
        # The start-up code reaches `main` in a way that is out of sight.
        lost = Usage(gaps=frozenset([Gap("code", self._program.layout.name(entry))]))
        return usage | self._walker.usage(main) | (Usage() if usage.gaps else lost)

    def _task(self, task: Task) -> Stack:
        entry = task.entry or 0
        symbol = self._program.layout.name(entry)
        usage = self._walker.usage(entry)
        # Zephyr starts a thread in a function of its own, and saves no registers on its stack.
        start = self._function(_ZEPHYR_THREAD_START)
        if start is not None:
            usage = Usage.of(_ZEPHYR_THREAD_START, self._program.function(start).frame) + usage
        interrupts = self._interrupts.on_task(saves_context=start is None)
        return Stack(
            name=qualified_name(symbol),
            entry=symbol,
            usage=usage + interrupts,
            interrupts=interrupts.bound.size,
            size=task.size,
            room=task.size,
            address=task.address,
            creator=task.creator,
            size_unit=task.size_unit,
        )

    def _meant(self, stacks: list[Stack], name: str) -> list[Stack]:
        """The stacks that a `[[stack]]` table is about, which may be a task that was not seen."""
        if meant := [s for s in stacks if name in (MAIN, INTERRUPTS) and s.name == name]:
            return meant
        entries = self._program.named(name)
        symbols = [self._program.layout.name(entry) for entry in entries]
        meant = [stack for stack in stacks if stack.entry in symbols]
        return meant or [self._task(Task(entry)) for entry in entries[:1]]


def _tightest(tasks: list[Task]) -> list[Task]:
    """Of the tasks that run one function, the one with the least stack, or with an unknown one."""
    by_entry: dict[int, Task] = {}
    for task in sorted(tasks, key=lambda task: task.size or 0):
        if task.entry is not None:
            by_entry.setdefault(task.entry, task)
    return [by_entry[entry] for entry in sorted(by_entry)]


def _in_bounds(stack: Stack, bounds: StackBounds | None) -> Stack:
    if bounds is None:
        return stack
    return replace(
        stack, size=bounds.reserved, room=bounds.room, address=bounds.bottom, setting=bounds.setting
    )


def _as_declared(stack: Stack, declared: DeclaredStack) -> Stack:
    stack = replace(stack, measured=declared.measured, location=declared.location)
    if declared.size is None:
        return stack
    return replace(stack, size=declared.size, room=declared.size, is_declared=True)
