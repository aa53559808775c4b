"""Single-precision arithmetic on the bits that the FPU's registers hold."""

import math
import struct
from collections.abc import Callable

from tflm_lint.arch.emulator import EmulationError

# Division and square root are sequences of steps, and only a sequence's last result is defined.
# A register holds this in between, so that any other use of it stops the emulator.
UNDEFINED = -1 << 40

_FLOAT, _BITS, _DOUBLE = struct.Struct("<f"), struct.Struct("<I"), struct.Struct("<d")
_NAN, _INFINITY, _SIGN = 0x7FC0_0000, 0x7F80_0000, 0x8000_0000


def defined(bits: int) -> int:
    if bits < 0:
        raise EmulationError("the emulator does not have the FPU's single steps of a division")
    return bits


def real(bits: int) -> float:
    value: float = _FLOAT.unpack(_BITS.pack(defined(bits)))[0]
    return value


def single(value: float) -> int:
    """Rounded to the nearest. A double has enough bits that rounding twice changes nothing."""
    if math.isnan(value):
        return _NAN
    try:
        return int(_BITS.unpack(_FLOAT.pack(value))[0])
    except OverflowError:
        return _INFINITY | (_SIGN if value < 0 else 0)


def fused(addend: float, product: float) -> int:
    """The sum, rounded once. An inexact double is made odd, so that it cannot look like a tie."""
    total = addend + product
    error = math.fsum((addend, product, -total)) if math.isfinite(total) else 0
    if error and not _DOUBLE.pack(total)[0] & 1:
        total = math.nextafter(total, math.copysign(math.inf, error))
    return single(total)


def divide(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


def root(value: float) -> float:
    return math.sqrt(value) if value >= 0 else math.nan


def to_signed(value: float, rounding: Callable[[float], int]) -> int:
    if not -(2**31) <= value < 2**31:
        return _SIGN if value < 0 else _SIGN - 1
    return rounding(value) & 0xFFFF_FFFF


def to_unsigned(value: float) -> int:
    if math.isnan(value) or value >= 2**32:
        return 0xFFFF_FFFF
    return int(value) if value >= 0 else to_signed(value, math.trunc)
