from tflm_lint.image.firmware import Firmware
from tflm_lint.platforms.interface import Platform


class Rtx(Platform):
    """Keil's RTX5, the kernel of Mbed OS."""

    markers = ("osRtx",)
    library_prefixes = ("osRtx", "svcRtx", "isrRtx", "EvrRtx")

    def __init__(self, firmware: Firmware) -> None:
        super().__init__(firmware)
        # A thread leaves the address of a kernel service in a register, and the handler calls it.
        services = tuple(s.name for s in firmware.symbols if s.name.startswith("svcRtx"))
        self.callees = {"SVC_Handler": services}
