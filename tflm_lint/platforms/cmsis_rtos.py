from tflm_lint.image.firmware import Firmware
from tflm_lint.platforms.interface import Argument, Creator, Platform

_RTX = Creator(Argument(0, 0), Argument(0, 12))
_OVER_FREERTOS = Creator(Argument(0, 4), Argument(0, 16), counts_words=True)  # ST's own structure


class CmsisRtos(Platform):
    """The CMSIS-RTOS interface, over RTX or another kernel."""

    markers = ("osThread",)

    def __init__(self, firmware: Firmware) -> None:
        super().__init__(firmware)
        self.thread_creators = {
            "osThreadNew": Creator(Argument(0), Argument(2, 20), Argument(2, 16), parameter=1),
            "osThreadCreate": _OVER_FREERTOS if firmware.symbol("vTaskStartScheduler") else _RTX,
        }
