"""Finds the target that a user names: a profile file, a built-in profile or a part number."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from tflm_lint.core.errors import InputError
from tflm_lint.core.toml_table import Table, suggestion
from tflm_lint.targets import parts
from tflm_lint.targets.profile import Target
from tflm_lint.targets.profile_file import PROFILE_KEYS, apply_profile, blank_target

_PROFILES = Path(__file__).with_name("profiles")
_LONGEST_NAME = 64
_LONGEST_CHAIN = 32
_CHOICES_SHOWN = 6
# Makers' names that people put before a board's, and the variants that leave its memory alone.
_MAKER = re.compile(r"^(arduino|raspberrypi|rpi|seeedstudio|seeed|sparkfun|ambiq|nxp|arm)")
_NUCLEO = re.compile(r"(?:st|stm32)?nucleo(?:32|64|144)?(?P<part>[a-z]\w{5})[pq12]?")


class _UnknownTargetError(Exception):
    """No board or part has the name."""


def find_target(name_or_file: str, folder: Path) -> Target:
    """A file's path is relative to `folder`."""
    try:
        return _find(name_or_file, folder, ())
    except _UnknownTargetError as error:
        raise InputError(str(error)) from error


def search_targets(query: str | None = None) -> list[Target]:
    """The built-in profiles; with a query, the profiles and the parts whose names hold it."""
    text = _plain(query or "")
    found = [_named(path.stem) for name, path in _built_in().items() if text in name]
    if text:
        matching = parts.parts_containing(text)
        found += [parts.read_part(p) for p in matching if _plain(p.short_name) not in _built_in()]
    return sorted(found, key=lambda target: target.name) or [find_target(query or "", Path())]


def _plain(name: str) -> str:
    return re.sub(r"[\s._@/-]+", "", name.lower())


@cache
def _built_in() -> dict[str, Path]:
    return {_plain(path.stem): path for path in sorted(_PROFILES.glob("*.toml"))}


def _find(spelling: str, folder: Path, chain: tuple[Path, ...]) -> Target:
    spelling = spelling.strip().replace("\\", "/")
    path = folder / spelling
    if "/" not in spelling and not re.search(r"\.[a-z]+$", spelling.lower()):
        return _named(spelling)
    target = _read_profile(path, chain)
    if not target.memories and not target.core:
        raise InputError(f"{path}: not a target profile: it has no core and no [[memory]]")
    return replace(target, files=(path.as_posix(), *target.files))


def _read_profile(path: Path, chain: tuple[Path, ...] = ()) -> Target:
    table = Table.load(path).allow(*PROFILE_KEYS)
    base = blank_target(path.stem)
    if (parent := table.text("extends")) is not None:
        if path.resolve() in chain:
            raise table.error("extends", "these profiles extend each other in a cycle")
        if len(chain) >= _LONGEST_CHAIN:
            raise table.error("extends", f"more than the limit of {_LONGEST_CHAIN} profiles deep")
        try:
            base = _find(parent, path.parent, (*chain, path.resolve()))
        except _UnknownTargetError as error:
            raise table.error("extends", str(error)) from error
    return replace(apply_profile(table, base), name=path.stem)


def _named(spelling: str) -> Target:
    name = _MAKER.sub("", _plain(spelling[:_LONGEST_NAME]))
    if name in _built_in():
        return _read_profile(_built_in()[name])
    nucleo = _NUCLEO.fullmatch(name)
    found = parts.parts_called(f"stm32{nucleo['part']}" if nucleo else name) if name else []
    if len(found) == 1:
        return replace(parts.read_part(found[0]), name=spelling.lower())
    if found:
        choices = ", ".join(sorted(part.short_name for part in found)[:_CHOICES_SHOWN])
        raise _UnknownTargetError(
            f"target {spelling!r} covers parts whose memory differs; name one, such as {choices}"
        )
    known = sorted({path.stem for path in _built_in().values()} | parts.part_names())
    hint = suggestion(spelling[:_LONGEST_NAME], known) or "; `tflm-lint targets` lists them"
    raise _UnknownTargetError(f"unknown target {spelling!r}{hint}")
