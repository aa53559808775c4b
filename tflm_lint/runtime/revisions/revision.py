"""What differs from one revision of TFLM to the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple


class Struct(NamedTuple):
    """The size of a C structure on a 32-bit target."""

    size: int  # with short enums and TF_LITE_STATIC_MEMORY
    alignment: int = 4
    long_enums: int | None = None  # the size with 4-byte enums, where it differs
    dynamic: int | None = None  # the size without TF_LITE_STATIC_MEMORY, where it differs
    compression: int = 0  # what USE_TFLM_COMPRESSION adds


@dataclass(frozen=True)
class Revision:
    """A revision whose memory is modelled. A later one is a `dataclasses.replace` of it."""

    date: date
    structs: Mapping[str, Struct]
