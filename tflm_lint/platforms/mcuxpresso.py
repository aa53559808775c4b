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
