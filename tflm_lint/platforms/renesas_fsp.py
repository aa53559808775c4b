from tflm_lint.platforms.interface import Platform


class RenesasFsp(Platform):
    """Renesas's Flexible Software Package."""

    boot_stacks = {("g_main_stack",): "BSP_CFG_STACK_MAIN_BYTES"}
    heaps = {("g_heap",): "BSP_CFG_HEAP_BYTES"}
