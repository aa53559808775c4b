"""Which layout of `TfLiteTensor` a function was compiled for, by the fields that it uses.

    offset                       4                 8        16          20      40 and up
    TF_LITE_STATIC_MEMORY        quantization      scale    data        dims
    without it                   data              dims     zero point          more fields

Only pointers are followed, and of them only the data is ever written, or read byte by byte.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tflm_lint.arch.instructions import (
    STACK_POINTER,
    WORD,
    WORD_MASK,
    Instruction,
    Step,
    signed,
)
from tflm_lint.code.program import Program
from tflm_lint.linked.api import TflmApi, is_library_code, parameter_types

_IS_STATIC_IF_POINTER = {8: False, 16: True, 20: True}
_IS_STATIC_IF_DATA = {4: False, 16: True}
_ONLY_WITHOUT_THE_FLAG = range(40, 64)
_DEEPEST_CALL = 3
_MOST_INSTRUCTIONS = 50_000


class _Pointer(NamedTuple):
    """An `offset` into a tensor, into the stack or from zero; or a tensor's field at `offset`."""

    into: Literal["tensor", "field", "stack", "memory"]
    offset: int = 0


# Registers by name, and words of the stack and of memory by the pointer to them.
_State = dict[str | _Pointer, _Pointer]


def application_layouts(program: Program, api: TflmApi) -> dict[bool, str]:
    """The symbol of a function for each layout in use; True is that of `TF_LITE_STATIC_MEMORY`."""
    getters = {s.address for _, s in api.matching("MicroInterpreter::(input|output)")}
    invoke = [symbol.address for symbol in api.symbols("MicroInterpreter::Invoke")]
    tracer = _Tracer(program, getters)
    # Those that get tensors go first, since they leave them in variables for the others.
    for target in (*sorted(getters), *invoke):
        for caller in sorted({call.caller for call in program.calls_to(target)}):
            tracer.follow(caller, {})
    return {layout: program.layout.name(function) for function, layout in tracer.layouts.items()}


def library_layout(program: Program, api: TflmApi) -> bool | None:
    """From the function that fills a tensor in. This only ever shows the larger layout."""
    tracer = _Tracer(program, set())
    for _, symbol in api.matching(
        r"internal::Initialize(TfLiteTensorFromFlatbuffer|RuntimeTensor)"
    ):
        position = len(parameter_types(symbol)) - 1
        registers = program.decoder.argument_registers
        slot = _Pointer("stack", WORD * (position - len(registers)))
        place = registers[position] if position < len(registers) else slot
        tracer.follow(symbol.address, {place: _Pointer("tensor")})
    return False if False in tracer.layouts.values() else None


class _Tracer:
    """Visits each instruction once, with the values of the first path that reaches it."""

    def __init__(self, program: Program, getters: set[int]) -> None:
        self.layouts: dict[int, bool] = {}
        self._program = program
        self._getters = getters
        self._variables: _State = {}
        self._steps_left = _MOST_INSTRUCTIONS

    def follow(
        self, function: int, arguments: _State, owner: int | None = None, depth: int = 0
    ) -> _Pointer | None:
        """What the function returns. `owner` is the one that took a field out of its tensor."""
        decoder, code = self._program.decoder, self._program.body(function).instructions
        fixed: _State = {
            name: _Pointer("memory", value) for name, value in decoder.fixed_registers.items()
        }
        waiting: list[tuple[int, _State]] = [
            (function, {**fixed, **arguments, STACK_POINTER: _Pointer("stack")})
        ]
        visited, result = set(), None
        while waiting and self._steps_left:
            address, state = waiting.pop()
            if address in visited or address not in code:
                continue
            visited.add(address)
            self._steps_left -= 1
            instruction = code[address]
            for is_static in self._execute(instruction, state, owner or function, depth):
                self.layouts.setdefault(owner or function, is_static)
            if instruction.control in ("return", "jump-pointer"):
                result = result or state.get(decoder.argument_registers[0])
            waiting += [(successor, dict(state)) for successor in instruction.successors]
        return result

    def _execute(
        self, instruction: Instruction, state: _State, owner: int, depth: int
    ) -> Iterator[bool]:
        for step in instruction.steps:
            value = _sum(step, state)
            # A narrow load is a "clobber" that keeps its address.
            if step.operation in ("load", "store", "store-part", "clobber"):
                yield from _evidence(value, is_data=step.operation != "load")
            if step.operation in ("load", "store", "store-part"):
                self._transfer(step, value, state)
            else:
                _assign(state, step.register, value if step.operation in ("add", "sub") else None)
        if instruction.control in ("call", "call-pointer") and not instruction.calls_prologue:
            yield from self._call(instruction.target, state, owner, depth)

    def _transfer(self, step: Step, address: _Pointer | None, state: _State) -> None:
        holder = self._variables if address and address.into == "memory" else state
        if step.operation == "load":
            is_field = address is not None and address.into == "tensor"
            loaded = address and (
                _Pointer("field", address.offset) if is_field else holder.get(address)
            )
            _assign(state, step.register, loaded)
        elif address and address.into == "stack":
            _assign(state, address, state.get(step.register) if step.operation == "store" else None)
        elif (
            address and address.into == "memory" and state.get(step.register) == _Pointer("tensor")
        ):
            holder[address] = _Pointer("tensor")

    def _call(self, target: int | None, state: _State, owner: int, depth: int) -> Iterator[bool]:
        decoder = self._program.decoder
        first = decoder.argument_registers[0]
        passed: _State = {
            register: value
            for register in decoder.argument_registers
            if (value := state.get(register)) and value.into in ("tensor", "field")
        }
        name = "" if target is None else self._program.layout.name(target)
        result = None
        if target in self._getters:
            result = _Pointer("tensor")
        elif any(writer in name for writer in ("memcpy", "memset", "memmove", "memclr")):
            yield from _evidence(passed.get(first), is_data=True)
        elif target and passed and depth < _DEEPEST_CALL and not is_library_code(name):
            result = self.follow(target, passed, owner, depth + 1)
        for register in decoder.scratch_registers:
            state.pop(register, None)
        _assign(state, first, result if result and result.into != "stack" else None)


def _sum(step: Step, state: _State) -> _Pointer | None:
    left, right = (
        _Pointer("memory", operand) if isinstance(operand, int) else state.get(operand)
        for operand in (step.left, step.right)
    )
    if (
        step.operation != "sub"
        and not (left and left.into != "memory")
        and right
        and right.into != "memory"
    ):
        left, right = right, left
    if left and left.into == "field":  # any place in an array is as good as its start
        return left if right is None or right.into == "memory" else None
    if left is None or right is None or right.into != "memory":
        return None
    offset = left.offset + (-right.offset if step.operation == "sub" else right.offset)
    return _Pointer(left.into, offset & WORD_MASK if left.into == "memory" else signed(offset))


def _evidence(address: _Pointer | None, is_data: bool) -> Iterator[bool]:
    table = _IS_STATIC_IF_DATA if is_data else _IS_STATIC_IF_POINTER
    if address and address.into == "field" and address.offset in table:
        yield table[address.offset]
    elif address and address.into == "tensor" and address.offset in _ONLY_WITHOUT_THE_FLAG:
        yield False


def _assign(state: _State, place: str | _Pointer, value: _Pointer | None) -> None:
    if value is None:
        state.pop(place, None)
    else:
        state[place] = value
