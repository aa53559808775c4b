"""What replay saw."""

from dataclasses import dataclass
from typing import NamedTuple

from tflm_lint.linked.construction import Construction


@dataclass(frozen=True)
class Measurement:
    """One model put through the firmware's own `AllocateTensors()`."""

    allocates: bool  # in an arena that is large enough
    fits: bool | None = None  # in the arena that the firmware really passes
    head: int | None = None
    tail: int | None = None
    used: int | None = None
    minimum: int | None = None
    minimum_without_scratch: int | None = None
    scratch: tuple[tuple[int, int, int], ...] = ()  # subgraph, operator index, bytes
    message: str | None = None  # what the runtime logged when allocation failed


@dataclass(frozen=True)
class ReplayedInterpreter:
    """One interpreter of the firmware, and what each model needs in it."""

    construction: Construction
    embedded: Measurement | None  # of the model that the firmware passes
    supplied: tuple[Measurement | None, ...] = ()  # of each model given, in order


class Replay(NamedTuple):
    """The result of replaying an image."""

    interpreters: tuple[ReplayedInterpreter, ...] = ()
    skipped: str | None = None  # why there are no interpreters
