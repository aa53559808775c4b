"""Whether registrations that did not run in the emulator could run on a board.

`AddConv2D() && AddReshape()` stops after the first call, because kTfLiteOk is 0. That happens
everywhere. Any other branch may have gone its way only because the hardware is missing.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from tflm_lint.arch.emulator import AccessError
from tflm_lint.code.program import Program
from tflm_lint.linked.construction import Resolver
from tflm_lint.replay.device import Device
from tflm_lint.replay.forced_execution import ForcedExecution

_TEST_OF_STATUS = 8  # instructions from a return within which its result is tested


class SkippedCode:
    """Finds why a finished run did not reach some code."""

    def __init__(self, device: Device, run: ForcedExecution, program: Program) -> None:
        self._machine, self._run, self._program = device.machine, run, program

    def judge(self, resolver: Resolver, unused: Collection[int]) -> Resolver | None:
        """`unused` are functions that register or are kernels. None if one may yet be reached."""
        if self._run.has_broken_resolver or not all(self._is_cut_off(f, set()) for f in unused):
            return None
        return replace(resolver, is_cut_short=bool(unused))

    def _is_cut_off(self, function: int, seen: set[int]) -> bool:
        """Whether every way to a function that did not run leads past a test of an `Add` call."""
        if function in seen:
            return True
        seen.add(function)
        program = self._program
        uses = [(call.caller, call.address) for call in program.calls_to(function)]
        if not uses or program.is_pointed_at(function):
            pointer = function | program.arch.code_bit
            loads = [
                (user, address)
                for user in program.likely_users(function)
                for address, instruction in program.body(user).instructions.items()
                if instruction.literal and program.layout.word(instruction.literal) == pointer
            ]
            # A table that holds it may be read anywhere.
            holders = {program.layout.extent(p).start for p in program.layout.pointers_to(pointer)}
            if not loads or holders - {user for user, _ in loads}:
                return False
            uses += loads
        return all(self._is_unreached(user, address, seen) for user, address in uses)

    def _is_unreached(self, function: int, address: int, seen: set[int]) -> bool:
        executed = self._run.executed
        if function not in executed:
            return function != self._program.entry and self._is_cut_off(function, seen)
        behind, waiting = {address}, [address]
        while waiting and address not in executed:
            for previous in self._run.predecessors[waiting.pop()]:
                if previous in executed and previous not in self._status_tests:
                    return False
                if previous not in executed and previous not in behind:
                    behind.add(previous)
                    waiting.append(previous)
        return address not in executed

    @cached_property
    def _status_tests(self) -> set[int]:
        """The branches that go one way or the other by what a resolver's method has returned."""
        tests = set()
        for address, registers in self._run.resolver_returns.items():
            trails = [self._trail(address, registers, status) for status in (0, 1)]
            for step, (one, other) in enumerate(zip(*trails, strict=False)):
                if one != other:
                    tests.add(trails[0][step - 1])
                    break
        return tests - self._run.forced

    def _trail(self, address: int, registers: object, status: int) -> list[int]:
        machine, emulator = self._machine, self._machine.emulator
        before, trail = machine.snapshot(), []
        emulator.restore_registers(registers)
        emulator.pc, emulator.result = address, status
        with suppress(AccessError):
            for _ in range(_TEST_OF_STATUS):
                trail.append(emulator.pc)
                emulator.run(0, 1)
        machine.restore(before)
        return trail
