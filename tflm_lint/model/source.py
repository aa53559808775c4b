"""A model together with where it came from."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tflm_lint.model.graph import Model
from tflm_lint.report import Location


class ArrayDeclaration(NamedTuple):
    """How C or C++ source declares a model's bytes."""

    name: str
    location: Location
    is_const: bool
    alignment: int | None  # 1 when none is asked for, None behind a macro that cannot be read
    length_constant: int | None = None
    length_location: Location | None = None
    length_name: str | None = None


class ExportedArena(NamedTuple):
    """The arena that a library which was exported with its model asks for."""

    size: int
    location: Location


@dataclass(frozen=True)
class ModelSource:
    """A model file, a C array, or a model inside firmware."""

    name: str  # the symbol as users wrote it, or the path as given
    model: Model | None  # None when it is corrupt, or known only from a map
    size: int
    sha256: str | None
    problem: str | None = None  # why an embedded model cannot be loaded
    path: str | None = None  # of a model file or C array
    array: ArrayDeclaration | None = None
    symbol: str | None = None  # as the linker spells it
    address: int | None = None  # where the firmware reads it
    load_address: int | None = None
    replaces: "ModelSource | None" = None  # what the image really holds, under `--what-if`
    is_compiled: bool = False  # to code, by Edge Impulse's EON: there is no flatbuffer
    exported_arena: ExportedArena | None = None


def named_apart(
    sources: Sequence[ModelSource], longer_name: Callable[[ModelSource], str | None]
) -> tuple[ModelSource, ...]:
    """Findings and baselines tell models apart by name, and two files may each have a `g_model`."""
    uses = Counter(source.name for source in sources)
    return tuple(
        replace(s, name=longer_name(s) or s.name) if uses[s.name] > 1 else s for s in sources
    )
