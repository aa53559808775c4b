"""The C and C++ files under the source root, and the declarations in them."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from tflm_lint.core.sizes import KIB, MIB

HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc")
SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".ino", *HEADERS)
LARGEST_FILE = 64 * MIB

_SKIPPED_FOLDERS = {"node_modules", "__pycache__", "site-packages", "CMakeFiles"}
_MOST_ENTRIES = 100_000
_SEARCHED_IN_ALL = 64 * MIB
_SEARCHED_PER_FILE = 256 * KIB  # a model's array is declared before its megabytes of digits

_NOT_CODE = re.compile(
    r"""//.* | /\*(?s:.*?)(?:\*/|\Z)      # comments
      | "(?:\\.|[^"\\\n])*"              # strings
      | ^[ \t]*\#(?:.*\\\r?\n)*.*        # preprocessor lines""",
    re.MULTILINE | re.VERBOSE,
)
_AFTER_VARIABLE = re.compile(r"\s*(?:\[|=(?!=)|[;{]|__attribute__|[A-Z_]{2,}\b)")
_AFTER_FUNCTION = re.compile(r"\s*\([^;{}]{0,1000}\)[^;{}()]{0,100}\{")
_NOT_A_TYPE = re.compile(r"\b(?:return|else|if|while|for|case|do|delete|new|goto|using|typedef)\b")


def files_under(root: Path, suffixes: tuple[str, ...] = ("",)) -> Iterator[PurePosixPath]:
    """Shallow files first, in a fixed order. Hidden folders and links are left out."""
    folders, seen = deque([PurePosixPath()]), 0
    while folders and seen < _MOST_ENTRIES:
        folder = folders.popleft()
        with suppress(OSError), os.scandir(root / folder) as listing:
            for entry in sorted(listing, key=lambda entry: entry.name):
                seen += 1
                if entry.name.lower().endswith(suffixes) and entry.is_file(follow_symlinks=False):
                    yield folder / entry.name
                elif entry.is_dir(follow_symlinks=False) and _is_searched(entry.name):
                    folders.append(folder / entry.name)


def _is_searched(folder: str) -> bool:
    # PlatformIO keeps both its builds and its libraries' sources in `.pio`.
    return folder == ".pio" or not (folder.startswith(".") or folder in _SKIPPED_FOLDERS)


def read_start(path: Path, size: int) -> bytes:
    """Nothing for a file that cannot be read: a source line is never worth failing for."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    return b""


class SourceTree:
    """Finds files under the source root by name or by content."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._holding: dict[str, list[PurePosixPath]] = {}

    def files_named(self, name: str) -> list[PurePosixPath]:
        """In any letter case, as Windows compilers record whichever they were given."""
        return self._by_name.get(name.lower(), [])

    def files_holding(self, *words: str) -> Iterator[tuple[PurePosixPath, str]]:
        needles = [word.encode(errors="replace") for word in words]
        for path, content in self._contents:
            if all(needle in content for needle in needles):
                yield path, content.decode("utf-8-sig", errors="replace")

    def every_file_holding(self, word: str) -> list[PurePosixPath]:
        """Slower than `files_holding`, which may miss some."""
        if word not in self._holding:
            needle = word.encode(errors="replace")
            self._holding[word] = [
                path for path in self._files if needle in read_start(self.root / path, LARGEST_FILE)
            ]
        return self._holding[word]

    @cached_property
    def _files(self) -> list[PurePosixPath]:
        return list(files_under(self.root, SOURCES))

    @cached_property
    def _by_name(self) -> dict[str, list[PurePosixPath]]:
        by_name = defaultdict(list)
        for path in self._files:
            by_name[path.name.lower()].append(path)
        return by_name

    @cached_property
    def _contents(self) -> list[tuple[PurePosixPath, bytes]]:
        contents, total = [], 0
        for path in self._files:
            contents.append((path, read_start(self.root / path, _SEARCHED_PER_FILE)))
            total += len(contents[-1][1])
            if total > _SEARCHED_IN_ALL:
                break
        return contents


def declarations_in(text: str, name: str, is_function: bool) -> Iterator[tuple[int, bool]]:
    """The line of each declaration of `name`, and whether it is the definition."""
    code = _NOT_CODE.sub(lambda match: " " + "\n" * match[0].count("\n"), text)
    after = _AFTER_FUNCTION if is_function else _AFTER_VARIABLE
    for match in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", code):
        if not after.match(code, match.end()):
            continue
        before = code[max(0, match.start() - 300) : match.start()]
        statement = re.split(r"[;{}]", before)[-1]
        # `struct { ... } name;`, with the brace at the start of its line.
        ends_structure = before.endswith("\n} ")
        if _is_type(statement) or (ends_structure and not is_function):
            rest = code[match.end() : match.end() + 300].partition(";")[0]
            is_extern = re.search(r"\bextern\b", statement) and not re.search("[={]", rest)
            yield code.count("\n", 0, match.start()) + 1, not is_extern


def _is_type(text: str) -> bool:
    """Names, stars and closed brackets only: an expression has an operator or an open bracket."""
    count = 1
    while count:
        text, count = re.subn(r"\([^()]*\)|<[^<>]*>|\[[^\[\]]*\]", " ", text)
    return bool(re.fullmatch(r"\s*\w[\w\s:*&]*", text)) and not _NOT_A_TYPE.search(text)
