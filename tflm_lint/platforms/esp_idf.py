import re

from tflm_lint.arch.interface import VectorSymbols
from tflm_lint.core.spans import Span
from tflm_lint.image.firmware import LinkRegion
from tflm_lint.platforms.interface import HeapBounds, Platform, Windows

# Zephyr's script for these chips adds FLASH, which holds only load addresses.
_CACHE_WINDOW = re.compile(r"iram0_2_seg|[id]rom\w*_seg|default_\w+_seg|ext\w*_seg|FLASH")
_PADDING = re.compile(r"dummy|noload|reserved_for_iram")


class EspIdf(Platform):
    """Espressif's ESP-IDF, and what is built on it."""

    markers = (".iram0.", ".dram0.")
    priority = 2
    stack_word = 1
    has_boot_stack = False
    allocators = {
        "heap_caps_malloc": (0,),
        "heap_caps_calloc": (0, 1),
        "heap_caps_aligned_alloc": (1,),
    }
    deallocators = ("heap_caps_free",)
    fatal = ("esp_system_abort", "panicHandler", "xt_unhandled_exception")
    vectors = VectorSymbols(crash_handlers=["_panic_handler"])
    board_settings = {"sdkconfig": r'^CONFIG_IDF_TARGET="(?P<board>\w+)"'}
    skipped_in_replay = ("heap_caps_free",)

    def heap(self) -> HeapBounds | None:
        """`_heap_end` is the end of an address window, not of RAM."""
        start = self.firmware.address_of("_heap_start", "_heap_low_start", "_bss_end")
        return HeapBounds(start, None, 0, fills_rest=True) if start else None

    def link_regions(self, regions: list[LinkRegion]) -> list[LinkRegion]:
        return [region for region in regions if not _CACHE_WINDOW.fullmatch(region.name)]

    def windows(self) -> Windows:
        return Windows(
            padding=_PADDING,
            flash=re.compile(r"^\.flash"),
            external_ram=re.compile(r"^\.ext_ram"),
            internal_ram=re.compile(r"ram|rtc|\blp|tcm|noinit|loader"),
            aliases=self._code_aliases(),
            has_external_ram=bool(self.firmware.address_of("esp_psram_init", "esp_spiram_init")),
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
