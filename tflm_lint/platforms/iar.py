from tflm_lint.arch.interface import VectorSymbols
from tflm_lint.platforms.interface import Platform


class Iar(Platform):
    """IAR Embedded Workbench's linker configuration files."""

    boot_stacks = dict.fromkeys(
        [("CSTACK$$Base", "CSTACK$$Limit"), ("CSTACK",)], "the CSTACK block"
    )
    heaps = dict.fromkeys([("HEAP$$Base", "HEAP$$Limit"), ("HEAP",)], "the HEAP block")
    vectors = VectorSymbols(tables=["__vector_table"])
