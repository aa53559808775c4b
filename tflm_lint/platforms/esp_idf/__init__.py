import re
from collections.abc import Sequence

from tflm_lint.arch.interface import VectorSymbols
from tflm_lint.core.sizes import KIB
from tflm_lint.core.spans import Span
from tflm_lint.image.firmware import LinkRegion
from tflm_lint.platforms.esp_idf import heap
from tflm_lint.platforms.interface import Allocator, Block, HeapBounds, Platform, Windows

# Zephyr's script for these chips adds FLASH, which holds only load addresses.
_CACHE_WINDOW = re.compile(r"iram0_2_seg|[id]rom\w*_seg|default_\w+_seg|ext\w*_seg|FLASH")
_PADDING = re.compile(r"dummy|noload|reserved_for_iram")
# The positions of the factors of the size, and of the capabilities that are asked for in turn.
_ALLOCATORS = {
    "heap_caps_malloc": ((0,), (1,)),
    "heap_caps_calloc": ((0, 1), (2,)),
    "heap_caps_aligned_alloc": ((1,), (2,)),
    "heap_caps_aligned_calloc": ((1, 2), (3,)),
    "heap_caps_malloc_prefer": ((0,), (2, 3)),
    "heap_caps_calloc_prefer": ((0, 1), (3,)),
}
# What a component may take from internal RAM once it is started, by a function that shows it.
_ALLOWANCES = {
    "heap_caps_init": ("ESP-IDF's own allocations", 8 * KIB),
    "esp_wifi_init": ("Wi-Fi", 64 * KIB),
    "esp_bt_controller_init": ("Bluetooth", 64 * KIB),
    "esp_psram_extram_reserve_dma_pool": ("the pool for DMA", 32 * KIB),
    "esp_spiram_reserve_dma_pool": ("the pool for DMA", 32 * KIB),
}


class EspIdf(Platform):
    """Espressif's ESP-IDF, and what is built on it."""

    markers = (".iram0.", ".dram0.")
    priority = 2
    stack_word = 1
    has_boot_stack = False
    is_partitioned = True
    allocators = {name: sizes for name, (sizes, _) in _ALLOCATORS.items()}
    deallocators = ("heap_caps_free",)
    fatal = ("esp_system_abort", "panicHandler", "xt_unhandled_exception")
    vectors = VectorSymbols(crash_handlers=["_panic_handler"])
    board_settings = {"sdkconfig": r'^CONFIG_IDF_TARGET="(?P<board>\w+)"'}
    skipped_in_replay = ("heap_caps_free",)

    def heap(self) -> HeapBounds | None:
        """`_heap_end` is the end of an address window, not of RAM."""
        start = self.firmware.address_of(
            "_heap_start", "_heap_low_start", "_heap_start_low", "_bss_end"
        )
        return HeapBounds(start, None, 0, fills_rest=True) if start else None

    def heap_blocks(self) -> tuple[Block, ...]:
        return heap.internal_blocks(self.firmware)

    def allocator(self, prefix: str) -> Allocator | None:
        return None if prefix else heap.TLSF

    def capabilities(
        self, function: str, arguments: Sequence[int | None]
    ) -> tuple[int, ...] | None:
        if function not in _ALLOCATORS:
            # `malloc` uses PSRAM only with CONFIG_SPIRAM_USE_MALLOC, and a task's stack never.
            goes_out = (
                self.firmware.symbol("heap_caps_malloc_extmem_enable") and "Port" not in function
            )
            return (heap.SPIRAM, heap.INTERNAL) if goes_out else (heap.INTERNAL,)
        masks = [arguments[position] for position in _ALLOCATORS[function][1]]
        if None in masks:
            return None
        return tuple((mask or 0) & heap.KNOWN_FLAGS | heap.BYTES for mask in masks)

    def heap_allowances(self) -> dict[str, tuple[int, int]]:
        linked = (each for name, each in _ALLOWANCES.items() if self.firmware.symbol(name))
        return {name: (size, heap.INTERNAL) for name, size in linked}

    def link_regions(self, regions: list[LinkRegion]) -> list[LinkRegion]:
        return [region for region in regions if not _CACHE_WINDOW.fullmatch(region.name)]

    def windows(self) -> Windows:
        has_psram = self.firmware.address_of("esp_psram_init", "esp_spiram_init")
        return Windows(
            padding=_PADDING,
            flash=re.compile(r"^\.flash"),
            external_ram=re.compile(r"^\.ext_ram"),
            internal_ram=re.compile(r"ram|rtc|\blp|tcm|noinit|loader"),
            aliases=self._code_aliases(),
            internal=heap.ANY_INTERNAL,
            external_block=heap.EXTERNAL_BLOCK if has_psram else None,
        )

    def _code_aliases(self) -> list[tuple[Span, int]]:
        """The padding at the start of DRAM is as long as the code that IRAM has put there."""
        sections, link_map = self.firmware.sections, self.firmware.link_map
        in_dram = (section for section in sections if section.name.startswith(".dram0"))
        padding = next((section for section in in_dram if _PADDING.search(section.name)), None)
        code_ends = [section.end for section in sections if section.name.startswith(".iram0.")]
        if not padding or not code_ends or max(code_ends) == padding.end:
            return []
        # Both ends are aligned alike, and the two addresses are a whole number of 64 KiB apart.
        offset = round((padding.end - max(code_ends)) / 0x10000) * 0x10000
        start = padding.address - offset
        regions = (Span.sized(r.origin, r.size) for r in (link_map.regions if link_map else ()))
        ends = (region.end for region in regions if start in region)
        return [(Span(start, max(*code_ends, *ends, start)), offset)]
