"""Frame sizes from the call-frame information that a debugger unwinds by."""

from io import BytesIO

from tflm_lint.arch.instructions import WORD
from tflm_lint.image.dwarf.sections import DebugSections
from tflm_lint.image.firmware import Firmware


def frame_sizes(firmware: Firmware, stack_pointer: int) -> dict[int, int]:
    """By function, where the stack pointer alone describes the frame. That rules out `alloca`."""
    content = DebugSections(firmware)["frame"]
    if not content:
        return {}
    from elftools.dwarf.callframe import FDE, CallFrameInfo
    from elftools.dwarf.structs import DWARFStructs

    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=WORD)
    frames = {}
    try:
        entries = CallFrameInfo(BytesIO(content), len(content), 0, structs).get_entries()
        for entry in (entry for entry in entries if isinstance(entry, FDE)):
            rules = [row["cfa"] for row in entry.get_decoded().table]
            if rules and all(rule.reg == stack_pointer for rule in rules):
                frames[entry["initial_location"] & ~1] = max(rule.offset for rule in rules)
    except Exception:  # pyelftools fails in many ways on damaged entries
        return {}
    frames.pop(0, None)  # linkers move the entries of discarded functions here
    return frames
