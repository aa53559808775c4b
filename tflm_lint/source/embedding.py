"""Writes a model's bytes as C."""

import re
from typing import NamedTuple

from tflm_lint.vocabulary import ARENA_ALIGNMENT

_NOTICE = "/* Written by `tflm-lint embed`. */"
_KEYWORD = re.compile(
    "alignas|alignof|and|asm|auto|bool|break|case|catch|char|class|const|constexpr|continue|default"
    "|delete|do|double|else|enum|explicit|export|extern|false|float|for|friend|goto|if|inline|int"
    "|long|main|mutable|namespace|new|not|nullptr|operator|or|private|protected|public|register"
    "|restrict|return|short|signed|sizeof|static|struct|switch|template|this|throw|true|try|typedef"
    "|typename|union|unsigned|using|virtual|void|volatile|while|xor"
)
_ALIGNED = f"""#if defined(__cplusplus)
alignas({ARENA_ALIGNMENT})
#elif defined(__GNUC__)
__attribute__((aligned({ARENA_ALIGNMENT})))
#else
_Alignas({ARENA_ALIGNMENT})
#endif
"""


class ListStyle(NamedTuple):
    """How a list of bytes is laid out. The default is that of `xxd -i`."""

    spelling: str = "0x{:02x}"
    separator: str = ", "
    per_line: int = 12
    line_break: str = ",\n  "

    @classmethod
    def of(cls, elements: str) -> "ListStyle":
        """The style of a list, given from its first element on."""
        first, newline, rest = elements[:4096].partition("\n")
        spelling = "0x{:02X}" if re.search("0x[0-9]?[A-F]", elements[:4096]) else "0x{:02x}"
        spelling = spelling if first[:2].lower() == "0x" else "{}"
        separator = ", " if ", " in first.rstrip() or first.count(",") < 2 else ","
        if not newline:
            return cls(spelling, separator, len(elements), separator)
        indent = rest[: len(rest) - len(rest.lstrip(" \t"))]
        ending = "\r\n" if first.endswith("\r") else "\n"
        return cls(spelling, separator, max(1, first.count(",")), f",{ending}{indent}")

    def listed(self, data: bytes) -> str:
        spellings = [self.spelling.format(value) for value in range(256)]
        rows = (data[start : start + self.per_line] for start in range(0, len(data), self.per_line))
        return self.line_break.join(
            self.separator.join(map(spellings.__getitem__, row)) for row in rows
        )


def is_symbol(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and not _KEYWORD.fullmatch(name)


def source_text(name: str, data: bytes, header: str, is_c: bool) -> str:
    keyword = "_Alignas" if is_c else "alignas"
    return (
        f'{_NOTICE}\n#include "{header}"\n\n'
        f"{keyword}({ARENA_ALIGNMENT}) {_array(name, data)}"
        f"const unsigned int {name}_len = {len(data)};\n"
    )


def header_text(name: str) -> str:
    """It declares what `source_text` defines, for C and C++ alike."""
    return _guarded(
        name,
        '#ifdef __cplusplus\nextern "C" {\n#endif\n\n'
        f"extern const unsigned char {name}[];\n"
        f"extern const unsigned int {name}_len;\n\n"
        "#ifdef __cplusplus\n}\n#endif\n",
    )


def lone_header_text(name: str, data: bytes) -> str:
    """For a project that includes its model in one file, as sketches do."""
    return _guarded(
        name,
        f"{_ALIGNED}static {_array(name, data)}"
        f"static const unsigned int {name}_len = {len(data)};\n",
    )


def is_embedded_by_us(text: str) -> bool:
    return text.startswith(_NOTICE)


def _array(name: str, data: bytes) -> str:
    return f"const unsigned char {name}[] = {{\n  {ListStyle().listed(data)}\n}};\n"


def _guarded(name: str, body: str) -> str:
    guard = f"TFLM_MODEL_{name.upper()}_H"
    return f"{_NOTICE}\n#ifndef {guard}\n#define {guard}\n\n{body}\n#endif\n"
