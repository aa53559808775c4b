"""What the code stores in its global variables, and which of them it hands out a pointer to."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import count, takewhile

from tflm_lint.arch.instructions import DESTINATION, WORD, WORD_MASK
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Symbolic, Value, alternatives, loaded_from, stack_offset
from tflm_lint.core.graphs import reachable
from tflm_lint.image.firmware import Symbol

# Code builds an address from its upper half, or from an anchor that several variables share.
_REACH_BELOW = 0x1_0000
_REACH_ABOVE = 0x1000
_LOW_BITS = 0xFFF
# Short routines in assembly may share a pool of literals, which lies outside them.
_LONGEST_WITHOUT_POOL = 256

Parameter = tuple[int, int]  # a function, and the position of one of its arguments
Output = tuple[Value, Parameter | None]  # what leaves a function, and where to, if that is known


class Variables:
    """An index of the stores to global variables, and of where their addresses go."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._firmware = program.firmware
        self._outputs = cache(self._each_output)
        self._writable = [
            section
            for section in self._firmware.sections
            if not program.layout.is_constant(section.address)
        ]

    def stored_in(self, address: int | None, variable: Symbol) -> Iterator[tuple[int, Value]]:
        """Each function that stores by name to this word of the variable, or to any, and what."""
        for function, where, what in self._stores.get(variable, ()):
            if address in (None, where) or not isinstance(where, int):
                yield function, what

    def escapes(self, variable: Symbol) -> bool:
        """Whether code may also write it through a pointer."""
        return (
            None in self._handed.get(variable, ())
            or variable in self._pointed_into
            or any(map(self._is_written_through, self._receivers(variable)))
        )

    def constants_written_through(self, variable: Symbol) -> set[int]:
        """What the functions that are given its address store there, as a constructor does."""
        return {
            what
            for function, position in self._receivers(variable)
            for where, what in self._program.flow(function).stores.values()
            if isinstance(what, int) and self._program.parameter_position(where) == position
        }

    def is_handed_out(self, function: int) -> bool:
        """Whether code builds a function's address without a literal, and passes it on."""
        pointer = function | self._program.arch.code_bit
        return any(
            value == pointer
            for builder in self._by_low_bits.get(pointer & _LOW_BITS, ())
            for value, _ in self._outputs(builder)
        )

    def _variable(self, function: int, value: Value) -> Symbol | None:
        """The variable that a value points into, at a fixed place or by an index."""
        address = value if isinstance(value, int) else value.offset & WORD_MASK
        section = next((s for s in self._writable if s.address <= address < s.end), None)
        # Start-up code names the first variable only to fill the section with its initial values.
        if section is None or (address == section.address and function in self._start_up):
            return None
        return self._firmware.symbol_at(address)

    @cached_property
    def _by_low_bits(self) -> dict[int, set[int]]:
        """The functions that end an address with these bits, as `movw` and `addi` do."""
        functions = defaultdict(set)
        for function in filter(self._builds_addresses, self._program.layout.functions):
            for step in self._program.body(function).steps():
                if step.operation == "add":
                    total = sum(part for part in (step.left, step.right) if isinstance(part, int))
                    functions[total & _LOW_BITS].add(function)
        return functions

    def _builds_addresses(self, function: int) -> bool:
        code = self._firmware.read(function, len(self._program.layout.extent(function)))
        return self._program.decoder.upper_half.search(code or b"") is not None

    @cached_property
    def _users(self) -> list[int]:
        """The functions that can name a variable, which spares following the rest."""
        starts = sorted(section.address - _REACH_BELOW for section in self._writable)
        ends = sorted(section.end + _REACH_ABOVE for section in self._writable)
        layout, decoder = self._program.layout, self._program.decoder

        def is_near(operand: int | str) -> bool:
            if isinstance(operand, str):
                return operand in decoder.fixed_registers
            return bisect_left(starts, operand & WORD_MASK) > bisect_left(ends, operand & WORD_MASK)

        def is_worth_decoding(function: int) -> bool:
            code = layout.extent(function)
            return (
                len(code) <= _LONGEST_WITHOUT_POOL
                or self._builds_addresses(function)
                or any(map(is_near, {function, *layout.words(code.start, code.stop)}))
            )

        return [
            function
            for function in filter(is_worth_decoding, layout.functions)
            if any(
                is_near(s.left) or is_near(s.right) for s in self._program.body(function).steps()
            )
        ]

    @cached_property
    def _start_up(self) -> set[int]:
        main = self._firmware.symbol("main")
        return {call.caller for call in self._program.calls_to(main.address)} if main else set()

    @cached_property
    def _stores(self) -> dict[Symbol, list[tuple[int, Value, Value]]]:
        stores = defaultdict(list)
        for function in self._users:
            for places, what in self._program.flow(function).stores.values():
                for where in alternatives(places):
                    if variable := self._variable(function, where):
                        stores[variable].append((function, where, what))
        return stores

    @cached_property
    def _handed(self) -> dict[Symbol, set[Parameter | None]]:
        """Where each variable's address leaves a function."""
        handed = defaultdict(set)
        for function in self._users:
            for value, receiver in self._outputs(function):
                if variable := self._variable(function, value):
                    handed[variable].add(receiver)
        return handed

    def _each_output(self, function: int) -> list[Output]:
        outputs = dict.fromkeys(self._find_outputs(function))
        return [(each, receiver) for value, receiver in outputs for each in alternatives(value)]

    def _find_outputs(self, function: int) -> Iterator[Output]:
        flow = self._program.flow(function)
        shared = min(flow.escaped, default=0)  # a callee can read the locals from here up
        for where, what in flow.stores.values():
            offset = stack_offset(where)
            if offset is None or shared <= offset < 0:
                yield what, None
        for value in self._program.results(function):
            yield value, None
        for value in flow.merged:
            if any(isinstance(each, int) for each in alternatives(value)):
                yield value, None
        for call in self._program.function(function).calls:
            yield from self._arguments(call)

    def _arguments(self, call: Call) -> Iterator[Output]:
        site, registers = self._program.site(call), self._program.decoder.argument_registers
        stacked = takewhile(site.state.__contains__, count(-site.depth, WORD))
        # The last registers often still point into the variable that the pointer came from.
        source = self._variable(call.caller, loaded_from(site.state.get(DESTINATION)) or 0)
        keys: list[str | int] = [*registers, *(stacked if call.target else ())]
        for position, value in enumerate(map(site.state.get, keys)):
            if value is None:
                continue
            if position < 2 or source is None or source != self._variable(call.caller, value):
                yield value, (call.target, position) if call.target else None

    def _receivers(self, variable: Symbol) -> set[Parameter]:
        """The parameters that its address is passed to, directly or not."""
        return reachable(filter(None, self._handed.get(variable, ())), self._passed_on)

    def _passed_on(self, parameter: Parameter) -> Iterator[Parameter]:
        function, position = parameter
        for value, receiver in self._outputs(function):
            if receiver and self._comes_from(value, position):
                yield receiver

    def _is_written_through(self, parameter: Parameter) -> bool:
        function, position = parameter
        flow = self._program.flow(function)
        leaving = [value for value, receiver in self._outputs(function) if receiver is None]
        written = [where for where, _ in flow.stores.values()]
        return any(self._comes_from(v, position) for v in (*leaving, *written, *flow.indexed))

    def _comes_from(self, value: Value, position: int) -> bool:
        return any(
            isinstance(each, Symbolic) and self._program.parameter_position(each.base) == position
            for each in alternatives(value)
        )

    @cached_property
    def _pointed_into(self) -> set[Symbol | None]:
        """The variables that another variable or a constant starts out pointing into."""
        words: set[int] = set()
        for symbol in self._firmware.symbols:
            if symbol.kind == "object":
                words.update(self._program.layout.words(symbol.address, symbol.end))
        return {
            self._firmware.symbol_at(word)
            for section in self._writable
            for word in filter(range(section.address, section.end).__contains__, words)
        }
