import struct
from dataclasses import replace

import pytest

from tests.support.linked import (
    CORTEX_M4,
    F411_REGIONS,
    FLASH,
    RAM,
    K,
    bss,
    code,
    cube,
    esp32s3,
    linked,
)
from tflm_lint.analysis.memory.bounds import Bounds, StackBounds, memory_bounds
from tflm_lint.platforms.interface import HeapBounds

DATA = bss(RAM, 0x2008)
END, TOP = DATA.end, RAM + 128 * K


def with_code(firmware, content, name=".text"):
    text = replace(code(FLASH, len(content), name), file_offset=0)
    return replace(firmware, sections=(text, *firmware.sections), data=content)


def cmsis(heap_size=4 * K, **symbols):
    limits = {"__end__": END, "__HeapLimit": END + heap_size}
    limits |= {"__StackLimit": TOP - 2 * K, "__StackTop": TOP}
    heap, stack = bss(END, heap_size, ".heap"), bss(TOP - 2 * K, 2 * K, ".stack")
    return linked(DATA, heap, stack, symbols=limits | symbols)


def test_a_cube_stack_can_grow_down_to_the_heap():
    assert memory_bounds(cube(0x2008)) == Bounds(
        stack=StackBounds(TOP, K, END + 512, "_Min_Stack_Size"),
        heap=HeapBounds(END, TOP - K, 512, fills_rest=True),
    )


def test_a_cmsis_heap_is_fixed():
    assert memory_bounds(cmsis()) == Bounds(
        stack=StackBounds(TOP, 2 * K, END + 4 * K, "__STACK_SIZE"),
        heap=HeapBounds(END, END + 4 * K, 4 * K, False, "__HEAP_SIZE"),
    )


def test_a_heap_that_ends_at_the_stack_merely_fills_the_rest():
    heap = memory_bounds(cmsis(TOP - 2 * K - END)).heap
    assert heap == HeapBounds(END, TOP - 2 * K, 0, fills_rest=True)


@pytest.mark.parametrize(("literals", "fills"), [([END], True), ([END, END + 4 * K], False)])
def test_a_limit_that_sbrk_never_reads_is_no_limit(literals, fills):
    sbrk = struct.pack(f"<{len(literals)}I", *literals)
    heap = memory_bounds(with_code(cmsis(_sbrk=(FLASH, len(sbrk))), sbrk)).heap
    assert (heap.fills_rest, heap.reserved) == (fills, 4 * K)


def test_a_stack_limit_register_ends_the_room():
    firmware = replace(cmsis(), architecture=replace(CORTEX_M4, variant="v8-m.main"))
    assert memory_bounds(with_code(firmware, bytes.fromhex("83f30a88"))).stack.room == 2 * K
    assert memory_bounds(with_code(firmware, bytes(4))).stack.room > 100 * K


def test_the_pico_heap_runs_to_the_stack_limit():
    symbols = {"__end__": END, "__HeapLimit": END + 2 * K, "__StackLimit": 0x2004_0000}
    symbols |= {"__StackBottom": 0x2004_1800, "__StackTop": 0x2004_2000}
    stacks = bss(0x2004_0000, 2 * K, ".stack1_dummy"), bss(0x2004_1000, 2 * K, ".stack_dummy")
    bounds = memory_bounds(linked(DATA, bss(END, 2 * K, ".heap"), *stacks, symbols=symbols))
    assert bounds.heap == HeapBounds(END, 0x2004_0000, 2 * K, fills_rest=True)
    assert bounds.stack == StackBounds(0x2004_2000, 2 * K, END + 2 * K, "PICO_STACK_SIZE", 4 * K)


PICO = {"__end__": END, "__StackLimit": 0x2004_0000}
PICO |= {"__StackBottom": 0x2004_1800, "__StackTop": 0x2004_2000}
CORE1 = {"__StackOneBottom": 0x2004_0800, "__StackOneTop": 0x2004_1000}


def test_the_pico_stack_ends_at_the_second_core_s():
    bounds = memory_bounds(linked(DATA, symbols=PICO | CORE1))
    assert (bounds.stack.room, bounds.second_core_stack.reserved) == (4 * K, 2 * K)


def test_the_pico_s_guards_take_32_bytes_and_end_the_room():
    guards = {"runtime_init_per_core_install_stack_guard": FLASH}
    bounds = memory_bounds(linked(DATA, symbols=PICO | CORE1 | guards))
    assert (bounds.stack.room, bounds.second_core_stack.room) == (2 * K - 32, 2 * K - 32)


def test_mcuxpresso():
    symbols = {"_pvHeapStart": END, "_pvHeapLimit": END + K}
    symbols |= {"_vStackBase": TOP - 2 * K, "_vStackTop": TOP}
    sections = DATA, bss(END, K, ".heap"), bss(END + K, 2 * K, ".heap2stackfill")
    assert memory_bounds(linked(*sections, symbols=symbols)) == Bounds(
        stack=StackBounds(TOP, 2 * K, END + K, "_StackSize"),
        heap=HeapBounds(END, END + K, K, False, "_HeapSize"),
    )


@pytest.mark.parametrize(
    "symbols",
    [
        {"Heap_Mem": (END, K), "Stack_Mem": (END + K, 2 * K)},
        {
            "HEAP$$Base": END,
            "HEAP$$Limit": END + K,
            "CSTACK$$Base": END + K,
            "CSTACK$$Limit": END + 3 * K,
        },
        {
            "Image$$ARM_LIB_HEAP$$ZI$$Base": END,
            "Image$$ARM_LIB_HEAP$$ZI$$Limit": END + K,
            "Image$$ARM_LIB_STACK$$ZI$$Base": END + K,
            "Image$$ARM_LIB_STACK$$ZI$$Limit": END + 3 * K,
        },
    ],
    ids=["keil", "iar", "scatter file"],
)
def test_a_stack_right_above_a_fixed_heap_cannot_grow(symbols):
    bounds = memory_bounds(linked(bss(RAM, DATA.size + 3 * K), symbols=symbols))
    assert (bounds.stack.reserved, bounds.stack.room) == (2 * K, 2 * K)
    assert (bounds.heap.reserved, bounds.heap.fills_rest) == (K, False)


def test_zephyr_has_two_stacks_and_a_guard_is_no_room():
    symbols = {"z_main_stack": (RAM, 4 * K + 64), "CONFIG_MAIN_STACK_SIZE": 4 * K}
    symbols |= {"z_interrupt_stacks": (RAM + 5 * K, 2 * K), "_end": END}
    symbols |= {"CONFIG_SRAM_BASE_ADDRESS": RAM, "CONFIG_SRAM_SIZE": 128}
    bounds = memory_bounds(linked(DATA, symbols=symbols))
    assert (bounds.stack.room, bounds.interrupt_stack.room) == (4 * K, 2 * K)
    assert bounds.heap == HeapBounds(END, TOP, 0, fills_rest=True)


def test_mbed_runs_main_as_a_thread_and_interrupts_on_the_boot_stack():
    bounds = memory_bounds(cmsis(_main_stack=(RAM, 4 * K)))
    assert (bounds.stack.top, bounds.interrupt_stack.top) == (RAM + 4 * K, TOP)


def test_the_end_of_an_esp_idf_heap_is_not_taken_from_its_symbol():
    assert memory_bounds(esp32s3()) == Bounds(heap=HeapBounds(0x3FC9_3000, None, 0, True))


@pytest.mark.parametrize("name", ["ucHeap", "_ZL6ucHeap", "ucHeap.lto_priv.0"])
def test_the_rtos_heap_is_the_heap_only_without_malloc(name):
    pool = {name: (RAM, 4 * K), "_end": END}
    assert memory_bounds(linked(DATA, symbols=pool)).heap.setting == "configTOTAL_HEAP_SIZE"
    both = memory_bounds(linked(DATA, symbols=pool | {"malloc": FLASH}))
    assert (both.heap.start, [heap.start for heap in both.pools]) == (END, [RAM])


def test_a_stripped_image_shows_its_stack_in_the_vector_table():
    firmware = with_code(linked(DATA), struct.pack("<II", TOP, FLASH + 0x101), ".isr_vector")
    assert memory_bounds(firmware).stack == StackBounds(TOP, None, END)


@pytest.mark.parametrize("regions", [None, F411_REGIONS | {"CCM": (0x1000_0000, 64 * K)}])
def test_a_stack_alone_in_its_memory_ends_with_that_memory(regions):
    firmware = linked(code(FLASH, K), DATA, regions=regions, symbols={"_estack": 0x1001_0000})
    assert memory_bounds(firmware).stack.room == 64 * K


def test_nothing_is_made_up():
    assert memory_bounds(linked(code(FLASH, K), DATA)) == Bounds()
