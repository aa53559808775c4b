"""Library routines that some chips keep in ROM, where the image does not have them."""

import math
import operator
import struct
from collections.abc import Callable, Iterator
from functools import partial

from tflm_lint.arch.instructions import WORD
from tflm_lint.platforms.interface import Platform
from tflm_lint.replay.machine import Machine

Routine = Callable[[Machine], None]

# GCC's names for machine modes, and the same types in the notation of `struct`.
_REALS = {"sf": "f", "df": "d"}
_INTEGERS = {"si": "i", "di": "q"}
_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


def arithmetic(takes: str, gives: str, function: Callable[..., float]) -> Routine:
    """A function of numbers that are passed in core registers. Types are as in `struct`."""
    count = struct.calcsize(f"<{takes}") // WORD

    def compute(machine: Machine) -> None:
        operands = struct.unpack(f"<{takes}", struct.pack(f"<{count}I", *machine.arguments(count)))
        try:
            result = struct.pack(f"<{gives}", function(*operands))
        except (ArithmeticError, ValueError, struct.error):
            result = struct.pack(f"<{gives}", math.inf if gives in "fd" else 0)
        for position, (word,) in enumerate(struct.iter_unpack("<I", result)):
            machine.set_argument(position, word)

    return compute


def quotient(dividend: int, divisor: int) -> int:
    """As in C, which rounds towards zero."""
    magnitude = abs(dividend) // abs(divisor)
    return magnitude if (dividend < 0) == (divisor < 0) else -magnitude


def memset(machine: Machine) -> None:
    to, value, size = machine.arguments(3)
    machine.memory.fill(to, value & 0xFF, size)


def memcpy(machine: Machine) -> None:
    to, source, size = machine.arguments(3)
    machine.memory.write(to, machine.memory.read(source, size))


count_ones = arithmetic("I", "I", int.bit_count)
leading_zeros = arithmetic("I", "I", lambda word: 32 - word.bit_length())
trailing_zeros = arithmetic("I", "I", lambda word: (word & -word).bit_length() - 1 if word else 32)


def install(machine: Machine, address: int, routine: Routine) -> None:
    machine.memory.add_rom(address, machine.emulator.return_instruction)
    machine.watch(address, partial(routine, machine))


class RomLibrary(Platform):
    """libgcc and the string functions at absolute symbols, as on Espressif's chips."""

    def install_rom(self, machine: Machine) -> None:
        for name, routine in (*_string_routines(), *_integer_routines(), *_real_routines()):
            address = self.firmware.address_of(name)
            if address and not self.firmware.section_at(address):
                install(machine, address & ~machine.arch.code_bit, routine)


def _order(left: bytes | str | float, right: bytes | str | float) -> int:
    return int(operator.gt(left, right)) - int(operator.lt(left, right))


def _string_routines() -> Iterator[tuple[str, Routine]]:
    def memcmp(machine: Machine) -> None:
        left, right, size = machine.arguments(3)
        read = machine.memory.read
        machine.set_argument(0, _order(read(left, size), read(right, size)))

    def strcmp(machine: Machine, is_bounded: bool = False) -> None:
        length = machine.argument(2) if is_bounded else None
        left, right = (machine.memory.text(at)[:length] for at in machine.arguments(2))
        machine.set_argument(0, _order(left, right))

    def strlen(machine: Machine) -> None:
        machine.set_argument(0, len(machine.memory.text(machine.argument(0))))

    yield from (("memset", memset), ("memcpy", memcpy), ("memmove", memcpy), ("memcmp", memcmp))
    yield from (("strlen", strlen), ("strcmp", strcmp))
    yield "strncmp", partial(strcmp, is_bounded=True)


def _integer_routines() -> Iterator[tuple[str, Routine]]:
    yield from {"__popcountsi2": count_ones, "__clzsi2": leading_zeros}.items()
    yield "__ctzsi2", trailing_zeros
    yield "__ashldi3", arithmetic("Qi", "Q", lambda value, bits: (value << bits % 64) % 2**64)
    yield "__ashrdi3", arithmetic("qi", "q", operator.rshift)
    yield "__lshrdi3", arithmetic("Qi", "Q", operator.rshift)
    for prefix, code in (("", "q"), ("u", "Q")):
        yield f"__{prefix}divdi3", arithmetic(2 * code, code, quotient)
        yield f"__{prefix}moddi3", arithmetic(2 * code, code, lambda a, b: a - quotient(a, b) * b)


def _real_routines() -> Iterator[tuple[str, Routine]]:
    yield "__extendsfdf2", arithmetic("f", "d", float)
    yield "__truncdfsf2", arithmetic("d", "f", float)
    for mode, real in _REALS.items():
        for name, function in _ARITHMETIC.items():
            yield f"__{name}{mode}3", arithmetic(2 * real, real, function)
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            yield f"__{name}{mode}2", arithmetic(2 * real, "i", _order)
        yield f"__unord{mode}2", arithmetic(2 * real, "i", lambda a, b: math.isnan(a + b))
        for width, integer in _INTEGERS.items():
            yield f"__fix{mode}{width}", arithmetic(real, integer, math.trunc)
            yield f"__fixuns{mode}{width}", arithmetic(real, integer.upper(), math.trunc)
            yield f"__float{width}{mode}", arithmetic(integer, real, float)
            yield f"__floatun{width}{mode}", arithmetic(integer.upper(), real, float)
