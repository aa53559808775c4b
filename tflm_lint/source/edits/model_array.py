"""Puts another model's bytes into the array that holds a model."""

import re
from collections.abc import Iterator

from tflm_lint.core.errors import InputError
from tflm_lint.core.spans import Span
from tflm_lint.model.graph import Model
from tflm_lint.source.c_array import read_arrays
from tflm_lint.source.c_declaration import folded, is_length_of
from tflm_lint.source.constants import Constants
from tflm_lint.source.cpp.declarations import Declaration, declarations_in, macros_in
from tflm_lint.source.cpp.project import Definition, Project, name_of
from tflm_lint.source.cpp.syntax import Node, SourceFile
from tflm_lint.source.edits.patch import NoEditError, Patch, Replacement, outdated
from tflm_lint.source.edits.sizes import Size, resize
from tflm_lint.source.embedding import ListStyle
from tflm_lint.vocabulary import ARENA_ALIGNMENT

_PLAIN_LIST = re.compile(r"[{\s]*+(\d[\w\s,]*+)[}\s]*+")


def embed_again(
    constants: Constants, array: Declaration, old: Model, new: bytes, path: str
) -> Patch:
    """`old` is the model in the image, and `path` the file that `new` comes from."""
    name = name_of(array)
    file, span = _elements(constants.project, array)
    elements = file.code[span.start : span.end]
    held = _model_in(file, elements)
    if held is None or not held.is_same_as(old):
        raise outdated(f"the model in `{name}` at {array.node.place}")
    if elements != file.text[span.start : span.end]:
        raise NoEditError(f"there are comments among the bytes of `{name}`")
    size = len(held.data)
    lengths = [
        Size(n, size, len(new)) for n in _lengths(constants, array) if size in constants.values(n)
    ]
    if array.dimension and size not in constants.values(array.dimension):
        raise NoEditError(f"the declared size of `{name}` at {array.node.place} is not its length")
    resized = resize(constants, lengths, "the length", may_share=True) if size != len(new) else None
    return Patch(
        f"write {path} into `{name}` in {file.path}",
        (
            Replacement(file, span, ListStyle.of(elements).listed(new)),
            *(resized.replacements if resized else ()),
        ),
    )


def check_holds(project: Project, array: Declaration, model: Model | None, size: int) -> None:
    """That the source has the image's model. A map shows only its size."""
    file = array.file
    try:
        file, span = _elements(project, array)
    except NoEditError:
        span = Span(array.start, array.statement.span.end)
    held = _model_in(file, file.text[span.start : span.end])
    if held is None:
        return  # the build generates the bytes
    if not (held.is_same_as(model) if model else 0 <= size - len(held.data) < ARENA_ALIGNMENT):
        raise outdated(f"the model in `{name_of(array)}` at {array.node.place}")


def _elements(project: Project, array: Declaration) -> tuple[SourceFile, Span]:
    """From the first element to the last: between the braces, or in the file included there."""
    file, value = array.file, array.value
    if value is None or array.element_size != 1:
        raise NoEditError(f"`{name_of(array)}` at {array.node.place} is not a list of bytes")
    span = value.span
    included = [name for name, start in file.includes.items() if start in span]
    headers = project.header(file, included[0]) if len(included) == 1 else []
    if len(headers) == 1 and not value.children:
        file, span = headers[0], Span(0, len(headers[0].text))
    elif file.conditions_at(span.start) != file.conditions_at(span.end):
        span = Span(max(d.span.end for d in file.directives if d.span.start in span), span.end)
    if not (found := _PLAIN_LIST.fullmatch(file.code, span.start, span.end)):
        raise NoEditError(
            f"`{name_of(array)}` at {array.node.place} is not a plain list: use `tflm-lint embed`"
        )
    return file, Span.sized(found.start(1), len(found[1].rstrip(", \t\r\n")))


def _model_in(file: SourceFile, elements: str) -> Model | None:
    try:
        return next((source.model for source in read_arrays(str(file.path), elements)), None)
    except InputError:
        return None


def _lengths(constants: Constants, array: Declaration) -> Iterator[Node]:
    """The expressions that may be the array's length, in its file and in its headers."""
    name = name_of(array)
    stem = folded(name).removesuffix("data")
    for file in constants.project.visible_from(array.file):
        if file is not array.file and stem not in file.text.lower().replace("_", ""):
            continue
        yield from filter(None, (d.dimension for d in declarations_in(file, name)))
        words = dict.fromkeys(re.findall(r"\b[^\W\d]\w*", file.parsed_text + _defines(file)))
        is_own = file is array.file
        for word in words:
            # `xxd -i` names the length after the file, and the array is often renamed by hand.
            if is_length_of(word, name) or (is_own and word.endswith("_tflite_len")):
                found: list[Definition] = [*macros_in(file, word), *declarations_in(file, word)]
                values = filter(None, (constant.value for constant in found))
                yield from (value for value in values if "sizeof" not in value.code)


def _defines(file: SourceFile) -> str:
    return "".join(file.code[d.rest.start : d.rest.end] for d in file.directives)
