"""Follows values through one function: its stack pointer, and what it calls and stores."""

import heapq
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, cast

from tflm_lint.arch.instructions import (
    DESTINATION,
    STACK_POINTER,
    WORD,
    WORD_MASK,
    Instruction,
    Operand,
    Step,
    signed,
)
from tflm_lint.code.body import Block, Body
from tflm_lint.code.values import (
    STACK_AT_ENTRY,
    Symbolic,
    Value,
    alternatives,
    compute,
    either,
    index,
    plus,
    stack_offset,
    stride_of,
)
from tflm_lint.core.graphs import postorder

if TYPE_CHECKING:
    from tflm_lint.code.program import Program

# Registers by name, and the words of the stack by their offset from the stack pointer at entry.
State = dict[str | int, Value]
_MOST_VISITS = 40
_ACCESSES = frozenset(["load", "store", "store-part", "clobber"])  # a narrow load is a "clobber"
_SUMS = _ACCESSES | {"add", "sub"}
_FROM_ELSEWHERE = ("entry", "loaded", "result")


class Site(NamedTuple):
    """The registers and the stack at a call, or on leaving the function."""

    instruction: Instruction
    depth: int
    state: State

    def stack_word(self, offset: int) -> Value:
        """The word that lies `offset` bytes above the stack pointer."""
        unknown = Symbolic("unknown", (self.instruction.address, offset))
        return self.state.get(offset - self.depth, unknown)


@dataclass
class Flow:
    """What one function does with its stack, and which values it passes and stores."""

    frame: int = 0
    is_dynamic: bool = False  # the stack pointer moves by an amount that the code does not show
    moves_stack: bool = False  # start-up code and schedulers go over to another stack
    needs_values: bool = False  # a run that follows the stack pointer alone cannot tell
    # By the instruction's address and its destination, which is None for a pointer or a return.
    sites: dict[tuple[int, int | None], Site] = field(default_factory=dict)
    stores: dict[tuple[int, str], tuple[Value, Value]] = field(default_factory=dict)  # where, what
    indexed: set[Value] = field(default_factory=set)  # pointers that reach places not known
    merged: set[Value] = field(default_factory=set)  # those that merge into an unknown one
    # The address that each step reads or writes, and the values that make up each unknown one.
    accesses: dict[tuple[int, Step], Value] = field(default_factory=dict)
    parts: dict[object, Collection[Value]] = field(default_factory=dict)
    escaped: set[int] = field(default_factory=set)  # stack slots that pointers may lead to
    trap_vectors: dict[int, Value] = field(default_factory=dict)


class FlowAnalysis:
    """The abstract interpreter. With `values` off it follows only the stack, and is far faster."""

    def __init__(self, program: "Program", body: Body, values: bool) -> None:
        self._program = program
        self._layout = program.layout
        self._decoder = program.decoder
        self._body = body
        self._values = values
        self._flow = Flow()
        self._deepened: set[int] = set()  # the loops that have been entered again with less stack

    def run(self) -> Flow:
        blocks = self._body.blocks(self._program.returns)
        finished = postorder(
            self._body.entry, lambda s: blocks[s].successors if s in blocks else ()
        )
        order = [start for start in finished if start in blocks][::-1]
        rank = {start: number for number, start in enumerate(order)}
        arrivals: dict[int, dict[int, State]] = {self._body.entry: {-1: self._entry_state()}}
        before: dict[int, State] = {}
        visits = [0] * len(order)
        # A branch back waits for the next sweep, or each would start a large loop over again.
        waiting = [(0, 0)] if order else []
        while waiting:
            sweep, number = turn = heapq.heappop(waiting)
            if waiting and waiting[0] == turn:  # several ways in have changed; once will do
                continue
            start = order[number]
            state = self._merge(start, number, arrivals[start], before.get(start))
            if state == before.get(start):
                continue
            visits[number] += 1
            if visits[number] > _MOST_VISITS:
                self._flow.is_dynamic = True
                continue
            before[start] = state
            state = dict(state)
            self._run(blocks[start], state)
            for successor in blocks[start].successors:
                if successor in rank:
                    arrivals.setdefault(successor, {})[number] = state
                    heapq.heappush(waiting, (sweep + (rank[successor] <= number), rank[successor]))
        return self._flow

    def _entry_state(self) -> State:
        state: State = {STACK_POINTER: STACK_AT_ENTRY}
        if self._values:
            for register in (*self._decoder.argument_registers, *self._decoder.link_registers):
                state[register] = Symbolic("entry", register)
            state.update(self._decoder.fixed_registers.items())
        return state

    def _merge(self, start: int, rank: int, arrivals: dict[int, State], old: State | None) -> State:
        first, *others = arrivals.values()
        if not others:
            return first
        entering = [state for source, state in arrivals.items() if source < rank]
        is_loop = len(entering) < len(arrivals)
        # At the head of a loop, what has once differed stays so. That makes the loop settle.
        compared = [*others, old] if is_loop and old else others
        # Most values are the very same object, which is far quicker to see.
        differing = {
            key
            for state in compared
            for key, value in first.items()
            if (other := state.get(key)) is not value and other != value
        }
        merged = dict(first)
        for key in differing:
            if any(key not in state for state in others):
                del merged[key]
                continue
            values = {state[key] for state in arrivals.values()}
            if key == STACK_POINTER:
                merged[key] = min(values, key=lambda value: stack_offset(value) or 0)
                if is_loop and old and merged[key] != old[key] and start in self._deepened:
                    self._flow.is_dynamic, merged[key] = True, old[key]  # each round pushes more
                elif is_loop and old and merged[key] != old[key]:
                    self._deepened.add(start)
            elif is_loop:
                initial = {state[key] for state in entering}
                merged[key] = _in_loop((start, key), initial, values, (old or {}).get(key))
                self._note_advancing(initial, values)
            else:
                merged[key] = either(values, (start, key))
            if merged[key] == Symbolic("unknown", (start, key)):
                self._flow.merged |= values
                self._flow.parts[start, key] = values
        return merged

    def _note_advancing(self, initial: set[Value], values: set[Value]) -> None:
        """A pointer that a loop moves on reaches places that are not known."""
        moved = {value.base for value in values - initial if isinstance(value, Symbolic)}
        for value in initial:
            if isinstance(value, Symbolic) and value.base in moved:
                self._note_indexed(value)

    def _note_indexed(self, pointer: Value) -> None:
        self._flow.indexed.add(pointer)
        self._escape(pointer)

    def _run(self, block: Block, state: State) -> None:
        """Apply a block to `state`."""
        values, frame_pointer = self._values, self._decoder.frame_pointer
        for instruction in block.instructions:
            for step in instruction.steps:
                if values or step.register == STACK_POINTER:
                    self._apply(step, state, instruction.address)
                elif step.register == frame_pointer and not step.operation.startswith("store"):
                    _follow_frame_pointer(step, state)
            if instruction.control != "next":
                self._record(instruction, instruction.target, state)
                self._after_call(instruction, state)
        for successor in block.successors:
            if self._body.is_tail_call(successor):
                self._record(block.instructions[-1], successor, state)

    def _record(self, instruction: Instruction, destination: int | None, state: State) -> None:
        depth = -(stack_offset(state[STACK_POINTER]) or 0)
        self._flow.sites[instruction.address, destination] = Site(instruction, depth, dict(state))

    def _after_call(self, call: Instruction, state: State) -> None:
        if call.calls_prologue and call.target is not None:
            size = self._program.prologue_size(call.target)
            self._move_stack(plus(state[STACK_POINTER], -size), state)
        elif self._values and len(call.successors) == 1:  # a switch helper keeps the registers
            for register in self._decoder.argument_registers:
                self._escape(state.get(register))
            for register in self._decoder.scratch_registers:
                state.pop(register, None)
            state[self._decoder.argument_registers[0]] = Symbolic("result", call.address)
            self._forget_escaped(state)
        state.pop(DESTINATION, None)

    def _escape(self, value: Value | None) -> None:
        if (offset := stack_offset(value)) is not None:
            self._flow.escaped.add(offset & ~3)

    def _forget_escaped(self, state: State) -> None:
        """A callee may write any object whose address it has, and its extent is not known.

        The run of known words at its start goes, and so does any function pointer above it.
        """
        for offset in self._flow.escaped:
            while state.pop(offset, None) is not None and not _is_saved(state.get(offset + WORD)):
                offset += WORD
        self._forget_functions(state, min(self._flow.escaped, default=0))

    def _forget_functions(self, state: State, lowest: int) -> None:
        """Drop the function pointers, null ones too, that lie on the stack from `lowest` up."""
        for key, value in list(state.items()):
            is_above = isinstance(key, int) and key >= lowest and isinstance(value, int)
            if is_above and (not value or self._layout.function_at(cast("int", value))):
                del state[key]

    def _read(self, operand: Operand, state: State, address: int) -> Value:
        if isinstance(operand, int):
            return operand & WORD_MASK
        value = state.get(operand)
        if value is None:
            value = 0 if operand == "zero" else Symbolic("unknown", (address, operand))
            state[operand] = value
        return value

    def _apply(self, step: Step, state: State, address: int) -> None:
        operation, register = step.operation, step.register
        left, right = self._read(step.left, state, address), self._read(step.right, state, address)
        identity = (address, register)
        if isinstance(left, Symbolic) and isinstance(right, Symbolic):
            # Either may be an array, which is now reached at places that are not known.
            self._note_indexed(left)
            self._note_indexed(right)
            if operation in _SUMS:
                self._flow.parts[identity] = (left, right)
        if operation == "set-vector":
            self._flow.trap_vectors[address] = self._read(register, state, address)
            return
        if operation not in _ACCESSES:
            value = compute(operation, left, right, identity)
        else:
            where = self._flow.accesses[address, step] = compute("add", left, right, identity)
            if operation.startswith("store"):
                self._store(step, where, state, address)
                return
            is_word = operation == "load"
            value = self._load(where, state) if is_word else Symbolic("unknown", (address, step))
        if register == STACK_POINTER:
            self._move_stack(value, state)
        else:
            state[register] = value

    def _load(self, address: Value, state: State) -> Value:
        offset = stack_offset(address)
        if offset is not None:
            return state.setdefault(offset, Symbolic("loaded", address))
        word = self._layout.constant_word(address) if isinstance(address, int) and address else None
        return Symbolic("loaded", address) if word is None else word

    def _store(self, step: Step, where: Value, state: State, address: int) -> None:
        is_word = step.operation == "store"
        value = self._read(step.register, state, address)
        offset = stack_offset(where)
        if offset is None:
            self._escape(value)
            if is_word and self._flow.escaped and _may_be_local(where):
                self._forget_functions(state, -self._flow.frame)
        elif is_word and offset % WORD == 0:
            state[offset] = value
        else:
            state.pop(offset & ~3, None)
        if is_word:
            self._flow.stores[address, step.register] = (where, value)

    def _move_stack(self, value: Value, state: State) -> None:
        offset = stack_offset(value)
        if offset is not None:
            offset = min(offset, 0) if self._flow.moves_stack else offset
            state[STACK_POINTER] = plus(STACK_AT_ENTRY, offset)
            self._flow.frame = max(self._flow.frame, -offset)
        elif not self._values:
            self._flow.needs_values = True
        elif all(isinstance(v, int) or v.kind in _FROM_ELSEWHERE for v in alternatives(value)):
            self._flow.moves_stack = True
            state[STACK_POINTER] = STACK_AT_ENTRY
        else:
            self._flow.is_dynamic = True


def _may_be_local(address: Value) -> bool:
    """An element of a local array, or one of several locals, has no offset that is known."""
    return isinstance(address, Symbolic) and address.kind in ("unknown", "choice")


def _is_saved(value: Value | None) -> bool:
    """A register that the function was entered with, which is no part of the object below it."""
    return isinstance(value, Symbolic) and value.kind == "entry" and stack_offset(value) is None


def _follow_frame_pointer(step: Step, state: State) -> None:
    source = state.get(step.left) if isinstance(step.left, str) else None
    if step.operation == "add" and isinstance(step.right, int) and stack_offset(source) is not None:
        state[step.register] = plus(source or 0, step.right)
    else:
        state.pop(step.register, None)


def _in_loop(identity: object, initial: set[Value], values: set[Value], old: Value | None) -> Value:
    """A constant that each round merely advances is an index; anything else is unknown."""
    start, later = next(iter(initial)), values - initial
    if len(initial) > 1 or not isinstance(start, int):
        return Symbolic("unknown", identity)
    if old == start:
        strides = {signed(value - start) if isinstance(value, int) else 0 for value in later}
        if len(strides) == 1 and 0 not in strides:
            return index(identity, strides.pop(), signed(start))
    elif isinstance(old, Symbolic) and old.kind == "index" and old.offset == signed(start):
        stride = stride_of(old)
        if later <= {old, plus(old, stride), plus(start, stride)}:
            return old
    return Symbolic("unknown", identity)
