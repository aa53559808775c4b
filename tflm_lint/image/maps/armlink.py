"""The map of Keil's armlink, from Arm Compiler 4 to 6."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tflm_lint.core.cursor import MalformedError
from tflm_lint.core.sizes import in_bytes
from tflm_lint.image.firmware import Contribution, LinkMap, LinkRegion, Section, Symbol, SymbolKind

_OPENING = re.compile(r"\s*+(?:Component: [^\n]{0,200}Tool: armlink|ARM Linker, )")
_SYMBOL_TABLE = "\nImage Symbol Table"
_MEMORY_MAP = "Memory Map of the image"
_HEX = r"0x([0-9a-f]{8,16})"
_REGION = re.compile(
    rf" *+(Load|Execution) Region (\S++) \((?:Exec b|B)ase: {_HEX}, (?:Load base: {_HEX}, )?"
    rf"Size: {_HEX}, Max: {_HEX}(?:[^[\n]*+\[{_HEX})?"
)
# Older versions have no column for the load address.
_ROW = re.compile(
    rf" *+{_HEX} ++(?:(?:0x\w++|-|COMPRESSED) ++)?{_HEX} ++"
    r"(?:PAD|(\w++) ++(R[OW]|XO) ++\d++[ *]++(.*))"
)
_SYMBOL_VALUE = re.compile(rf" {_HEX} ++(?:\d++ ++)?(?:Thumb |ARM )?(\w++) ++(\d{{1,10}}) ++(.*)")
_TOTAL = re.compile(r"Total (ROM|RW) ++Size \([\w +]++\) ++(\d{1,12})")
_KINDS: dict[str, SymbolKind] = {"Code": "function", "Data": "object"}
_LINKER_OBJECT = "anon$$obj.o"


@dataclass
class _Execution:
    """An execution region, filled in row by row."""

    name: str
    address: int
    load_address: int
    size: int
    limit: int
    packed_size: int  # of its initial data, or 0 unless that is stored compressed
    parts: list[Contribution] = field(default_factory=list)
    filled: int = 0  # bytes that rows account for
    stored: int = 0  # bytes before the zero-initialised rest
    writable: bool = False
    executable: bool = False


def recognises(text: str) -> bool:
    return _OPENING.match(text) is not None or f"\n{_MEMORY_MAP}" in text


def read(path: str, text: str) -> LinkMap:
    before, found, memory_map = text.partition(_MEMORY_MAP)
    if not found:
        raise _without_memory_map(text)
    loads, executions = _read_memory_map(memory_map)
    if not executions or executions[-1].filled < executions[-1].size:
        raise MalformedError(
            "truncated linker map: it ends before the end of its last execution region"
        )
    return LinkMap(
        path=path,
        linker="armlink",
        regions=(*loads, *_execution_regions(executions)),
        sections=tuple(section for each in executions for section in _sections(each)),
        symbols=tuple(_symbols(before.partition(_SYMBOL_TABLE)[2])),
        contributions=tuple(part for each in executions for part in each.parts),
        machine="arm",
    )


def _without_memory_map(text: str) -> MalformedError:
    """When sections do not fit, armlink gives up before it assigns addresses."""
    totals = dict(_TOTAL.findall(text))
    if len(totals) < 2:
        return MalformedError("truncated linker map: it ends before its memory map")
    return MalformedError(
        f"no memory map, so the link failed or lacked --map; the program needs "
        f"{in_bytes(int(totals['ROM']))} of flash and {in_bytes(int(totals['RW']))} of RAM"
    )


def _read_memory_map(text: str) -> tuple[list[LinkRegion], list[_Execution]]:
    loads: list[LinkRegion] = []
    executions: list[_Execution] = []
    next_load = 0
    for line in text.split("\n"):
        if executions and (row := _ROW.match(line)):
            current = executions[-1]
            _add_row(current, row)
            next_load = current.load_address + (current.packed_size or current.stored)
        elif region := _REGION.match(line):
            base, load, size, limit, packed = (int(n or "0", 16) for n in region.groups()[2:])
            if region[1] == "Load":
                loads.append(LinkRegion(region[2], base, limit))
                next_load = base
            else:
                load = load if region[4] else next_load
                executions.append(_Execution(region[2], base, load, size, limit, packed))
    return loads, executions


def _add_row(execution: _Execution, row: re.Match[str]) -> None:
    address, size, kind, access = int(row[1], 16), int(row[2], 16), row[3], row[4]
    execution.filled = address + size - execution.address
    if kind is None or not size:
        return
    name, _, origin = row[5].partition(" ")
    execution.parts.append(Contribution(name, address, size, origin.strip()))
    if kind != "Zero":
        execution.stored = max(0, min(execution.filled, execution.size))
        execution.writable |= access == "RW"
        execution.executable |= kind == "Code"


def _sections(execution: _Execution) -> Iterator[Section]:
    name, address, stored = execution.name, execution.address, execution.stored
    if stored:
        flags = execution.writable, execution.executable
        section = Section(name, address, execution.load_address, stored, *flags, initialised=True)
        if execution.packed_size:
            # It takes less flash than RAM, so each side is a section of its own.
            at, packed = execution.load_address, execution.packed_size
            yield Section(f"{name} (compressed)", at, at, packed, False, False, initialised=True)
            section = replace(section, load_address=address)
        yield section
    if execution.size > stored:
        zeroed = address + stored
        yield Section(name, zeroed, zeroed, execution.size - stored, True, False, initialised=False)


def _execution_regions(executions: list[_Execution]) -> Iterator[LinkRegion]:
    """Those that stand for a memory of their own.

    One that runs where it is loaded is part of its load region, and an EMPTY one, such as
    ARM_LIB_STACK, is a reservation that is full by definition.
    """
    for each in executions:
        runs_in_place = each.address == each.load_address and each.stored
        is_reservation = each.parts and all(part.origin == _LINKER_OBJECT for part in each.parts)
        if not (runs_in_place or is_reservation):
            yield LinkRegion(each.name, each.address, each.limit)


def _symbols(table: str) -> Iterator[Symbol]:
    local, _, exported = table.partition("Global Symbols")
    for lines, is_local in ((local, True), (exported, False)):
        for line in lines.split("\n"):
            name = line.partition(" 0x")[0]
            entry = _SYMBOL_VALUE.match(line, len(name))
            if entry and (symbol := _symbol(name.strip(), entry, is_local)):
                yield symbol


def _symbol(name: str, entry: re.Match[str], is_local: bool) -> Symbol | None:
    address, kind, size, place = int(entry[1], 16), entry[2], int(entry[3]), entry[4]
    is_file = kind == "Number" and not address
    # Of sections, those that start-up code names matter: STACK and HEAP.
    is_plain_section = kind == "Section" and not (size and name.isidentifier())
    if is_file or is_plain_section:
        return None
    address = address & ~1 if kind == "Code" else address
    origin = place.partition("(")[0].removesuffix(" ABSOLUTE")
    return Symbol(name, address, size, _KINDS.get(kind, "other"), is_local, origin)
