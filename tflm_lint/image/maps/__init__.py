"""Linker maps, one module per linker."""

from dataclasses import replace

from tflm_lint.arch.registry import arch_named
from tflm_lint.core.cursor import MalformedError
from tflm_lint.core.errors import InputError
from tflm_lint.image.firmware import LinkMap
from tflm_lint.image.maps import armlink, gnu, iar, lld
from tflm_lint.image.maps.section_names import with_names_from_sections

_LINKERS = (lld, iar, armlink, gnu)


def is_map(text: str) -> bool:
    return any(linker.recognises(text) for linker in reversed(_LINKERS))  # the commonest first


def read_map(path: str, text: str) -> LinkMap:
    linker = next((linker for linker in _LINKERS if linker.recognises(text)), None)
    if linker is None:
        raise InputError(f"{path}: not a map of GNU ld, lld, armlink or IAR ILINK")
    if linker is gnu:
        text = gnu.without_preamble(text)
    try:
        link_map: LinkMap = linker.read(path, "\n".join(map(str.rstrip, text.split("\n"))))
    except MalformedError as error:
        raise InputError(f"{path}: {error}") from error
    if not link_map.sections:
        raise InputError(f"{path}: the map places nothing in memory; see the linker's messages")
    symbols = with_names_from_sections(link_map.symbols, link_map.contributions)
    if arch_named(link_map.machine).pads_sections:
        symbols = tuple(symbol._replace(size_is_bound=bool(symbol.size)) for symbol in symbols)
    return replace(link_map, symbols=symbols)
