"""Strict reading of the TOML files that users write: configuration and target profiles."""

import difflib
import json
import os
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_text
from tflm_lint.core.sizes import MIB, parse_size

T = TypeVar("T")
_TOML_LIMIT = 1 * MIB
_BACKSLASH = "a backslash in double quotes starts an escape: write `/`, or use single quotes"


def quoted(text: str) -> str:
    """A TOML string. JSON's escapes are TOML's too, but JSON lets DEL through."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known word, or nothing when none is near."""
    nearest = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


def pick(word: str, choices: Collection[str], what: str) -> str:
    """The choice that `word` spells, in any letter case and with `_` for `-`."""
    spelled = word.strip().lower().replace("_", "-")
    if spelled in choices:
        return spelled
    hint = suggestion(spelled, choices) or f"; choose from {', '.join(choices)}"
    raise ValueError(f"unknown {what} {word!r}{hint}")


class Table:
    """One TOML table. Every complaint names the file and the key."""

    def __init__(self, path: Path, values: dict[str, Any], lines: list[str], name: str = ""):
        self.path = path
        self.values = values
        self._lines = lines
        self._name = name
        self._first_line = 0

    @classmethod
    def load(cls, path: Path) -> "Table":
        import tomli

        text = read_text(path, _TOML_LIMIT, "a TOML file")
        try:
            return cls(path, tomli.loads(text), text.split("\n"))
        except (ValueError, RecursionError) as error:
            lines, number = text.split("\n"), getattr(error, "lineno", 0)
            hint = f"; {_BACKSLASH}" if number and re.search(r'"[^"]*\\', lines[number - 1]) else ""
            raise InputError(f"{path}: not valid TOML: {error}{hint}") from error

    def error(self, key: str, cause: str) -> InputError:
        return InputError(f"{self.path}:{self.line(key)}: {self._dotted(key)}: {cause}")

    def allow(self, *keys: str) -> "Table":
        for key in self.values:
            if key not in keys:
                hint = suggestion(key, keys) or f"; the keys here are {', '.join(keys)}"
                raise self.error(key, f"unknown key{hint}")
        return self

    def require(self, key: str, value: T | None) -> T:
        if value is None:
            raise self.error(key, "this key is required")
        return value

    def line(self, key: str = "") -> int:
        """The line of `key`, else of this table's header. The parser keeps no positions."""
        starts_with_key = re.compile(rf"[\s\[\"']*{re.escape(key)}[\s\"']*[=.\]]").match
        for number in range(self._first_line, len(self._lines) if key else 0):
            text = self._lines[number]
            if self._name and number > self._first_line and text.lstrip().startswith("["):
                break
            if starts_with_key(text):
                return number + 1
        return self._first_line + 1

    def text(self, key: str) -> str | None:
        text = self._typed(key, str, "text in quotes")
        if text and "\0" in text:
            raise self.error(key, "no name or path can hold a NUL character")
        return text

    def file_name(self, key: str) -> str | None:
        """Text that may be a path, where a backslash and a letter have become an escape."""
        text = self.text(key)
        has_escape = text and re.search(r"[\x01-\x1f]", text.strip(" ").removesuffix("\n"))
        if has_escape and not os.path.lexists(self.path.parent / (text or "")):
            raise self.error(key, _BACKSLASH)
        return text

    def flag(self, key: str) -> bool | None:
        return self._typed(key, bool, "true or false")

    def count(self, key: str) -> int | None:
        value = self._typed(key, int, "a whole number")
        if value is not None and value < 0:
            raise self.error(key, "cannot be negative")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            raise self.error(key, "expected a list of names in quotes")
        return tuple(items)

    def size(self, key: str) -> int | None:
        return self.parsed(key, parse_size)

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        return self.parsed(key, lambda word: pick(word, choices, "value"))

    def parsed(self, key: str, parse: Callable[[str], T]) -> T | None:
        if key not in self.values:
            return None
        try:
            return parse(str(self.values[key]))
        except ValueError as error:
            raise self.error(key, str(error)) from error

    def table(self, key: str) -> "Table":
        values = self._typed(key, dict, f"a table, [{key}]") or {}
        return self._child(key, values, self._headers(key)[:1])

    def tables(self, key: str) -> list["Table"]:
        items = self.values.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.error(key, f"expected tables with double brackets, [[{key}]]")
        headers = self._headers(key)
        return [self._child(key, item, headers[n : n + 1]) for n, item in enumerate(items)]

    def _child(self, key: str, values: dict[str, Any], header: list[int]) -> "Table":
        child = Table(self.path, values, self._lines, self._dotted(key))
        child._first_line = header[0] if header else self.line(key) - 1
        return child

    def _headers(self, key: str) -> list[int]:
        is_header = re.compile(rf"\s*\[+\s*{re.escape(self._dotted(key))}\s*\]").match
        return [number for number, text in enumerate(self._lines) if is_header(text)]

    def _dotted(self, key: str) -> str:
        return f"{self._name}.{key}" if self._name else key

    def _typed(self, key: str, kind: type[T], expected: str) -> T | None:
        value = self.values.get(key)
        if value is not None and type(value) is not kind:
            raise self.error(key, f"expected {expected}")
        return value
