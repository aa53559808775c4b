"""Writes small ELF images, of either class and byte order. Nothing is checked."""

import struct
from dataclasses import dataclass

from tflm_lint.image.elf import read_elf

ARM, XTENSA, ARC, RISCV = 40, 94, 195, 243
WRITE, ALLOC, EXECUTE, TLS = 1, 2, 4, 0x400
PROGBITS, SYMTAB, STRTAB, NOBITS, ATTRIBUTES = 1, 2, 3, 8, 0x70000003
FLASH, RAM = 0x0800_0000, 0x2000_0000

_SYMBOL_TYPES = {"other": 0, "object": 1, "function": 2, "section": 3, "file": 4}
_ABSOLUTE = 0xFFF1
_HEADER_ROOM = 64


@dataclass
class _Section:
    name: str
    type: int
    flags: int
    address: int
    content: bytes
    size: int
    load_address: int | None = None  # it gets a segment when this is set
    link: int = 0


class ElfBuilder:
    def __init__(self, machine=ARM, bits=32, order="<", type=2):
        self.machine, self.bits, self.order, self.type = machine, bits, order, type
        self.sections, self.symbols = [], []

    def with_interpreter(self):
        return self.symbol("_ZN6tflite16MicroInterpreter6InvokeEv", FLASH, 4, "function")

    def section(self, name, address, content, flags=ALLOC, load_address=None, type=PROGBITS):
        """`content` is bytes, or the size of a section that has none."""
        if isinstance(content, int):
            self.sections.append(_Section(name, NOBITS, flags, address, b"", content))
            return self
        if load_address is None and flags & ALLOC:
            load_address = address
        section = _Section(name, type, flags, address, content, len(content), load_address)
        self.sections.append(section)
        return self

    def attributes(self, vendor, tags):
        """`tags` are already encoded."""
        scope = b"\x01" + self._pack("I", 5 + len(tags)) + tags
        body = vendor + b"\0" + scope
        content = b"A" + self._pack("I", 4 + len(body)) + body
        return self.section(".attributes", 0, content, 0, type=ATTRIBUTES)

    def symbol(self, name, address=0, size=0, kind="object", local=False):
        self.symbols.append((name, address, size, _SYMBOL_TYPES[kind] | (0 if local else 0x10)))
        return self

    def build(self, section_headers=True):
        sections = [_Section("", 0, 0, 0, b"", 0), *self.sections]
        if self.symbols:
            table, strings = self._symbol_table()
            link = len(sections) + 1
            sections.append(_Section(".symtab", SYMTAB, 0, 0, table, len(table), link=link))
            sections.append(_Section(".strtab", STRTAB, 0, 0, strings, len(strings)))
        names, name_offsets = _strings([*(section.name for section in sections), ".shstrtab"])
        sections.append(_Section(".shstrtab", STRTAB, 0, 0, names, len(names)))

        word = "I" if self.bits == 32 else "Q"
        body, headers, segments = b"", [], []
        for s, name in zip(sections, name_offsets, strict=True):
            offset = _HEADER_ROOM + len(body)
            body += s.content
            fields = name, s.type, s.flags, s.address, offset, s.size, s.link, 0, 1, 0
            headers.append(self._pack(f"II4{word}II2{word}", *fields))
            if s.load_address is not None:
                segments.append(self._segment(s, offset))
        headers = headers if section_headers else []
        segments_at = _HEADER_ROOM + len(body)
        headers_at = segments_at + sum(map(len, segments)) if headers else 0
        header = b"\x7fELF" + bytes([self.bits // 32, 1 if self.order == "<" else 2, 1]) + bytes(9)
        header += self._pack(
            f"HHI3{word}I6H",
            *(self.type, self.machine, 1, FLASH | 1, segments_at, headers_at, 0, _HEADER_ROOM),
            *(32 if self.bits == 32 else 56, len(segments)),
            *(40 if self.bits == 32 else 64, len(headers), max(len(headers) - 1, 0)),
        )
        return header.ljust(_HEADER_ROOM, b"\0") + body + b"".join(segments + headers)

    def read(self, path="app.elf"):
        return read_elf(str(path), self.build())

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.build())
        return path

    def _pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def _segment(self, section, offset):
        flags = 4 | (2 if section.flags & WRITE else 0) | (1 if section.flags & EXECUTE else 0)
        place = offset, section.address, section.load_address, section.size, section.size
        if self.bits == 32:
            return self._pack("8I", 1, *place, flags, 4)
        return self._pack("II6Q", 1, flags, *place, 4)

    def _symbol_table(self):
        strings, offsets = _strings(name for name, *_ in self.symbols)
        rows = [
            self._pack("IIIBxH", name, address, size, info, _ABSOLUTE)
            if self.bits == 32
            else self._pack("IBxHQQ", name, info, _ABSOLUTE, address, size)
            for name, (_, address, size, info) in zip(offsets, self.symbols, strict=True)
        ]
        return bytes(len(rows[0])) + b"".join(rows), strings


def _strings(names):
    table, offsets = b"\0", []
    for name in names:
        offsets.append(len(table))
        table += name.encode() + b"\0"
    return table, offsets


def image_with(model, offset=0, name="g_model", section=".rodata", address=FLASH, **settings):
    """An image whose one section holds `model`, `offset` bytes in."""
    builder = ElfBuilder().section(section, address, bytes(offset) + model, **settings)
    return builder.symbol(name, address + offset, len(model)) if name else builder
