from tflm_lint.code.destinations import Destinations, PointerCall
from tflm_lint.code.program import Program
from tflm_lint.code.values import Symbolic
from tflm_lint.platforms.interface import Argument, Creator, Platform, Setting

_TASK = Creator(Argument(0), Argument(2), counts_words=True, parameter=3, start="vPortTaskWrapper")
_ON_HEAP = _TASK._replace(allocator="pvPortMalloc")
_STATIC = _TASK._replace(memory=Argument(5))
_CORES = ("", "AffinitySet", "PinnedToCore")
# The kernel asks the application for the memory of its own tasks; the size is the third result.
_MEMORY_HOOKS = {
    "prvIdleTask": "vApplicationGetIdleTaskMemory",
    "prvTimerTask": "vApplicationGetTimerTaskMemory",
}
_TIMER_CALLERS = (
    *("prvTimerTask", "prvProcessExpiredTimer", "prvReloadTimer"),
    *("prvProcessReceivedCommands", "prvSwitchTimerLists"),
)
_TIMER_SETTERS = {"xTimerCreate": 4, "xTimerCreateStatic": 4}
_TIMER_SETTERS |= {"xTimerPendFunctionCall": 0, "xTimerPendFunctionCallFromISR": 0}


class FreeRtos(Platform):
    """The FreeRTOS kernel."""

    markers = ("xTask", "vTask", "xTimer", "pvPort", "vPort", "ucHeap", "_ZL6ucHeap")
    thread_creators = {
        **{f"xTaskCreate{cores}": _ON_HEAP for cores in _CORES},
        **{f"xTaskCreateStatic{cores}": _STATIC for cores in _CORES},
        "xTaskCreateRestricted": Creator(Argument(0, 0), Argument(0, 8), Argument(0, 20), True),
    }
    thread_settings = {
        "prvIdleTask": Setting("configMINIMAL_STACK_SIZE"),
        "prvTimerTask": Setting("configTIMER_TASK_STACK_DEPTH"),
    }
    thread_deleters = ("vTaskDelete",)
    pools = {"ucHeap": ("configTOTAL_HEAP_SIZE", "pvPort")}
    allocators = {"pvPortMalloc": (0,), "pvPortCalloc": (0, 1)}
    deallocators = ("vPortFree",)
    scheduler_starts = ("vTaskStartScheduler", "osKernelStart")
    callbacks = dict.fromkeys(_TIMER_CALLERS, _TIMER_SETTERS)
    skipped_in_replay = ("vPortFree",)

    def stack_size(self, program: Program, entry: int) -> int | None:
        hook = _MEMORY_HOOKS.get(program.layout.name(entry))
        address = self.firmware.address_of(hook) if hook else None
        if address is None:
            return None
        result = Symbolic("entry", program.decoder.argument_registers[2])
        stores = program.flow(address).stores.values()
        return next((v for where, v in stores if where == result and isinstance(v, int)), None)

    def why_heap_may_be_larger(self) -> str | None:
        has_regions = self.firmware.symbol("vPortDefineHeapRegions")
        return "FreeRTOS is given its own heap at run time" if has_regions else None

    def destinations(self, site: PointerCall) -> Destinations | None:
        """Some ports enter a task by an address or a code that they keep on its stack."""
        resumes = site.caller in (
            "PendSV_Handler",
            "vRestoreContextOfFirstTask",
            "vPortStartFirstTask",
        )
        return Destinations() if resumes and site.call.is_tail else None
