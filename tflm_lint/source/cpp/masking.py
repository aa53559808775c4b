"""Blanks what is not code, and what the parser would stumble over. No offset changes.

Text is decoded as Latin-1, so an offset counts bytes whatever the file's real encoding.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from tflm_lint.core.spans import Span

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:[^\n\\]++|\\\r?\n?)*+ | /\*(?s:.*?)(?:\*/|\Z) | \\\r?\n | \A\xef\xbb\xbf
      | R"(\w{0,16})\((?s:.*?)(?:\)\1"|\Z)
      | "(?:[^"\\\n]++|\\\r\n|\\(?s:.))*+"? | '(?<!\w')(?:[^'\\\n]|\\.\w{0,2})'""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"^[ \t]*+\#[ \t]*+(\w*+)([^\n]*+)", re.MULTILINE)
_NUMBERS = re.compile(r"\{(\s*+(?:\d\w*+\s*+,\s*+){64,}+(?:\d\w*+\s*+)?)\}")

_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\))*+\)"
_MACRO = r"(?:_*+[A-Z][A-Z\d_]{2,}+|__\w++)\b"
_TYPE = r"(?:(?:un)?signed|char|u?int\d*+(?:_t)?|byte|float|void|size_t|tflite|std|StackType_t)\b"
_SPECIFIER = rf"(?:(?:static|extern|inline|const|constexpr|volatile)\b|{_TYPE})"
_STANDARD_ATTRIBUTE = re.compile(
    rf"\b(?:__attribute__|alignas|_Alignas|__declspec|_*+[A-Z_]*?ALIGN\w*+(?=\s*+\(\s*+\d+\s*+\)))"
    rf"\s*+{_ARGUMENTS}|\[\[[^\[\]]*+\]\]"
)
# `DMAMEM static uint8_t a[8] PROGMEM;` is no C++ until its macros are expanded.
_MACRO_ATTRIBUTES = (
    re.compile(rf"\]((?:\s*+{_MACRO}(?:\s*+{_ARGUMENTS})?)++)(?=\s*+[=;{{])"),
    re.compile(rf"\b((?:{_MACRO}(?:{_ARGUMENTS}[ \t]++|\s++)){{1,4}})(?={_SPECIFIER})"),
    re.compile(rf"\b{_TYPE}\s++({_MACRO}(?:{_ARGUMENTS})?)(?=\s++\w++\s*+\[)"),
    re.compile(rf"(?m)^[ \t]*+({_MACRO})(?=[ \t]++[A-Za-z][\w:]*+[ \t]++\w++[ \t]*+[;({{=])"),
)


class Directive(NamedTuple):
    """A line of the preprocessor."""

    word: str  # "define", "include", "ifdef"
    span: Span
    rest: Span  # what follows the word


def without_comments(text: str) -> str:
    """With comments blank, and the characters of each string or character literal masked."""
    return _COMMENT_OR_LITERAL.sub(_masked, text)


def _masked(match: re.Match[str]) -> str:
    found = match[0]
    if found[0] in "\"'R" and len(found) > 1:
        quote = "'" if found[0] == "'" else '"'
        return quote + "?" * (len(found) - 2) + quote
    return " " * len(found)


def without_dead_code(code: str) -> str:
    """With each `#if 0` branch blank."""
    if not re.search(r"if\s++0", code):
        return code
    dead, start, depth = [], 0, 0
    for directive in directives_in(code):
        word = directive.word
        if depth:
            depth += word.startswith("if") - (word == "endif" or (depth == 1 and word[:2] == "el"))
            if not depth:
                dead.append(Span(start, directive.span.start - 1))
        elif word == "if" and code[directive.rest.start : directive.rest.end].strip() == "0":
            start, depth = directive.span.end, 1
    return blanked(code, dead)


def directives_in(code: str) -> list[Directive]:
    return [Directive(m[1], Span(*m.span()), Span(*m.span(2))) for m in _DIRECTIVE.finditer(code)]


def for_parsing(code: str, directives: list[Directive]) -> str:
    """Without directives, attributes, and the elements of long arrays."""
    code = blanked(code, [directive.span for directive in directives])
    code = blanked(code, [Span(*match.span(1)) for match in _NUMBERS.finditer(code)])
    code = blanked(code, _repeated_openings(code, directives))
    code = blanked(code, [Span(*match.span()) for match in _STANDARD_ATTRIBUTE.finditer(code)])
    for pattern in _MACRO_ATTRIBUTES:
        code = blanked(code, [Span(*match.span(1)) for match in pattern.finditer(code)])
    return code


def _repeated_openings(code: str, directives: list[Directive]) -> list[Span]:
    """The later branches of an `#if` in which each branch opens the same brace."""
    spans = []
    for directive, following in pairwise(directives):
        between = directive.span.end, following.span.start
        if directive.word[:2] == "el" and code.count("{", *between) > code.count("}", *between):
            spans.append(Span(*between))
    return spans


def blanked(code: str, spans: list[Span]) -> str:
    """`spans` are in order, and do not overlap."""
    pieces, position = [], 0
    for span in spans:
        pieces += [code[position : span.start], " " * (span.end - span.start)]
        position = span.end
    return "".join([*pieces, code[position:]])
