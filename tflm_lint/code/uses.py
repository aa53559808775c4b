"""What one function does with each pointer, indexed so that no question walks all of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, takewhile
from typing import TypeVar

from tflm_lint.arch.instructions import WORD
from tflm_lint.code.locations import Location
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Symbolic, Value, alternatives, stack_offset

T = TypeVar("T")
# By the base of each location that a value may be: that location, and how the value is used.
Index = defaultdict[Symbolic | None, list[tuple[Location, T]]]


class Uses:
    """The values that a function loads through, stores, passes, calls and returns."""

    def __init__(
        self, program: Program, function: int, locations: Callable[[int, Value], Iterable[Location]]
    ) -> None:
        def index(uses: Iterable[tuple[Value, T]]) -> Index[T]:
            found: Index[T] = defaultdict(list)
            for value, use in uses:
                for place in locations(function, value):
                    found[place.base].append((place, use))
            return found

        flow, calls = program.flow(function), program.function(function).calls
        arguments = [each for call in calls for each in _arguments(program, call)]
        results = program.results(function)
        shared = min(flow.escaped, default=0)  # a callee can read the locals from here up
        leaving = {
            what
            for where, what in flow.stores.values()
            if (slot := stack_offset(where)) is None or shared <= slot < 0
        }
        leaving.update(results, (value for value, (call, _) in arguments if call.target is None))
        loads = {at for (_, step), at in flow.accesses.items() if step.operation == "load"}
        self.loaded_through = index((address, address) for address in loads)
        self.stored = index((what, where) for where, what in set(flow.stores.values()))
        self.passed = index(arguments)
        self.called = index((program.pointer(c), c) for c in calls if c.target is None)
        self.returned = index((value, None) for value in results)
        self.leaving = index((value, None) for value in leaving)


def _arguments(program: Program, call: Call) -> Iterator[tuple[Value, tuple[Call, int]]]:
    """Each with its position. Registers that the callee does not take are among them."""
    site = program.site(call)
    stacked = takewhile(site.state.__contains__, count(-site.depth, WORD))
    keys: list[str | int] = [
        *program.decoder.argument_registers,
        *(() if call.is_tail else stacked),
    ]
    own = () if call.target else alternatives(program.pointer(call))
    for position, value in enumerate(map(site.state.get, keys)):
        if value is not None and value not in own:
            yield value, (call, position)
