from tflm_lint.platforms.interface import Platform


class Mbed(Platform):
    """Mbed OS, which runs `main` as a thread and leaves the boot stack to interrupts."""

    markers = ("mbed_", "_main_stack")
    main_thread = ("mbed_start", "main", "__libc_init_array")
    main_stacks = {("_main_stack",): "rtos.main-thread-stack-size"}
    fatal = ("mbed_error", "mbed_assert_internal")
