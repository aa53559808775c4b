from collections.abc import Sequence

from tflm_lint.platforms.esp_idf.heap import SPIRAM
from tflm_lint.platforms.interface import Platform, Setting


class ArduinoEsp32(Platform):
    """The Arduino core for Espressif's chips, which runs `setup()` and `loop()` in one task."""

    markers = ("_Z8loopTask", "loopTask", "ps_malloc", "ps_calloc")
    priority = 3
    thread_settings = {"loopTask": Setting("ARDUINO_LOOP_STACK_SIZE", creator="app_main")}
    allocators = {"ps_malloc": (0,), "ps_calloc": (0, 1)}

    def capabilities(
        self, function: str, arguments: Sequence[int | None]
    ) -> tuple[int, ...] | None:
        return (SPIRAM,) if function in self.allocators else (0,)
