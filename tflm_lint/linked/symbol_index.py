"""The names and the text in firmware that show which libraries are linked into it."""

import re
from functools import cached_property

from tflm_lint.image.firmware import Firmware, Symbol
from tflm_lint.image.names import demangle, qualified_name, without_suffix

LTO_UNIT = re.compile(r"<artificial>|ld-temp\.o|\.ltrans|\blto\.tmp|\.lto\.|lto-llvm")
_INTERPRETER = re.compile(r"Micro(?:Interpreter|InterpreterGraph|Graph|Allocator)::")
_LONGEST_PATH = 64


class SymbolIndex:
    def __init__(self, firmware: Firmware) -> None:
        self.firmware = firmware

    @cached_property
    def tflm(self) -> dict[str, Symbol]:
        """TFLM's own symbols by qualified name, less the leading `tflite::`."""
        globals_last = sorted(self._tflm_symbols, key=lambda symbol: not symbol.is_local)
        named = ((qualified_name(symbol.name), symbol) for symbol in globals_last)
        return {n.removeprefix("tflite::"): s for n, s in named if n.startswith("tflite::")}

    def signatures(self, member: str) -> list[str]:
        """Every overload of a function of TFLM, with its parameters."""
        wanted = f"tflite::{member}"
        return [demangle(s.name) for s in self._tflm_symbols if qualified_name(s.name) == wanted]

    def has_class(self, name: str) -> bool:
        return any(member.startswith(f"{name}::") for member in self.tflm)

    @cached_property
    def names(self) -> set[str]:
        return {without_suffix(symbol.name) for symbol in self.firmware.symbols}

    def has_name(self, pattern: str) -> bool:
        """Whether a symbol's name starts with a match for `pattern`."""
        return any(map(re.compile(pattern).match, self.names))

    def has_text(self, text: str) -> bool:
        return next(self.firmware.find(text.encode()), None) is not None

    @cached_property
    def kernel_folders(self) -> set[str]:
        """The folders under `micro/kernels` that failed checks name; "" is `kernels` itself."""
        folders = set()
        for marker in (b"micro/kernels/", b"micro\\kernels\\"):
            for address in self.firmware.find(marker):
                section = self.firmware.section_at(address)
                size = min(section.end - address, _LONGEST_PATH) if section else 0
                rest = (self.firmware.read(address, size) or b"")[len(marker) :]
                folder = re.match(rb"(\w+)[/\\]", rest)
                folders.add(folder[1].decode() if folder else "")
        return folders

    @cached_property
    def origins(self) -> set[str]:
        """The source and object files that the input names."""
        link_map = self.firmware.link_map
        return {s.origin for s in self.firmware.symbols if s.origin} | {
            part.origin for part in (link_map.contributions if link_map else ())
        }

    @cached_property
    def interpreter(self) -> list[Symbol]:
        """What is linked of the interpreter and its allocator."""
        return [symbol for name, symbol in self.tflm.items() if _INTERPRETER.match(name)]

    @cached_property
    def has_lto(self) -> bool:
        # Calls between files keep these global, unless the linker's optimiser owns them all.
        return (
            (bool(self.interpreter) and all(symbol.is_local for symbol in self.interpreter))
            or any(".lto_priv" in s.name or ".llvm." in s.name for s in self.firmware.symbols)
            or any(map(LTO_UNIT.search, self.origins))
        )

    @cached_property
    def _tflm_symbols(self) -> list[Symbol]:
        return [symbol for symbol in self.firmware.symbols if "tflite" in symbol.name]
