"""Models written out as C or C++ arrays."""

import hashlib
import re
from collections.abc import Iterator
from itertools import islice

from tflm_lint.core.errors import InputError
from tflm_lint.model.graph import ModelError
from tflm_lint.model.reader import has_marker, read_model
from tflm_lint.model.source import ModelSource
from tflm_lint.source.c_declaration import declaration_of, element_size
from tflm_lint.source.c_source import Initialised, Source, integer

_MAX_MODELS = 64
_HEADER_BYTES = 8
_CHUNK = 1 << 16
_BARE_LIST = re.compile(r"\s*+\d\w*+\s*+,")


class _Elements(dict[str, bytes]):
    """The bytes of each spelling of an element. A million elements have a few hundred spellings."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __missing__(self, spelling: str) -> bytes:
        value = integer(spelling)
        limit = 1 << 8 * self._size
        if value is None or not -limit // 2 <= value < limit:
            raise ValueError(spelling)
        if len(self) > _CHUNK:
            self.clear()
        return self.setdefault(spelling, (value % limit).to_bytes(self._size, "little"))


def read_arrays(path: str, text: str) -> tuple[ModelSource, ...]:
    """The models that the source holds. Arrays of anything else are passed over."""
    source = Source(path, text)
    arrays = list(islice((a for a in _arrays(source) if _holds_model(source, a)), _MAX_MODELS + 1))
    if len(arrays) > _MAX_MODELS:
        raise InputError(f"{path}: more than the limit of {_MAX_MODELS} models in one file")
    return tuple(_model(source, array, is_alone=len(arrays) == 1) for array in arrays)


def _arrays(source: Source) -> Iterator[Initialised]:
    if _BARE_LIST.match(source.code):  # what `xxd -i < model.tflite` writes, to be included
        yield Initialised(slice(0, 0), slice(0, len(source.code)), is_string=False, is_closed=True)
    else:
        yield from source.variables()


def _holds_model(source: Source, array: Initialised) -> bool:
    if array.is_string:
        return has_marker(source.string_bytes(array.content, literals=_HEADER_BYTES))
    spellings = source.code[array.content].split(",", _HEADER_BYTES)[:-1]
    elements = _Elements(element_size(source, array))
    try:
        return has_marker(b"".join(elements[spelling] for spelling in spellings))
    except ValueError:
        return False


def _model(source: Source, array: Initialised, is_alone: bool) -> ModelSource:
    if not array.is_closed:
        line = source.line_at(array.content.start)
        raise InputError(f"{source.path}: truncated: the array at line {line} is never closed")
    data = source.string_bytes(array.content) if array.is_string else _list_bytes(source, array)
    declaration = declaration_of(source, array, is_alone)
    length = declaration and declaration.length_constant
    if array.is_string and length == len(data) + 1:
        data += b"\0"  # the constant counts the terminator
    name = declaration.name if declaration else source.path
    model = problem = None
    try:
        model = read_model(data)
    except ModelError as error:
        # With a length constant that disagrees, the fault has a line to be reported at.
        if length is None or length == len(data):
            raise InputError(f"{source.path}: cannot read the model in {name}: {error}") from error
        problem = str(error)
    digest = hashlib.sha256(data).hexdigest()
    return ModelSource(name, model, len(data), digest, problem, source.path, declaration)


def _list_bytes(source: Source, array: Initialised) -> bytes:
    """In chunks, since a list of every element would take fifty times the model's size."""
    text = source.code[array.content].rstrip().removesuffix(",")
    elements = _Elements(element_size(source, array))
    chunks, start = [], 0
    while start < len(text):
        comma = text.find(",", start + _CHUNK)
        end = comma if comma >= 0 else len(text)
        spellings = text[start:end].split(",")
        try:
            chunks.append(b"".join(map(elements.__getitem__, spellings)))
        except ValueError as error:
            culprit = error.args[0]
            before = ",".join([*spellings[: spellings.index(culprit)], culprit.rstrip()])
            line = source.line_at(array.content.start + start + len(before))
            shown = " ".join(culprit.split())[:40]
            raise InputError(
                f"{source.path}: line {line}: {shown!r} is not a value that the array can hold"
            ) from error
        start = end + 1
    return b"".join(chunks)
