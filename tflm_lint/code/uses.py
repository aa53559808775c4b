"""What one function does with each pointer that it has."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, takewhile
from typing import Literal, NamedTuple

from tflm_lint.arch.instructions import WORD
from tflm_lint.code.locations import Location, locations
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Symbolic, Value, alternatives, stack_offset

Kind = Literal["read", "stored", "spilled", "passed", "returned", "called"]


class Use(NamedTuple):
    """One use of a pointer. `spilled` is a store to a local that no other function sees."""

    kind: Kind
    pointer: Location
    other: Value = 0  # the address that is read, or that the pointer is stored at
    call: Call | None = None
    position: int = 0  # of the argument


def uses_in(program: Program, function: int) -> dict[Symbolic | None, list[Use]]:
    """By the pointer's base, which is None for a fixed address."""
    uses = defaultdict(list)
    for pointer, kind, other, call, position in _uses(program, function):
        for place in locations(program, function, pointer):
            uses[place.base].append(Use(kind, place, other, call, position))
    return dict(uses)


def _uses(program: Program, function: int) -> Iterator[tuple[Value, Kind, Value, Call | None, int]]:
    flow = program.flow(function)
    read = {address for (_, step), address in flow.accesses.items() if step.operation == "load"}
    yield from ((address, "read", address, None, 0) for address in read)
    shared = min(flow.escaped, default=0)  # a callee can read the locals from here up
    for where, what in set(flow.stores.values()):
        is_private = (slot := stack_offset(where)) is not None and not shared <= slot < 0
        yield what, "spilled" if is_private else "stored", where, None, 0
    yield from ((result, "returned", 0, None, 0) for result in set(program.results(function)))
    for call in program.function(function).calls:
        site = program.site(call)
        own = alternatives(program.pointer(call)) if call.target is None else []
        yield from ((pointer, "called", 0, None, 0) for pointer in own)
        # Registers that the callee does not take are among these.
        stacked = (
            () if call.is_tail else takewhile(site.state.__contains__, count(-site.depth, WORD))
        )
        keys: list[str | int] = [*program.decoder.argument_registers, *stacked]
        for position, value in enumerate(map(site.state.get, keys)):
            if value is not None and value not in own:
                yield value, "passed", 0, call, position
