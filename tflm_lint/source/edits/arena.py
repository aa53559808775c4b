"""Finds the arena in the source, and resizes it together with the size that TFLM is told."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tflm_lint.source.constants import Constants
from tflm_lint.source.cpp.calls import Call, call_around, variable_in
from tflm_lint.source.cpp.declarations import Declaration, declared_by, size_of_type
from tflm_lint.source.cpp.project import is_header, name_of
from tflm_lint.source.cpp.syntax import Node, SourceFile
from tflm_lint.source.edits.patch import NoEditError, Patch
from tflm_lint.source.edits.sizes import Size, resize, unmatched
from tflm_lint.source.interpreters import (
    constructions,
    handovers,
    reaches_interpreter,
    references,
)
from tflm_lint.vocabulary import ARENA_ALIGNMENT

_ALLOCATES = re.compile(r"alloc|memalign|make_unique", re.IGNORECASE)
_SUBSCRIPTED = r"\b\w++(?=\s*+\[)|(?<=> )\w++"  # or after `std::array<...>`
_CLEARS = re.compile(r"memset|fill_n|bzero")


class Buffer(NamedTuple):
    """An array, or a pointer to what is allocated, and the expressions that size it."""

    variable: Declaration
    counts: tuple[Node, ...]
    unit: int  # the bytes in each thing that is counted
    size: int = 0  # in the image


class ArenaSource:
    """The code around an interpreter: `files` are those that may declare or pass its arena."""

    def __init__(self, constants: Constants, files: Sequence[SourceFile]) -> None:
        self._constants = constants
        self._project = constants.project
        self._files = files

    @cached_property
    def _own_files(self) -> list[SourceFile]:
        """Without the headers that only headers include: an SDK has many, and no arena in them."""
        units = [file for file in self._files if not is_header(file)] or self._files[:1]
        direct = (h for f in units for name in f.includes for h in self._project.header(f, name))
        own = {*units, *direct, *(file for file in self._files if "tflite" in file.text)}
        return [file for file in self._files if file in own]

    def named(self, variable: Declaration, size: int, is_bound: bool) -> Buffer:
        """`size` is that of the image's symbol, or with `is_bound` the most that it may be."""
        name, unit = name_of(variable), variable.element_size
        if not (variable.dimension and unit):
            raise NoEditError(f"`{name}` at {variable.node.place} is no plain array")
        sizes = (count * unit for count in self._constants.values(variable.dimension))
        if not any(0 <= size - each < (ARENA_ALIGNMENT if is_bound else 1) for each in sizes):
            raise unmatched(self._constants, variable.dimension, f"the size of `{name}`")
        return Buffer(variable, (variable.dimension,), unit, size)

    def unnamed(self, size: int, is_allocated: bool) -> Buffer:
        """The one buffer that reaches an interpreter, and has this size or some slack more."""
        reaching = [
            buffer
            for buffer in (self._allocated() if is_allocated else self._arrays())
            if any(
                reaches_interpreter(self._project, *handover)
                for handover in handovers(self._project, buffer.variable, self._files)
            )
        ]
        sized = [
            buffer._replace(size=count * buffer.unit)
            for buffer in reaching
            for count in self._constants.values(buffer.counts[0])
            if 0 <= count * buffer.unit - size <= ARENA_ALIGNMENT
        ]
        if len(sized) == 1:
            return sized[0]
        if len(reaching) == 1:
            raise unmatched(self._constants, reaching[0].counts[0], "the arena's size")
        raise NoEditError("the source does not show which one buffer is given to the interpreter")

    def model_copies(self) -> list[Declaration]:
        """The arrays that are given to `GetModel`."""
        arrays = (
            declared_by(name) for file in self._own_files for name in file.mentions(_SUBSCRIPTED)
        )
        return [
            array
            for array in arrays
            if array and array.block and array.is_array
            if any(call.name == "GetModel" for call, _ in handovers(self._project, array, ()))
        ]

    def resized(self, buffer: Buffer, told: int, size: int) -> Patch:
        """`told` is the size that the image gives to the interpreter."""
        name, unit = name_of(buffer.variable), buffer.unit
        if buffer.size - told > ARENA_ALIGNMENT:
            raise NoEditError(f"the arena is only a part of `{name}`")
        if size < told:
            self._check_only_tflm_uses(buffer)
        given = self._sizes_given(buffer, told)
        sizes = [Size(node, told, size) for node in given if told != size]
        # The buffer's own size comes last, as it may be the other plus some slack.
        count = -(-(size + max(0, buffer.size - told)) // unit)
        sizes += [Size(node, buffer.size // unit, count) for node in buffer.counts]
        return resize(self._constants, sizes, f"the size of `{name}`")

    def _sizes_given(self, buffer: Buffer, told: int) -> list[Node]:
        """The sizes that must follow the buffer's: what TFLM is told, and what clears all of it."""

        def sizes_in(call: Call) -> list[Node]:
            return [node for node in call.arguments if told in self._constants.values(node)]

        given = list(handovers(self._project, buffer.variable, self._files))
        clearing = [call for call, _ in given if _CLEARS.fullmatch(call.name)]
        calls = [call for call, n in given if reaches_interpreter(self._project, call, n)]
        if not calls:
            # It gets there through a pointer, or through a wrapper that stores it.
            calls = [call for call in self._constructions_on_pointers() if sizes_in(call)]
            others = [call for call, _ in given if sizes_in(call) and call not in clearing]
            calls = calls or [call for call in others if not call.name.startswith("mem")]
            calls = calls if len(calls) == 1 else []
        if not calls or any(len(sizes_in(call)) != 1 for call in calls):
            name = name_of(buffer.variable)
            raise NoEditError(f"the source does not show what size is passed with `{name}`")
        return [node for call in dict.fromkeys([*calls, *clearing]) for node in sizes_in(call)]

    def _constructions_on_pointers(self) -> Iterator[Call]:
        for call in constructions(self._project, self._files):
            names = filter(None, map(variable_in, call.arguments[2:3] or call.arguments[:1]))
            if not any(d.is_array for name in names for d in self._project.variables(name)):
                yield call

    def _check_only_tflm_uses(self, buffer: Buffer) -> None:
        """What else uses the buffer may need the bytes that TFLM does not."""
        for name in references(self._project, buffer.variable, self._files):
            call = call_around(name)
            index = call.index_of(name) if call else None
            if call and index is not None and reaches_interpreter(self._project, call, index):
                continue
            is_test = name.enclosing("condition_clause", "sizeof_expression") is not None
            setting = name.enclosing("assignment_expression")
            is_set = setting and any(setting.holds(n.file, n.span) for n in buffer.counts)
            if not (is_test or is_set or (call and call.name.endswith("free"))):
                raise NoEditError(f"`{name.code}` is also used at {name.place}")

    def _arrays(self) -> Iterator[Buffer]:
        for file in self._own_files:
            for name in file.mentions(_SUBSCRIPTED):
                variable = declared_by(name)
                if variable and variable.dimension and variable.element_size:
                    yield Buffer(variable, (variable.dimension,), variable.element_size)

    def _allocated(self) -> list[Buffer]:
        """A pointer may be given memory in several places: in external RAM, or else internal."""
        found: dict[Declaration, Buffer] = {}
        for file in self._own_files:
            for allocation, count, unit in self._allocations(file):
                for variable in self._assigned(allocation):
                    counts = found[variable].counts if variable in found else ()
                    found[variable] = Buffer(variable, (*counts, count), unit)
        return list(found.values())

    def _allocations(self, file: SourceFile) -> Iterator[tuple[Node, Node, int]]:
        for name in file.mentions(r"\b\w*(?:[aA]lloc|memalign|make_unique)\w*"):
            call = name.enclosing("call_expression")
            arguments = call.field("arguments") if call else None
            if call and arguments and _ALLOCATES.search(Call(arguments).name):
                # The others are an alignment, a count of 1, or flags that the SDK defines.
                sizes = [(max(self._constants.values(a), default=0), a) for a in arguments.children]
                if sizes:
                    yield call, max(sizes, key=lambda size: size[0])[1], 1
        for span in file.positions("new"):
            new = file.node_at(span).enclosing("new_expression")
            declarator, type_ = (
                (new.field("declarator"), new.field("type")) if new else (None, None)
            )
            count = declarator.field("length") if declarator else None
            if new and count and type_ and (unit := size_of_type(type_.code)):
                yield new, count, unit

    def _assigned(self, allocation: Node) -> list[Declaration]:
        owner = allocation.enclosing("assignment_expression", "init_declarator")
        target = owner and (owner.field("left") or owner.field("declarator"))
        name = target and (variable_in(target) or next(target.find("identifier"), None))
        return self._project.variables(name) if name else []


def resize_template(constants: Constants, holder: Declaration, old: int, new: int) -> Patch | None:
    """For a wrapper that takes its arena's size as a template argument: `Model<4, 8192> model;`."""
    type_ = None if holder.is_array else holder.statement.field("type")
    lists = type_.find("template_argument_list") if type_ else ()
    arguments = (holder.file.expression(child.span) for each in lists for child in each.children)
    sizes = [Size(node, old, new) for node in arguments if node and old in constants.values(node)]
    return resize(constants, sizes, "the arena's size") if len(sizes) == 1 else None
