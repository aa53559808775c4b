"""The interrupt vectors of an Xtensa image."""

import re

from tflm_lint.arch.interface import Vectors, VectorSymbols
from tflm_lint.code.origins import Origins

# The hardware fixes where the vectors lie, and every port names them as Cadence's does.
# Interrupts of level 1 arrive as user exceptions.
_INTERRUPT_VECTOR = re.compile(r"_(?:Level\d(?:Interrupt)?|UserException)Vector")


def find_vectors(origins: Origins, symbols: VectorSymbols) -> Vectors:
    named = origins.program.firmware.symbols
    handlers = {symbol.address for symbol in named if _INTERRUPT_VECTOR.fullmatch(symbol.name)}
    return Vectors(origins.program.entry, tuple(sorted(handlers)))
