"""TFLM's C++ namespace. No other module spells it."""

import re

from tflm_lint.image.names import qualified_name

# Vendors rename it, to `tflite_micro` for one, so as to link two copies.
NAMESPACE = "tflite"
_PREFIX = re.compile(NAMESPACE + r"\w*::")


def without_namespace(qualified: str) -> str | None:
    """`MicroInterpreter::Invoke` for a qualified name in TFLM, and None for any other."""
    prefix = _PREFIX.match(qualified)
    return qualified[prefix.end() :] if prefix else None


def tflm_name(symbol: str) -> str | None:
    """The same for a name as the linker spells it."""
    return without_namespace(qualified_name(symbol)) if NAMESPACE in symbol else None


def is_tflm(symbol: str) -> bool:
    return tflm_name(symbol) is not None


def mentions_tflm(symbol: str) -> bool:
    """Whether it is TFLM's, or has one of TFLM's types in its signature."""
    return NAMESPACE in symbol or "TfLite" in symbol
