"""Reads a resolver's contents by asking it, so that its layout does not matter."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from tflm_lint.arch.instructions import WORD
from tflm_lint.image.firmware import Symbol
from tflm_lint.image.names import demangle, parameter_types, short_name
from tflm_lint.linked.construction import Resolver
from tflm_lint.model.graph import Model
from tflm_lint.model.schema import operator_name
from tflm_lint.replay.device import Device

CUSTOM = 32
_OPERATOR_CODES = range(256)
_CAPACITY = re.compile(r"MicroMutableOpResolver<(\d+)")
_REFUSED = re.compile(r"builtin op #(?P<code>\d+)|custom op '(?P<name>.+)'")
_MOST_SLOTS = 1024
_MOST_WORDS_PER_SLOT = 9
_MOST_METHODS = 16
# A virtual table's symbol starts with two words that objects point past.
VTABLE_HEADER = 2 * WORD


def read_resolver(
    device: Device, address: int, models: Iterable[Model], refusals: Sequence[str]
) -> Resolver | None:
    table = device.firmware.symbol_at(device.memory.word(address))
    finders = _finders(device, table) if table else {}
    if table is None or len(finders) < 2:
        return None
    size = _CAPACITY.search(demangle(table.name) + demangle(finders["builtin"].name))
    capacity = int(size[1]) if size else None

    def find(kind: str, key: int) -> int | None:
        return device.machine.call(finders[kind].address, [address, key, 1])  # version 1

    answers = ((code, find("builtin", code)) for code in _OPERATOR_CODES if code != CUSTOM)
    # Asking stops once every slot is accounted for. None is a call that failed.
    found = dict(islice((answer for answer in answers if answer[1] != 0), capacity))
    names = {op.name for model in models for _, op in model.operators() if op.is_custom}
    names.update(_custom_names(device, address, capacity or 0))
    named = {name: find("custom", _place(device, name)) for name in sorted(names)}
    if None in (*found.values(), *named.values()):
        return None
    # A custom operator that is named like a builtin one is not served by that kernel.
    held = frozenset(n for n in (*map(operator_name, found), *named) if named.get(n, True))
    matches = filter(None, map(_REFUSED.search, refusals if len(held) == capacity else ()))
    refused = frozenset(match["name"] or operator_name(int(match["code"])) for match in matches)
    return Resolver(held, capacity, refused - held, device.memory.if_real(address))


def resolver_tables(device: Device) -> list[Symbol]:
    """The virtual tables of the resolver classes that can be instantiated."""
    tables = (
        s for s in device.firmware.symbols if re.match(r"_ZTV.*OpsResolver|_ZTV.*MutableOp", s.name)
    )
    return [table for table in tables if len(_finders(device, table)) == 2]


def _finders(device: Device, table: Symbol) -> dict[str, Symbol]:
    """The two `FindOp` methods. Old resolvers also have a pair that take a version, or only it."""
    pointers = device.memory.words(table.address, min(table.size // WORD, _MOST_METHODS))
    methods = filter(None, (device.firmware.symbol_at(pointer & ~1) for pointer in pointers))
    overloads = [(parameter_types(m.name), m) for m in methods if short_name(m.name) == "FindOp"]
    return {
        "custom" if types[0] == "char const*" else "builtin": method
        for types, method in sorted(overloads, key=lambda overload: -len(overload[0]))
    }


def _custom_names(device: Device, resolver: int, capacity: int) -> Iterator[str]:
    """Candidates only: in every version, a registration's name follows its operator code."""
    words = device.memory.words(resolver, _MOST_WORDS_PER_SLOT * min(capacity, _MOST_SLOTS) + 2)
    for code, name in pairwise(words):
        if code == CUSTOM and device.firmware.section_at(name):
            yield device.memory.text(name)


def _place(device: Device, text: str) -> int:
    address = device.memory.areas.model.start
    device.memory.write(address, text.encode() + b"\0")
    return address
