"""Joins the fixes of a report into one change for each file, and shows that as a diff."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tflm_lint.report import Edit, Fix

_CONTEXT = 3
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class FileChange(NamedTuple):
    """The edits of one file, in order. None overlaps another."""

    path: str  # relative to the source root
    edits: tuple[Edit, ...]

    @property
    def before(self) -> bytes:
        return self.edits[0].original

    @property
    def after(self) -> bytes:
        return _edited(self.edits, 0, len(self.before))


def join_fixes(fixes: Iterable[Fix]) -> tuple[list[FileChange], list[Fix]]:
    """The changes, and the fixes in them. One that contradicts an earlier one is left out whole."""
    by_path: dict[str, dict[Edit, None]] = defaultdict(dict)
    taken = []
    for fix in dict.fromkeys(fixes):
        if not any(_clash(edit, other) for edit in fix.edits for other in by_path[edit.path]):
            taken.append(fix)
            for edit in fix.edits:
                by_path[edit.path][edit] = None
    changes = [
        # Of the insertions at one place, `alignas` thus comes before `const` and `static`.
        FileChange(path, tuple(sorted(edits, key=lambda edit: (edit.offsets, edit.content))))
        for path, edits in sorted(by_path.items())
        if edits
    ]
    return changes, taken


def _clash(first: Edit, second: Edit) -> bool:
    (start, end), (other_start, other_end) = first.offsets, second.offsets
    return first != second and start < other_end and other_start < end


def _edited(edits: Sequence[Edit], start: int, end: int) -> bytes:
    original, pieces = edits[0].original, []
    for edit in edits:
        pieces += [original[start : edit.offsets[0]], edit.content]
        start = edit.offsets[1]
    return b"".join([*pieces, original[start:end]])


def unified_diff(change: FileChange) -> bytes:
    """As `git apply` and `patch -p1` read it. `difflib` is quadratic on a model's array."""
    lines = _LINE.findall(change.before)
    out = [b"--- %s\n+++ %s\n" % (_name("a/" + change.path), _name("b/" + change.path))]
    shift = 0
    for hunk in _grouped(list(_blocks(change, lines))):
        first = max(0, hunk[0].line - _CONTEXT)
        body, position = [], first
        for block in hunk:
            body += _marked(b" ", lines[position : block.line])
            body += [*_marked(b"-", block.old), *_marked(b"+", block.new)]
            position = block.line + len(block.old)
        last = min(len(lines), position + _CONTEXT)
        growth = sum(len(block.new) - len(block.old) for block in hunk)
        counts = first + 1, last - first, first + 1 + shift, last - first + growth
        out += [b"@@ -%d,%d +%d,%d @@\n" % counts, *body, *_marked(b" ", lines[position:last])]
        shift += growth
    return b"".join(out)


class _Block(NamedTuple):
    """Lines that are replaced by others."""

    line: int  # counted from 0
    old: list[bytes]
    new: list[bytes]


def _blocks(change: FileChange, lines: list[bytes]) -> Iterator[_Block]:
    groups: list[list[Edit]] = []
    for edit in change.edits:
        if groups and edit.line <= groups[-1][-1].end_line:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    for edits in groups:
        line = edits[0].line - 1
        old = lines[line : edits[-1].end_line]
        start = change.before.rfind(b"\n", 0, edits[0].offsets[0]) + 1
        new = _LINE.findall(_edited(edits, start, start + sum(map(len, old))))
        pairs = enumerate(zip(old, new, strict=False))
        same = next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))
        yield _Block(line + same, old[same:], new[same:])


def _grouped(blocks: Sequence[_Block]) -> list[list[_Block]]:
    hunks: list[list[_Block]] = []
    for block in blocks:
        previous = hunks[-1][-1] if hunks else None
        if previous and block.line - previous.line - len(previous.old) <= 2 * _CONTEXT:
            hunks[-1].append(block)
        else:
            hunks.append([block])
    return hunks


def _marked(mark: bytes, lines: Sequence[bytes]) -> list[bytes]:
    unended = b"\n\\ No newline at end of file\n"
    return [mark + line + (b"" if line.endswith(b"\n") else unended) for line in lines]


def _name(path: str) -> bytes:
    """Quoted as git does, where it holds more than plain characters."""
    raw = path.encode(errors="surrogateescape")
    escaped = re.sub(rb'[^ -~]|["\\#]', lambda match: b"\\%03o" % match[0][0], raw)
    return b'"%s"' % escaped if escaped != raw else raw + b"\t" * (b" " in raw)
