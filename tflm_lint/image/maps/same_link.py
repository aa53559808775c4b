"""Whether a map and an ELF image come from the same run of the linker."""

from collections import defaultdict

from tflm_lint.core.sizes import in_bytes
from tflm_lint.image.firmware import Firmware, LinkMap, Symbol


def difference(firmware: Firmware, link_map: LinkMap) -> str | None:
    """What sets the two apart, or None when they describe one link."""
    # armlink and IAR list other sections than their images have, but give true symbol sizes.
    has_sizes = link_map.linker in ("armlink", "iar")
    listed = {(section.address, section.size) for section in link_map.sections}
    for each in firmware.sections:
        if not has_sizes and (each.address, each.size) not in listed:
            return f"it has no {each.name} of {in_bytes(each.size)} at {each.address:#010x}"
    in_image: defaultdict[str, list[Symbol]] = defaultdict(list)
    for symbol in firmware.symbols:
        in_image[symbol.name].append(symbol)
    shared = [(s, in_image[s.name]) for s in link_map.symbols if s.name in in_image]
    for symbol, namesakes in shared:
        # Only some symbols carry the Thumb bit.
        if not symbol.is_local and all(s.address | 1 != symbol.address | 1 for s in namesakes):
            return f"it has {symbol.name} at another address, {symbol.address:#010x}"
    for symbol, namesakes in shared:
        is_sized_object = has_sizes and symbol.kind == "object" and symbol.size
        if is_sized_object and all(0 < s.size != symbol.size for s in namesakes):
            return f"it gives {symbol.name} another size, {in_bytes(symbol.size)}"
    return "the two have no symbol in common" if has_sizes and not shared else None
