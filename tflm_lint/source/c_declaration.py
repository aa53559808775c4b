"""How C or C++ source declares an array: its name, constness, alignment and length constant."""

import re
from collections.abc import Iterator

from tflm_lint.model.source import ArrayDeclaration
from tflm_lint.source.c_source import Initialised, Source, integer

_WORD = re.compile(r"[^\W\d]\w*+")
_GROUP = re.compile(r"\([^()]*+\)|\[\[[^\[\]]*+\]\]|<[^<>]*+>")
_SUBSCRIPTED = re.compile(r"(?<!\w)([^\W\d]\w*+)\s*+\[(?!\[)")
_WIDE_ELEMENT = re.compile(r"\bu?int(16|32|64)_t\b")
_ALIGNMENT = re.compile(r"(?<!\w)(?=\w*align)\w++\s*+(?:\(([^()]*+)\))?", re.IGNORECASE)
_IAR_ALIGNMENT = re.compile(r"#[ \t]*+pragma[ \t]++data_alignment[ \t]*+=[ \t]*+(\w++)")
_MACRO_NAME = re.compile(r"\b(?!U?INT\d)_*+[A-Z][A-Z\d_]++\b")
_PLACES_IN_FLASH = {"PROGMEM", "ICACHE_RODATA_ATTR"}
_CONSTANT = re.compile(r"(?<!\w)([^\W\d]\w*+)\s*+=([^;={}]{1,64}+);")
_LENGTH_SUFFIXES = ("len", "length", "size", "bytes")
_MACRO_DEPTH = 3
_LONGEST_MACRO = 200
_NEIGHBOURHOOD = 4096  # a length constant stands next to its array


def element_size(source: Source, array: Initialised) -> int:
    wide = _WIDE_ELEMENT.search(_without_groups(source.code[array.declaration], keep="<"))
    return int(wide[1]) // 8 if wide and not array.is_string else 1


def declaration_of(source: Source, array: Initialised, is_alone: bool) -> ArrayDeclaration | None:
    """None for a bare list of bytes. `is_alone` says that the file holds no other model."""
    declared = _declaration(source, array, is_alone)
    for written in array.alternatives:
        other = _declaration(source, array._replace(declaration=written), is_alone)
        if declared and other:
            # Only the build shows which branch is taken.
            alignment = declared.alignment if declared.alignment == other.alignment else None
            is_const = declared.is_const and other.is_const
            declared = declared._replace(alignment=alignment, is_const=is_const)
    return declared


def is_length_of(constant: str, array: str) -> bool:
    """`model_size` beside `model_data` may mean anything, but `model_len` is what xxd writes."""
    stems = folded(array), folded(array).removesuffix("data")
    wanted = {stem + suffix for stem in stems for suffix in _LENGTH_SUFFIXES}
    return folded(constant) in wanted and (
        folded(constant).startswith(stems[0]) or constant.endswith("_len")
    )


def _declaration(source: Source, array: Initialised, is_alone: bool) -> ArrayDeclaration | None:
    written = source.code[array.declaration]
    span = _name_span(written)
    if span is None:
        return None
    name = written[span[0] : span[1]]
    specifiers = _expanded(f"{written[: span[0]]} {written[span[1] :]}", source)
    words = set(_WORD.findall(specifiers.lower()))
    length, length_span = _length_constant(source, array, name, is_alone) or (None, None)
    return ArrayDeclaration(
        name=name,
        location=source.location(*(array.declaration.start + offset for offset in span)),
        is_const=any("const" in word and word != "constinit" for word in words)
        or (array.is_string and "*" in specifiers),
        alignment=_alignment(source, array, specifiers),
        length_constant=length,
        length_location=length_span and source.location(*length_span),
        length_name=length_span and source.code[slice(*length_span)],
    )


def _without_groups(text: str, keep: str = "") -> str:
    """With what stands in parentheses, attribute brackets or angle brackets made blank."""

    def blank(group: re.Match[str]) -> str:
        return group[0] if group[0][0] == keep else " " * len(group[0])

    while (blanked := _GROUP.sub(blank, text)) != text:
        text = blanked
    return text


def _name_span(declaration: str) -> tuple[int, int] | None:
    plain = _without_groups(declaration)
    if subscripted := _SUBSCRIPTED.search(plain):
        return subscripted.span(1)
    words = list(_WORD.finditer(plain))
    # A pointer or a std::array, perhaps with attributes after its name.
    names = [w for w in words if not (_MACRO_NAME.fullmatch(w[0]) or w[0].startswith("__"))]
    return (names or words)[-1].span() if words else None


def _expanded(text: str, source: Source) -> str:
    def expansion(word: re.Match[str]) -> str:
        body = source.macros.get(word[0], word[0])
        # The arguments of `ALIGNED(16)` stay behind its name, where they can be read.
        takes_arguments = word.string[word.end() :].lstrip().startswith("(")
        return word[0] if takes_arguments or len(body) > _LONGEST_MACRO else body

    for _ in range(_MACRO_DEPTH):
        text = _WORD.sub(expansion, text)[:_NEIGHBOURHOOD]
    return text


def _alignment(source: Source, array: Initialised, specifiers: str) -> int | None:
    requests = _ALIGNMENT.findall(specifiers)
    requests += _IAR_ALIGNMENT.findall(source.text[array.declaration])
    values = [integer(request) for request in requests]
    plain = re.sub(r"\[[^\[\]]*+\]", "", _without_groups(specifiers))
    unknown_macros = set(_MACRO_NAME.findall(plain)) - _PLACES_IN_FLASH
    if None in values or (unknown_macros and not values):
        return None
    return max(element_size(source, array), 1, *filter(None, values))


def _length_constant(
    source: Source, array: Initialised, name: str, is_alone: bool
) -> tuple[int, tuple[int, int]] | None:
    """Its value, and where its name stands."""
    if element_size(source, array) > 1:
        return None  # it may count elements or bytes
    renamed = None
    for constant, text, position in _constants(source, array):
        if (value := integer(source.macros.get(text.strip(), text))) is None:
            continue
        found = value, (position, position + len(constant))
        if is_length_of(constant, name):
            return found
        if is_alone and constant.endswith("_tflite_len"):  # the array was renamed after xxd
            renamed = found
    return renamed


def _constants(source: Source, array: Initialised) -> Iterator[tuple[str, str, int]]:
    """The name, the value and the position of each constant or macro that may be the length."""
    before = max(0, array.declaration.start - _NEIGHBOURHOOD), array.declaration.stop
    for window in (array.content.stop, array.content.stop + _NEIGHBOURHOOD), before:
        for match in _CONSTANT.finditer(source.code, *window):
            yield match[1], match[2], match.start()
    for macro, body in source.macros.items():
        yield macro, body, source.macro_positions[macro]


def folded(name: str) -> str:
    """`g_model_len`, `kModelLen` and `MODEL_LEN` are the same."""
    return re.sub(r"^(?:[gsGS]_|k(?=[A-Z]))|_", "", name).lower()
