"""What the firmware gives the Ethos-U driver."""

from tflm_lint.linked.tflm import LinkedTflm

# ethosu_init(driver, registers, fast_memory, fast_memory_size, ...)
_FAST_MEMORY_SIZE = 3


def fast_memory_size(tflm: LinkedTflm) -> int | None:
    """The bytes of fast scratch memory that the driver is set up with, where that is a constant."""
    program, setup = tflm.program, tflm.firmware.symbol("ethosu_init")
    if program is None or setup is None:
        return None
    sizes = [program.argument(call, _FAST_MEMORY_SIZE) for call in program.calls_to(setup.address)]
    constants = [size for size in sizes if isinstance(size, int)]
    return max(constants) if constants and len(constants) == len(sizes) else None
