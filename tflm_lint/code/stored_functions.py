"""Follows addresses forwards, to the structures and variables that they are kept in.

The addresses are those of functions, and of the tables that start out holding functions.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache, cached_property
from typing import Literal, NamedTuple

from tflm_lint.arch.instructions import WORD
from tflm_lint.code.locations import LARGEST_STRUCTURE, Location, locations, object_at, overlaps
from tflm_lint.code.origins import Origins
from tflm_lint.code.program import Call
from tflm_lint.code.uses import Index, T, Uses
from tflm_lint.code.values import (
    STACK_AT_ENTRY,
    Symbolic,
    Value,
    alternatives,
    loaded_from,
    plus,
    stack_offset,
)
from tflm_lint.core.graphs import postorder

_LARGEST_LOCAL = 128  # a local's extent is not known, so this much above its address counts
_State = Literal["written", "given", "initial", "nearby"]
_COPIERS = ("memcpy", "memmove")


class Home(NamedTuple):
    """Where an address is left, for code that comes by the structure in another way.

    static:  at the address `offset`
    table:   at `offset` from a pointer into a table that starts out so
    member:  at `offset` in a structure that is known, and to which pointers may be anywhere
    unknown: at `offset` in a structure that is not known, and may be any variable
    """

    kind: Literal["static", "table", "member", "unknown"]
    offset: int
    stride: int = 0


class _Value(NamedTuple):
    """A value of `function` is the address that is being followed."""

    function: int
    value: Value


class _Word(NamedTuple):
    """A word that `function` has a pointer to holds the address."""

    function: int
    location: Location
    # written: by the function or its callees, so that its callers see the word too
    # given:   by its caller;  initial: likewise, in a table that starts out so
    # nearby:  a local above the one that is pointed at, so most likely no part of it
    state: _State


class _Initial(NamedTuple):
    """The word at `place` starts out holding the address."""

    place: int


class _Passed(NamedTuple):
    """The address is an argument of a call through a pointer."""

    call: Call
    position: int


_Fact = _Value | _Word | _Initial | _Passed | Home


class Exclusions(NamedTuple):
    """What other means account for, and would only blur the result."""

    is_left_out: Callable[[int], bool]  # for a function: whether its address is of no interest
    is_private: Callable[[int], bool]  # whether it counts only in the variables that it is seen in
    dead: Set[int]  # the functions that never run
    receivers: Set[int]  # those that keep what they are given to themselves
    tables: Callable[[int], bool]  # for an address: whether only the hardware reads it


class StoredFunctions:
    """Which addresses each value and each structure member may hold."""

    def __init__(self, origins: Origins, exclusions: Exclusions) -> None:
        self._program = origins.program
        self._origins, self._addresses = origins, origins.addresses
        self._exclusions = exclusions
        self.homes: dict[Home, set[int]] = defaultdict(set)
        self.tables: dict[int, set[int]] = defaultdict(set)  # the functions in each
        self.locations = cache(lambda f, address: tuple(locations(self._program, f, address)))
        self._values: dict[_Value, set[int]] = defaultdict(set)
        self._facts: dict[int, set[_Fact]] = defaultdict(set)
        self._consequences = cache(lambda fact: tuple(dict.fromkeys(self._follow(fact))))
        self._results = cache(self._program.results)
        self._words_of = cache(self._addresses.words_around)
        self._uses = cache(lambda function: Uses(self._program, function, self.locations))
        self._unresolved: dict[_Passed, set[int]] = defaultdict(set)
        for address, fact in self._starts():
            self._add(address, fact)

    def seen_in(self, function: int, value: Value) -> set[int]:
        """The addresses that were followed all the way to a value."""
        key = value if isinstance(value, int) else value.base
        return self._values.get(_Value(function, key), set())

    @cached_property
    def lost(self) -> set[int]:
        """The functions whose address is taken, and is neither kept nor called nor handed over."""
        program, used = self._program, set().union(*self.homes.values())
        for (function, value), addresses in self._values.items():
            is_received = function in self._exclusions.receivers
            if is_received or (
                not isinstance(value, int)
                and any(
                    c.target is None and value in alternatives(program.pointer(c))
                    for c in program.function(function).calls
                )
            ):
                used |= addresses
        methods = {
            m
            for t in self._origins.tables.virtual_tables
            for slot in t.slots.values()
            for m in slot
        }
        functions = (self._facts.keys() & program.layout.functions.keys()) - used - methods
        public = (function for function in functions if not self._exclusions.is_private(function))
        return set(filter(self._addresses.is_taken, public))

    def is_followed(self, table: int) -> bool:
        """Whether anything is seen to hold or use a table's address."""
        return bool(self._facts.get(table))

    def pass_on(self, targets: Callable[[Call, int], Iterable[int]]) -> None:
        """Follow the functions that are arguments, each at its position, of calls by pointer."""
        waiting, self._unresolved = self._unresolved, defaultdict(set)
        for (call, position), addresses in waiting.items():
            for target in sorted(targets(call, position)):
                for address in addresses:
                    self._add(address, _Value(target, self._program.parameter(position)))

    def _starts(self) -> Iterator[tuple[int, _Fact]]:
        """Each function or table by its address, and a place where that turns up."""
        program, addresses, tables = self._program, self._addresses, self._origins.tables
        is_left_out, _, dead, _, is_for_hardware = self._exclusions
        for place, function in addresses.functions_in_data.items():
            is_listed = tables.is_virtual_table(place) or tables.start_up_list(place)
            if not (
                is_listed or is_for_hardware(place) or function in dead or is_left_out(function)
            ):
                yield function, _Initial(place)
                self.tables[self._words_of(place).start or place].add(function)
        for pointer in addresses.functions_in_code:
            function = pointer - program.arch.code_bit
            if not (function in dead or is_left_out(function)):
                yield from ((function, _Value(f, pointer)) for f in addresses.users(pointer) - dead)
        for start in self.tables:
            for pointer in self._words_of(start):
                yield from ((start, _Value(f, pointer)) for f in addresses.users(pointer) - dead)
                yield from ((start, _Initial(place)) for place in addresses.holders(pointer))

    def _add(self, address: int, start: _Fact) -> None:
        facts = self._facts[address]
        for fact in postorder(start, self._consequences, facts):
            facts.add(fact)
            if isinstance(fact, Home) and (
                fact.kind == "static" or not self._exclusions.is_private(address)
            ):
                self.homes[fact].add(address)
            elif isinstance(fact, _Value):
                self._values[fact].add(address)
            elif isinstance(fact, _Passed) and address not in self.tables:
                self._unresolved[fact].add(address)

    def _follow(self, fact: _Fact) -> Iterable[_Fact]:
        if isinstance(fact, _Value | _Word) and fact.function in self._exclusions.receivers:
            return ()
        if isinstance(fact, _Value):
            return self._follow_value(*fact)
        if isinstance(fact, _Word):
            return self._follow_word(fact)
        if isinstance(fact, _Initial):
            return self._follow_static(Location(None, fact.place), is_initial=True)
        return ()

    def _follow_static(self, place: Location, is_initial: bool) -> Iterator[_Fact]:
        _, address, stride = place
        yield Home("static", address, stride)
        words = self._words_of(address)
        inner = range(max(words.start, address - _LARGEST_LOCAL), address + 1, WORD)
        variable = object_at(self._program, address)
        # A constant's users are followed. Those of a variable may reach it from a neighbour.
        is_shared = is_initial or (variable and self._origins.variables.escapes(variable))
        for pointer in {words.start, *inner} if words else ():
            if (pointer == words.start and is_shared) or self._addresses.holders(pointer):
                yield Home("table" if is_initial else "member", address - pointer, stride)
            for user in self._addresses.users(pointer) - self._exclusions.dead:
                yield _Word(user, place, "initial" if is_initial else "given")

    def _follow_value(self, function: int, value: Value) -> Iterator[_Fact]:
        program, uses = self._program, self._uses(function)
        table = self._words_of(value) if isinstance(value, int) else range(0)

        def of_it(index: "Index[T]") -> "list[T]":
            if isinstance(value, int):
                places = index.get(None, ())
                return [use for p, use in places if p.offset == value or p.offset in table]
            return [use for _, use in index.get(value, ())]

        stored = of_it(uses.stored)
        source = loaded_from(value)
        is_element = source is not None and any(
            at.stride for at in self.locations(function, source)
        )
        for at in (at for where in stored for at in self.locations(function, where)):
            if not (is_element and at.stride and at.base):  # that is a loop which copies
                yield _Word(function, at, "written")
        # A register that was just stored or called through still holds the address.
        is_used = any(stack_offset(where) is None for where in stored) or of_it(uses.called)
        for call, position in of_it(uses.passed):
            parameter = program.parameter(position)
            if call.target is None:
                yield from () if is_used else [_Passed(call, position)]
                continue
            yield _Value(call.target, parameter)
            if any(parameter in alternatives(r) for r in self._results(call.target)):
                yield _Value(function, Symbolic("result", call.address))
        is_parameter = program.parameter_position(value) is not None  # then its caller knows
        if not is_parameter and of_it(uses.returned):
            for call in program.calls_to(function):
                yield _Value(call.caller, Symbolic("result", call.address))

    def _follow_word(self, word: _Word) -> Iterator[_Fact]:
        program, (function, place, state) = self._program, word
        base, offset, stride = place
        uses, reach = self._uses(function), self._reach(function, place)
        if state == "written":
            yield from self._seen_by_callers(function, place)
        for other, address in uses.loaded_through.get(base, ()):
            is_near = base or 0 <= offset - other.offset < reach
            if is_near and overlaps(offset, stride, other.offset, other.stride):
                # A load from a constant shows in the code as its value.
                is_fixed = isinstance(address, int) and program.layout.constant_word(address)
                loaded: Value = is_fixed or Symbolic("loaded", address)
                yield _Value(function, loaded)
                if other.stride:
                    yield from self._copies(function, loaded, offset - other.offset)

        def distances(index: "Index[T]") -> "Iterator[tuple[int, T]]":
            """How far the word lies above each pointer that is to its structure."""
            for other, use in index.get(base, ()):
                if 0 <= offset - other.offset < reach:
                    yield (offset - other.offset) % (other.stride or LARGEST_STRUCTURE), use

        own = reach
        if base == STACK_AT_ENTRY:
            # A local starts at the nearest address below that is taken, or at the one before.
            starts = sorted(slot for slot in program.flow(function).escaped if slot <= offset)[-2:]
            own = offset - starts[0] if starts else reach
        if state != "nearby":
            kind: Literal["table", "member"] = "table" if state == "initial" else "member"
            yield from (Home(kind, d, stride) for d, _ in distances(uses.leaving) if d <= own)
        for distance, (call, position) in distances(uses.passed):
            if call.target:
                inner = Location(program.parameter(position), distance, stride)
                below = "nearby" if distance > own else "given" if state == "written" else state
                yield from self._given_to(call, position, inner, below)

    def _copies(self, function: int, element: Value, distance: int) -> Iterator[_Word]:
        """A loop that copies one array or structure to another keeps each word's place."""
        for where, what in self._program.flow(function).stores.values():
            for at in self.locations(function, where) if what == element else ():
                if at.stride and at.base:
                    yield _Word(function, Location(at.base, at.offset + distance), "written")

    def _reach(self, function: int, place: Location) -> int:
        """How far below a word its structure may start."""
        if place.base is None:
            return max(place.offset - (self._words_of(place.offset).start or place.offset), 0) + 1
        if place.base != STACK_AT_ENTRY:
            return LARGEST_STRUCTURE
        below = (slot for slot in self._program.flow(function).escaped if slot <= place.offset)
        return max(_LARGEST_LOCAL, place.offset - max(below, default=place.offset) + 1)

    def _given_to(self, call: Call, position: int, at: Location, state: _State) -> Iterator[_Fact]:
        program, target = self._program, call.target or 0
        if not any(name in program.layout.name(target) for name in _COPIERS):
            yield _Word(target, at, state)
        elif position == 1:
            size = program.argument(call, 2)
            if not isinstance(size, int) or at.offset < size:
                copies = self.locations(call.caller, plus(program.argument(call, 0), at.offset))
                yield from (_Word(call.caller, copy, "written") for copy in copies)

    def _seen_by_callers(self, function: int, place: Location) -> Iterator[_Fact]:
        program, (base, offset, stride) = self._program, place
        if base is None:
            yield from self._follow_static(place, is_initial=False)
        elif isinstance(register := loaded_from(base), int) and not program.firmware.section_at(
            register
        ):
            return  # a table of the hardware's
        elif base != STACK_AT_ENTRY and abs(offset) < LARGEST_STRUCTURE:
            position = program.parameter_position(base)
            is_known = position is not None and not self._addresses.is_taken(function)
            yield Home("member" if is_known else "unknown", offset, stride)
            for call in program.calls_to(function) if position is not None else ():
                address = plus(program.argument(call, position or 0), offset)
                for outer in self.locations(call.caller, address):
                    yield _Word(
                        call.caller, outer._replace(stride=stride or outer.stride), "written"
                    )
