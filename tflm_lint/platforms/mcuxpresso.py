from tflm_lint.platforms.interface import Platform


class McuXpresso(Platform):
    """The linker scripts that NXP's MCUXpresso IDE generates."""

    boot_stacks = {("_vStackBase", "_vStackTop"): "_StackSize"}
    stack_tops = ("_vStackTop",)
    stack_sizes = ("_StackSize",)
    stack_placeholders = (".heap2stackfill",)
    heaps = {("_pvHeapStart", "_pvHeapLimit"): "_HeapSize"}
    heap_sizes = ("_HeapSize",)
