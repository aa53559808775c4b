"""Where the stack and the heap really lie, by the conventions of each SDK's linker scripts."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from tflm_lint.core.sizes import GIB, KIB, MIB
from tflm_lint.core.spans import Span, joined
from tflm_lint.image.firmware import Firmware, Section


@dataclass(frozen=True)
class StackBounds:
    """A stack that grows down from `top`."""

    top: int
    reserved: int | None  # None when the link sets nothing aside
    floor: int  # the lowest address that it can reach without overwriting anything
    setting: str | None = None  # what the user changes to resize it, such as "_Min_Stack_Size"

    @property
    def room(self) -> int:
        return self.top - self.floor

    @property
    def bottom(self) -> int:
        return self.top - (self.reserved or 0)


@dataclass(frozen=True)
class HeapBounds:
    start: int
    end: int | None  # None when it runs to the end of its memory
    reserved: int  # the bytes that the link sets aside for it on purpose
    fills_rest: bool  # beyond `reserved` it takes whatever RAM is left: headroom, not use
    setting: str | None = None
    allocator: str | None = None  # how the names of an RTOS's functions for it start


class Bounds(NamedTuple):
    stack: StackBounds | None = None  # the one that `main` runs on
    interrupt_stack: StackBounds | None = None  # only where an RTOS keeps one apart
    heap: HeapBounds | None = None
    pools: tuple[HeapBounds, ...] = ()  # the heaps that an RTOS keeps besides


# An object or a section that is the whole area, or the symbols at its two ends; then the setting.
_Convention = tuple[tuple[str, ...], str | None]
_STACKS: tuple[_Convention, ...] = (
    (("__StackBottom", "__StackTop"), "PICO_STACK_SIZE"),
    (("__StackLimit", "__StackTop"), "__STACK_SIZE"),
    (("_vStackBase", "_vStackTop"), "_StackSize"),
    (("Image$$ARM_LIB_STACK$$ZI$$Base", "Image$$ARM_LIB_STACK$$ZI$$Limit"), "ARM_LIB_STACK"),
    (("ARM_LIB_STACK",), "ARM_LIB_STACK"),
    (("STACK$$Base", "STACK$$Limit"), "Stack_Size"),
    (("Stack_Mem",), "Stack_Size"),
    (("STACK",), "Stack_Size"),
    (("CSTACK$$Base", "CSTACK$$Limit"), "the CSTACK block"),
    (("CSTACK",), "the CSTACK block"),
    (("g_main_stack",), "BSP_CFG_STACK_MAIN_BYTES"),
    (("_sstack", "_estack"), None),
    (("__stack_start__", "__stack_end__"), None),
    (("__stack_bottom", "__stack_top"), None),
    (("_stack_bottom", "_stack_top"), None),
    (("_f_stack", "_e_stack"), None),
)
_STACK_TOPS = ("_estack", "_vStackTop", "__StackTop", "__initial_sp", "__stack_top", "_stack_top")
_STACK_SIZES = ("_Min_Stack_Size", "_StackSize", "__STACK_SIZE", "STACK_SIZE", "__stack_size")
_HEAPS: tuple[_Convention, ...] = (
    (("__HeapBase", "__HeapLimit"), "__HEAP_SIZE"),
    (("__end__", "__HeapLimit"), "__HEAP_SIZE"),
    (("end", "__HeapLimit"), "__HEAP_SIZE"),
    (("_pvHeapStart", "_pvHeapLimit"), "_HeapSize"),
    (("Image$$ARM_LIB_HEAP$$ZI$$Base", "Image$$ARM_LIB_HEAP$$ZI$$Limit"), "ARM_LIB_HEAP"),
    (("ARM_LIB_HEAP",), "ARM_LIB_HEAP"),
    (("HEAP$$Base", "HEAP$$Limit"), "the HEAP block"),
    (("Heap_Mem",), "Heap_Size"),
    (("HEAP",), "the HEAP block"),
    (("g_heap",), "BSP_CFG_HEAP_BYTES"),
    (("malloc_arena",), "CONFIG_COMMON_LIBC_MALLOC_ARENA_SIZE"),
    (("z_malloc_heap_mem",), "CONFIG_MINIMAL_LIBC_MALLOC_ARENA_SIZE"),
    (("_heap_start", "_heap_end"), None),
    (("__heap_start", "__heap_end"), None),
    (("__heap_start__", "__heap_end__"), None),
    (("_sheap", "_eheap"), None),
    ((".heap",), None),
)
_HEAP_STARTS = ("_end", "end", "__end__")
_HEAP_SIZES = ("_Min_Heap_Size", "_HeapSize", "__HEAP_SIZE", "HEAP_SIZE")
_POOLS = (
    ("ucHeap", "configTOTAL_HEAP_SIZE", "pvPort"),
    ("kheap__system_heap", "CONFIG_HEAP_MEM_POOL_SIZE", "k_"),
)

# Sections that only prove at link time that there is room for a stack which lies elsewhere.
STACK_PLACEHOLDER = re.compile(r"\._user_heap_stack|\.stack_dummy|\.heap2stackfill")
_VECTOR_SECTION = re.compile(r"vector|intvec", re.IGNORECASE)
_SETS_STACK_LIMIT = re.compile(rb"[\x80-\x8e]\xf3\x0a\x88")  # msr msplim, rN
_LARGEST_RAM = 4 * MIB  # with no region table, data farther below a stack is in another memory
_STACK_ALIGNMENT = 8


def memory_bounds(firmware: Firmware) -> Bounds:
    pools = tuple(
        replace(_fixed_heap(Span(pool.address, pool.end), setting), allocator=allocator)
        for name, setting, allocator in _POOLS
        for pool in firmware.symbols_called(name)
        if pool.size
    )
    main, interrupts = _rtos_stacks(firmware)
    if is_esp_idf(firmware):
        # Its tasks' stacks come from the heap, and `_heap_end` is an address, not the end of RAM.
        start = _address(firmware, "_heap_start", "_heap_low_start", "_bss_end")
        return Bounds(main, interrupts, HeapBounds(start, None, 0, True) if start else None, pools)
    stack = _boot_stack(firmware)
    heap = _heap(firmware, stack)
    if pools and not firmware.symbol("malloc"):
        heap, pools = pools[0], pools[1:]
    if stack and not _is_limited_by_hardware(firmware):
        stack = replace(stack, floor=_floor(firmware, stack, heap))
    if main:
        return Bounds(main, interrupts or stack, heap, pools)
    return Bounds(stack, None, heap, pools)


def is_esp_idf(firmware: Firmware) -> bool:
    return any(section.name.startswith((".iram0.", ".dram0.")) for section in firmware.sections)


def _address(firmware: Firmware, *names: str) -> int | None:
    return next((symbol.address for name in names if (symbol := firmware.symbol(name))), None)


def _area(firmware: Firmware, names: tuple[str, ...]) -> Span | None:
    if len(names) == 2:
        start, end = (_address(firmware, name) for name in names)
        return None if start is None or end is None or end < start else Span(start, end)
    symbol = firmware.symbol(names[0])
    if symbol and symbol.size and symbol.kind != "function":
        return Span(symbol.address, symbol.end)
    return next((Span(s.address, s.end) for s in firmware.sections if s.name == names[0]), None)


def _first_area(
    firmware: Firmware, conventions: tuple[_Convention, ...], sizes: tuple[str, ...]
) -> tuple[Span, str | None] | None:
    """The first area that the image has, with the name of what sets its size."""
    for names, setting in conventions:
        if (area := _area(firmware, names)) is not None:
            stated = (name for name in sizes if _address(firmware, name) == area.size)
            return area, next(stated, setting)
    return None


def _rigid_stack(area: Span, setting: str | None) -> StackBounds:
    return StackBounds(area.end, area.size or None, area.start, setting)


def _fixed_heap(area: Span, setting: str | None) -> HeapBounds:
    return HeapBounds(area.start, area.end, area.size, fills_rest=False, setting=setting)


def _rtos_stacks(firmware: Firmware) -> tuple[StackBounds | None, StackBounds | None]:
    """Zephyr and Mbed run `main` as a thread. Zephyr also has a stack for interrupts."""

    def stack(setting: str, *names: str) -> StackBounds | None:
        area = next(filter(None, (_area(firmware, (name,)) for name in names)), None)
        if area is None:
            return None
        # The object may also hold a guard, or the stacks of other cores.
        size = min(area.size, _address(firmware, setting) or area.size)
        return _rigid_stack(Span(area.end - size, area.end), setting)

    interrupts = stack("CONFIG_ISR_STACK_SIZE", "z_interrupt_stacks", "_interrupt_stack")
    setting = "CONFIG_MAIN_STACK_SIZE" if interrupts else "rtos.main-thread-stack-size"
    return stack(setting, "z_main_stack", "_main_stack"), interrupts


def _boot_stack(firmware: Firmware) -> StackBounds | None:
    """The stack that the processor starts on, as if it could not outgrow its reservation."""
    if found := _first_area(firmware, _STACKS, _STACK_SIZES):
        return _rigid_stack(*found)
    section = _area(firmware, (".stack",))
    top = _address(firmware, *_STACK_TOPS) or _initial_stack_pointer(firmware)
    if top is None:
        return _rigid_stack(section, None) if section else None
    for name in _STACK_SIZES:
        if (size := _address(firmware, name)) and size <= top:
            return _rigid_stack(Span(top - size, top), name)
    holder = firmware.symbol_at(top - 1)
    if holder and holder.end == top:
        return _rigid_stack(Span(holder.address, top), holder.name)
    return _rigid_stack(section if section and section.end == top else Span(top, top), None)


def _initial_stack_pointer(firmware: Firmware) -> int | None:
    """The first word of a Cortex-M vector table, whose second is the entry point."""
    for section in firmware.sections if firmware.architecture.machine == "arm" else ():
        words = _content(firmware, section)[:8]
        top, reset = (int.from_bytes(word, "little") for word in (words[:4], words[4:]))
        is_table = reset == (firmware.entry or 0) | 1 or _VECTOR_SECTION.search(section.name)
        if top and not top % 4 and reset % 2 and is_table:
            return top
    return None


def _is_limited_by_hardware(firmware: Firmware) -> bool:
    """CMSIS start-up code for Armv8-M makes the processor fault below `__StackLimit`."""
    is_cmsis = firmware.symbol("__StackLimit") and not firmware.symbol("__StackBottom")
    if not is_cmsis or not (firmware.architecture.variant or "").startswith("v8"):
        return False
    code = (_content(firmware, section) for section in firmware.sections if section.executable)
    return any(map(_SETS_STACK_LIMIT.search, code))


def _content(firmware: Firmware, section: Section) -> memoryview:
    start = section.file_offset
    return (
        memoryview(b"")
        if start is None
        else memoryview(firmware.data or b"")[start:][: section.size]
    )


def _floor(firmware: Firmware, stack: StackBounds, heap: HeapBounds | None) -> int:
    def is_obstacle(section: Section) -> bool:
        is_spare_heap = heap is not None and heap.fills_rest and holds_only_heap(section, heap)
        is_own = STACK_PLACEHOLDER.fullmatch(section.name)
        return section.address < stack.bottom and not is_spare_heap and not is_own

    ends = [section.end for section in firmware.sections if is_obstacle(section)]
    if heap and heap.start <= stack.bottom:
        ends.append(heap.start + heap.reserved)
    memory = _link_memory_at(firmware, stack.top - 1)
    lowest = memory.start if memory else stack.top - _LARGEST_RAM
    alone = memory.start if memory else (stack.top - 1) // MIB * MIB
    return min(stack.bottom, max((end for end in ends if end >= lowest), default=alone))


def holds_only_heap(section: Section, heap: HeapBounds) -> bool:
    """Whether the section is the heap's own, give or take the alignment at its start."""
    starts_it = 0 <= heap.start - section.address < 2 * _STACK_ALIGNMENT
    return starts_it and "heap" in section.name.lower() and "stack" not in section.name.lower()


def _link_memory_at(firmware: Firmware, address: int) -> Span | None:
    regions = firmware.link_map.regions if firmware.link_map else ()
    spans = (Span.sized(r.origin, r.size) for r in regions if r.size < GIB)
    return next((run for run in joined(spans) if address in run), None)


def _heap(firmware: Firmware, stack: StackBounds | None) -> HeapBounds | None:
    pico = _area(firmware, ("__end__", "__StackLimit"))
    if pico and firmware.symbol("__StackBottom"):
        section = _area(firmware, (".heap",))
        reserved = section.size if section and section.end < pico.end else 0
        return HeapBounds(pico.start, pico.end, reserved, fills_rest=True)
    found = _first_area(firmware, _HEAPS, _HEAP_SIZES)
    if found and not firmware.symbol("_Min_Heap_Size"):
        area, setting = found
        if _fills_the_rest(firmware, area, stack):
            return HeapBounds(area.start, area.end, 0, fills_rest=True)
        if not _sbrk_ignores_limit(firmware, area):
            return _fixed_heap(area, setting)
    start = found[0].start if found else _address(firmware, *_HEAP_STARTS)
    if start is None:
        return None
    reserved = _address(firmware, "_Min_Heap_Size") or (found[0].size if found else 0)
    above = [s.address for s in firmware.sections if s.address > start + reserved]
    above += [stack.bottom] if stack and stack.top > start else []
    end = min((address for address in above if address - start <= _LARGEST_RAM), default=None)
    if end is None and (zephyr_kib := _address(firmware, "CONFIG_SRAM_SIZE")):
        end = max(start, (_address(firmware, "CONFIG_SRAM_BASE_ADDRESS") or 0) + zephyr_kib * KIB)
    return HeapBounds(start, end, reserved, fills_rest=True)


def _fills_the_rest(firmware: Firmware, heap: Span, stack: StackBounds | None) -> bool:
    """Whether the heap's size is merely what is left up to the end of RAM, or to a stack there."""
    if any(_address(firmware, name) == heap.size for name in _HEAP_SIZES):
        return False
    under_stack = stack and 0 <= stack.bottom - heap.end < _STACK_ALIGNMENT
    end = stack.top if stack and under_stack else heap.end
    regions = firmware.link_map.regions if firmware.link_map else ()
    if any(region.origin + region.size == end for region in regions):
        return True
    # Memories end on round addresses, and people choose round sizes.
    return end % KIB == 0 and heap.size % 256 != 0


def _sbrk_ignores_limit(firmware: Firmware, heap: Span) -> bool:
    """The C library's own `_sbrk` knows where the heap starts, and never looks at its limit."""
    sbrk = firmware.symbol("_sbrk")
    code = firmware.read(sbrk.address, sbrk.size) if sbrk else None
    if not code or not 0 < heap.size < heap.end < 1 << 32:
        return False
    start, end = (address.to_bytes(4, "little") for address in (heap.start, heap.end))
    return start in code and end not in code and heap.size.to_bytes(4, "little") not in code
