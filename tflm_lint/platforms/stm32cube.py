from tflm_lint.platforms.interface import Platform


class Stm32Cube(Platform):
    """STM32CubeIDE's linker scripts, whose sizes are reservations and not limits."""

    priority = 2
    stack_sizes = ("_Min_Stack_Size",)
    stack_placeholders = ("._user_heap_stack",)
    heap_minimums = ("_Min_Heap_Size",)
    board_settings = {".ioc": r"^Mcu\.UserName=(?P<board>\w+)"}
