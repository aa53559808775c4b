from tflm_lint.arch.interface import VectorSymbols
from tflm_lint.arch.registry import arch_of
from tflm_lint.core.spans import Span
from tflm_lint.image.firmware import LinkRegion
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

    def guarded_floor(self, stack: Span) -> int | None:
        """On Armv8-M, start-up code makes the processor fault below `__StackLimit`."""
        is_limit = stack.start == self.firmware.address_of("__StackLimit")
        return (
            stack.start if is_limit and arch_of(self.firmware).limits_stack(self.firmware) else None
        )

    def linked_memories(self) -> list[tuple[LinkRegion, str]]:
        found = []
        for name in ("RAM", "ROM"):
            origin, size = map(self.firmware.address_of, (f"__{name}_BASE", f"__{name}_SIZE"))
            if origin is not None and size:
                found.append((LinkRegion(name, origin, size), f"__{name}_SIZE"))
        return found
