"""Whether a map and an ELF image come from the same run of the linker."""

from collections import defaultdict

from tflm_lint.core.sizes import in_bytes
from tflm_lint.image.firmware import Firmware, LinkMap, Symbol


def difference(firmware: Firmware, link_map: LinkMap) -> str | None:
    """What sets the two apart, or None when they describe one link."""
    in_image: defaultdict[str, list[Symbol]] = defaultdict(list)
    for symbol in firmware.symbols:
        in_image[symbol.name].append(symbol)
    shared = [(s, in_image[s.name]) for s in link_map.symbols if s.name in in_image]
    # armlink and IAR list other sections than their images have, but give true symbol sizes.
    if link_map.linker in ("armlink", "iar"):
        return _moved(shared) or _resized(shared)
    return _other_section(firmware, link_map) or _moved(shared)


def _other_section(firmware: Firmware, link_map: LinkMap) -> str | None:
    listed = {(section.address, section.size) for section in link_map.sections}
    for section in firmware.sections:
        if (section.address, section.size) not in listed:
            return (
                f"it has no {section.name} of {in_bytes(section.size)} at {section.address:#010x}"
            )
    return None


def _moved(shared: list[tuple[Symbol, list[Symbol]]]) -> str | None:
    for symbol, namesakes in shared:
        # Only some symbols carry the Thumb bit.
        if not symbol.is_local and all(s.address | 1 != symbol.address | 1 for s in namesakes):
            return f"it has {symbol.name} at another address, {symbol.address:#010x}"
    return None


def _resized(shared: list[tuple[Symbol, list[Symbol]]]) -> str | None:
    for symbol, namesakes in shared:
        is_sized_object = symbol.kind == "object" and symbol.size
        if is_sized_object and all(0 < s.size != symbol.size for s in namesakes):
            return f"it gives {symbol.name} another size, {in_bytes(symbol.size)}"
    return None if shared else "the two have no symbol in common"
