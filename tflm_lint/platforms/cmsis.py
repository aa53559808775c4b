from tflm_lint.arch.interface import VectorSymbols
from tflm_lint.platforms.interface import Platform


class Cmsis(Platform):
    """The start-up files and linker scripts of CMSIS, which many vendors copy."""

    priority = 1
    boot_stacks = {("__StackLimit", "__StackTop"): "__STACK_SIZE"}
    stack_tops = ("__StackTop",)
    stack_sizes = ("__STACK_SIZE",)
    stack_placeholders = (".stack_dummy",)
    heaps = {(start, "__HeapLimit"): "__HEAP_SIZE" for start in ("__HeapBase", "__end__", "end")}
    heap_sizes = ("__HEAP_SIZE",)
    vectors = VectorSymbols(["g_pfnVectors", "__Vectors"], ["NVIC_SetVector", "__NVIC_SetVector"])

    def is_stack_limit(self, address: int) -> bool:
        return address == self.firmware.address_of("__StackLimit")
