"""STM32, nRF, SAM and RP part numbers, from the modm-devices database."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from tflm_lint.core.sizes import MIB
from tflm_lint.core.toml_table import Table
from tflm_lint.report import MemoryKind
from tflm_lint.targets.profile import Memory, Target
from tflm_lint.targets.profile_file import apply_profile, blank_target, fpu_kind, with_core

_CORRECTIONS = Path(__file__).with_name("corrections.toml")
# The letters of an order code that decide its memory, and those that people usually write.
_ORDER_CODES = (
    re.compile(r"(?P<short>(?P<line>stm32\w{4})\w(?P<size>\w))"),
    re.compile(r"(?P<short>(?P<line>sam\w{3})\w(?P<size>\d\d))"),
    re.compile(r"(?P<short>(?P<line>nrf\d+)-\w\w(?P<size>\w\w))"),
    re.compile(r"(?P<short>(?P<line>rp\d+)(?P<size>))"),
)
_CORES = ("m7", "app", "m4", "net", "m0")  # of a part with two, the earlier is the default
_PACKAGING = ("tr", "t", "r", "r7")
_NOT_FOR_PROGRAMS = re.compile("eeprom|itcm_ram")
_MEMORY_BUS = re.compile("fs?mc|(quad|octo|hexa|x)spi")
_BUS_WINDOWS = (
    Memory("fmc", "ram", 0x6000_0000, 768 * MIB, external=True),
    Memory("qspi", "flash", 0x9000_0000, 256 * MIB, external=True),
    Memory("hspi", "flash", 0xA000_0000, 256 * MIB, external=True),
    Memory("sdram", "ram", 0xC000_0000, 512 * MIB, external=True),
)


class Part(NamedTuple):
    """One order code of the database."""

    code: str  # the database's name for it
    file: str
    short_name: str
    layout: str  # equal for parts that differ only in package or grade
    core: str  # empty unless the part has two


def parts_called(name: str) -> list[Part]:
    """The parts that a name in plain letters may mean: one for each layout of memory.

    The name may stop early, and have `x` for any letter, as ST's and Nordic's own files do.
    """
    name = name.removeprefix("at")
    found = _starting_with(name, _all_parts())
    for core in _CORES:
        if not found and name.endswith(core):
            found = _starting_with(name[: -len(core)], (p for p in _all_parts() if p.core == core))
    if not found:
        unpacked = {name.removesuffix(suffix) for suffix in _PACKAGING}
        found = [part for part in _all_parts() if _letters(part) in unpacked]
    layouts: dict[str, Part] = {}
    for part in sorted(found, key=lambda part: _CORES.index(part.core or _CORES[0])):
        layouts.setdefault(part.layout, part)
    return list(layouts.values())


def parts_containing(text: str) -> list[Part]:
    """One part for each short name."""
    matching = (part for part in _all_parts() if text.removeprefix("at") in _letters(part))
    return list({part.short_name: part for part in matching}.values())


def part_names() -> set[str]:
    return {part.short_name for part in _all_parts()}


@cache
def read_part(part: Part) -> Target:
    from modm_devices import __version__

    device = _devices_in(part.file)[part.code]
    drivers = _children(device, device.device_file.rootnode.find("device"), "driver")
    core = next(driver for driver in drivers if driver.get("name") == "core")
    banks = _children(device, core, "memory")
    has_bus = any(_MEMORY_BUS.fullmatch(driver.get("name")) for driver in drivers)
    target = replace(
        with_core(blank_target(part.short_name), _attribute(device, core, "type")),
        fpu=fpu_kind(_attribute(device, core, "fpu") or "none"),
        source=f"modm-devices {__version__}",
        memories=tuple(_memory(b) for b in banks if not _NOT_FOR_PROGRAMS.match(b.get("name"))),
        windows=_BUS_WINDOWS if has_bus and part.code.startswith("stm32") else (),
    )
    for correction in _corrections():
        if re.match(correction.text("matches") or "", part.code):
            target = apply_profile(correction, target)
    return target


def _memory(bank: Any) -> Memory:
    name, origin = bank.get("name"), int(bank.get("start"), 0)
    kind: MemoryKind = "flash" if "flash" in name else "ram"
    # The database has the STM32F7's flash as the alias, but programs are linked at its address.
    alias_of = {"flash": None, "itcm_flash": "flash"}.get(name, bank.get("alias"))
    return Memory(name, kind, origin, int(bank.get("size")), alias_of)


def _children(device: Any, node: Any, tag: str) -> list[Any]:
    """A file covers many parts. Reading only these nodes is far quicker than `get_driver`."""
    identifier = device.identifier
    return [child for child in node.iterfind(tag) if device.device_file.is_valid(child, identifier)]


def _attribute(device: Any, node: Any, name: str) -> str:
    varying = _children(device, node, f"attribute-{name}")
    return str(varying[0].get("value") if varying else node.get(name, ""))


def _letters(part: Part) -> str:
    return part.code.partition("@")[0].replace("-", "")


def _starting_with(name: str, parts: Iterable[Part]) -> list[Part]:
    matches = re.compile(re.escape(name).replace("x", ".")).match
    return [part for part in parts if matches(_letters(part))]


@cache
def _corrections() -> list[Table]:
    return Table.load(_CORRECTIONS).tables("part")


@cache
def _database() -> Path:
    return Path(str(files("modm_devices"))) / "resources" / "devices"


@cache
def _devices_in(file: str) -> dict[str, Any]:
    from modm_devices.parser import DeviceParser

    devices = DeviceParser().parse(str(_database() / file)).get_devices()
    return {device.partname: device for device in devices}


@cache
def _all_parts() -> list[Part]:
    families = json.loads((_database() / "db.json").read_bytes())
    return [
        Part(code, file, _short_name(match, core), match["line"] + match["size"], core)
        for family in families.values()
        for code, file in family.items()
        for core in [code.partition("@")[2]]
        for pattern in _ORDER_CODES
        if (match := pattern.match(code))
    ]


def _short_name(match: re.Match[str], core: str) -> str:
    return f"{match['short']}-{core}" if core else match["short"]
