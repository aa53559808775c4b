"""The TOML format of a target profile."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, cast, get_args

from tflm_lint.arch.registry import core_called, core_name
from tflm_lint.core.toml_table import Table, pick, suggestion
from tflm_lint.report import MemoryKind
from tflm_lint.targets.profile import Memory, Target
from tflm_lint.vocabulary import KERNEL_LIBRARIES, Fpu

PROFILE_KEYS = (
    "extends",
    "core",
    "fpu",
    "kernels",
    "npu",
    "source",
    "memory",
    "window",
    "largest-object",
)
_MEMORY_KEYS = ("name", "kind", "origin", "size", "alias-of", "external", "npu-access")
_MOST_MEMORIES = 256
_FPU_SPELLINGS = {
    "false|no|soft": "none",
    r"true|yes|sp|fpv[45]-sp(-d16)?": "single",
    r"dp|fpv5-(dp-)?d16|fpv5-dp": "double",
}


def blank_target(name: str) -> Target:
    return Target(name, core=None, fpu=None, kernels=None, memories=())


def with_core(target: Target, name: str) -> Target:
    """The target with this core, and with the kernels and enum size that go with it."""
    core = core_called(name)
    return replace(
        target,
        core=name,
        kernels=core.kernels if core else None,
        short_enums=bool(core.arch.short_enums) if core else None,
    )


def fpu_kind(spelling: str) -> Fpu:
    """Read `single`, or a compiler's name for it such as `fpv4-sp-d16`."""
    word = spelling.strip().lower()
    known = (kind for pattern, kind in _FPU_SPELLINGS.items() if re.fullmatch(pattern, word))
    return cast(Fpu, next(known, None) or pick(word, get_args(Fpu), "FPU"))


def apply_profile(table: Table, base: Target) -> Target:
    """`base`, with everything that the table sets."""
    core = table.parsed("core", core_name)
    if core and core != base.core:
        base = with_core(base, core)
    memories = _merged(table, "memory", base.memories)
    _refuse_overlaps(table, memories)
    windows = _merged(table, "window", base.windows)
    return replace(
        base,
        fpu=table.parsed("fpu", fpu_kind) or base.fpu,
        kernels=table.choice("kernels", KERNEL_LIBRARIES) or base.kernels,
        npu=table.parsed("npu", _npu_name) if "npu" in table.values else base.npu,
        source=_credits(table.text("source"), base.source),
        memories=memories,
        largest_object=table.size("largest-object") or base.largest_object,
        # Once a board says what it has behind a window, the rest of that window is empty.
        windows=tuple(w for w in windows if not any(_collide(w, m) for m in memories)),
    )


def with_memories(target: Target, added: Sequence[Memory], source: str) -> Target:
    """The target with memory that a board puts behind its windows."""
    return replace(
        target,
        memories=_with_aliases_settled({m.name.lower(): m for m in (*target.memories, *added)}),
        windows=tuple(w for w in target.windows if not any(_collide(w, m) for m in added)),
        source=_credits(source, target.source),
    )


def _credits(*sources: str | None) -> str | None:
    """Each source once, though several corrections of a part may cite it."""
    cited = (each for source in filter(None, sources) for each in source.split("; "))
    return "; ".join(dict.fromkeys(cited)) or None


def _npu_name(spelling: str) -> str | None:
    name = re.sub(r"[\s_]+", "-", spelling.strip().lower())
    name = re.sub(r"^(?:arm-)?(?:ethos-?)?(u\d\d)\b", r"ethos-\1", name)
    return None if name in ("", "none", "false") else name


def _merged(table: Table, key: str, inherited: tuple[Memory, ...]) -> tuple[Memory, ...]:
    """A memory replaces the inherited one of its name, and any that it overlaps."""
    entries = table.tables(key)
    if len(entries) > _MOST_MEMORIES:
        raise table.error(key, f"more than the limit of {_MOST_MEMORIES} tables")
    known = {memory.name.lower(): memory for memory in inherited}
    own: dict[str, Memory] = {}
    for entry in sorted(entries, key=lambda entry: "alias-of" in entry.values):
        memory = _memory(entry.allow(*_MEMORY_KEYS), known | own)
        if memory.name.lower() in own:
            raise entry.error("name", f"{memory.name!r} is declared twice")
        own[memory.name.lower()] = memory
    kept = {
        name: memory
        for name, memory in known.items()
        if name in own or not any(_collide(memory, other) for other in own.values())
    }
    return _with_aliases_settled(kept | own)


def _memory(table: Table, known: dict[str, Memory]) -> Memory:
    """Keys that are left out come from the memory that this one replaces, or is an alias of."""
    name = table.require("name", (table.text("name") or "").strip() or None)
    memory = known.get(name.lower())
    if (alias := table.text("alias-of")) is not None:
        original = known.get(alias.strip().lower())
        if original is None or original.alias_of or original is memory:
            others = [other for other in known if other != name.lower()]
            cause = f"{alias!r} is not another memory, or is an alias itself"
            raise table.error("alias-of", cause + suggestion(alias, others))
        table.require("origin", table.size("origin"))
        memory = replace(original, alias_of=original.name)
    given = {
        "kind": table.choice("kind", ("ram", "flash")),
        "origin": table.size("origin"),
        "size": table.size("size"),
        "external": table.flag("external"),
        "npu_access": table.flag("npu-access"),
    }
    if given["size"] == 0:
        raise table.error("size", "a memory cannot be empty")
    if memory is None and given["kind"] is None:
        unless = f", unless it is one of {', '.join(known)}" if known else ""
        raise table.error("name", f'{name!r} needs `kind = "ram"` or `"flash"`{unless}')
    memory = memory or Memory(
        name,
        cast(MemoryKind, given["kind"]),
        table.require("origin", table.size("origin")),
        table.require("size", table.size("size")),
    )
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    return replace(memory, name=name, **changes)


def _with_aliases_settled(memories: dict[str, Memory]) -> tuple[Memory, ...]:
    """An alias goes when its memory is replaced, and never shows more than that memory has."""
    settled = []
    for memory in memories.values():
        if original := memories.get((memory.alias_of or memory.name).lower()):
            alias_of = memory.alias_of and original.name
            settled.append(replace(memory, alias_of=alias_of, size=min(memory.size, original.size)))
    return tuple(sorted(settled, key=lambda memory: (memory.kind, memory.origin)))


def _collide(first: Memory, second: Memory) -> bool:
    """External RAM may share the addresses of flash, as on an ESP32-S3."""
    shared = first.kind != second.kind and (first.external or second.external)
    return bool(first.span & second.span) and not shared


def _refuse_overlaps(table: Table, memories: tuple[Memory, ...]) -> None:
    for first, second in combinations(memories, 2):
        if _collide(first, second):
            overlap = first.span & second.span
            raise table.error("memory", f"{first.name!r} and {second.name!r} overlap at {overlap}")
