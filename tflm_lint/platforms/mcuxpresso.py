from tflm_lint.image.firmware import LinkRegion
from tflm_lint.platforms.interface import Platform


class McuXpresso(Platform):
    """The linker scripts that NXP's MCUXpresso IDE generates, and its SDK's drivers."""

    boot_stacks = {("_vStackBase", "_vStackTop"): "_StackSize"}
    stack_tops = ("_vStackTop",)
    stack_sizes = ("_StackSize",)
    stack_placeholders = (".heap2stackfill",)
    heaps = {("_pvHeapStart", "_pvHeapLimit"): "_HeapSize"}
    heap_sizes = ("_HeapSize",)
    callees = {"SMC_EnterStopRamFunc": ()}  # it runs a few instructions that it keeps as data

    def linked_memories(self) -> list[tuple[LinkRegion, str]]:
        """Each memory has a pair of symbols under its own name, and another under an alias."""
        names = sorted(s.name[6:] for s in self.firmware.symbols if s.name.startswith("__top_"))
        areas = {self.firmware.area(f"__base_{name}", f"__top_{name}"): name for name in names}
        return [
            (LinkRegion(name, area.start, area.size), f"__top_{name}")
            for area, name in areas.items()
            if area
        ]
