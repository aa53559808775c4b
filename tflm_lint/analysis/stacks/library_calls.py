"""What C libraries, FreeRTOS and Zephyr call through the pointers that they keep for themselves."""

import re
from collections.abc import Iterable

from tflm_lint.analysis.stacks.destinations import Destinations
from tflm_lint.code.origins import Constants, Origins
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Value, member
from tflm_lint.image.names import without_suffix

_CONVERSIONS = ("__ascii_mbtowc", "__ascii_wctomb", "__utf8_mbtowc", "__utf8_wctomb")
_SCATTER_LOADERS = (
    *("__scatterload_copy", "__scatterload_zeroinit"),
    *("__decompress", "__decompress0", "__decompress1", "__decompress2"),
)
_HOOKS: dict[str, tuple[str, ...]] = {
    "__sflush_r": ("__swrite", "__sseek"),
    "__sfvwrite_r": ("__swrite",),
    "__srefill_r": ("__sread",),
    "_fclose_r": ("__sclose",),
    "_fseeko_r": ("__sseek",),
    "_ftello_r": ("__sseek",),
    **dict.fromkeys(("__scatterload", "__scatterload_null"), _SCATTER_LOADERS),
    "exit": ("_cleanup_r", "stdio_exit_handler"),
    **dict.fromkeys(("_mbtowc_r", "_wctomb_r", "_mbrtowc_r", "_wcrtomb_r"), _CONVERSIONS),
    **dict.fromkeys(("_vfprintf_r", "_vfiprintf_r", "_svfprintf_r", "_svfiprintf_r"), _CONVERSIONS),
    "_wcsnrtombs_l": _CONVERSIONS,
}
# Picolibc prints through the stream's own function.
_PICOLIBC_PRINTERS = re.compile(r"(?:__[dfilm]_)?vfprintf|fputc|putc|f?puts|fwrite|fflush")
_PICOLIBC_HOOKS = ("__file_str_put", "__file_str_put_alloc", "__bufio_put", "__bufio_flush")
# These make streams with other hooks.
_OWN_STREAMS = ("_funopen_r", "_fopencookie_r", "_fmemopen_r", "_open_memstream_r")

# Functions that call back what was registered, with each way to register and the argument's place.
_SIGNALS = (("signal", 1), ("_signal_r", 2))
_TIMERS = (
    *(("xTimerCreate", 4), ("xTimerCreateStatic", 4)),
    *(("xTimerPendFunctionCall", 0), ("xTimerPendFunctionCallFromISR", 0)),
)
_REGISTERED: dict[str, tuple[tuple[str, int], ...]] = {
    "raise": _SIGNALS,
    "_raise_r": _SIGNALS,
    "__call_exitprocs": (("__register_exitproc", 1),),
    **dict.fromkeys(("prvTimerTask", "prvProcessExpiredTimer", "prvReloadTimer"), _TIMERS),
    **dict.fromkeys(("prvProcessReceivedCommands", "prvSwitchTimerLists"), _TIMERS),
}

# FreeRTOS for Armv8-M leaves the exception by a code that it keeps on the task's stack.
_RESUMES_TASK = ("PendSV_Handler", "vRestoreContextOfFirstTask")
_ZEPHYR_DISPATCHERS = ("_isr_wrapper", "__irq_wrapper")

# Each of these can reach itself, but a flag ends that after so many rounds.
BOUNDED_RECURSION = {"__sinit": 2, "__sbprintf": 1, "_etoa": 1}
# These report that the program has failed. Their depth is no proof of an overflow.
FATAL = frozenset(
    [
        *("abort", "__assert_func", "__assert_fail", "__stack_chk_fail", "panic", "z_fatal_error"),
        *("mbed_error", "mbed_assert_internal", "app_error_handler"),
        *("esp_system_abort", "panicHandler", "xt_unhandled_exception"),
        *("_ZSt9terminatev", "_ZN10__cxxabiv111__terminateEPFvvE", "__cxa_pure_virtual"),
    ]
)
THROWING = frozenset(["__cxa_throw", "__cxa_allocate_exception"])


def ends_the_program(program: Program, function: int) -> bool:
    """What such a function calls can no longer harm firmware that works, and is left out."""
    return program.layout.name(function) in FATAL and not program.may_return(function)


class LibraryCalls:
    def __init__(self, program: Program, origins: Origins) -> None:
        self._program = program
        self._origins = origins

    def destinations(self, call: Call) -> Destinations | None:
        """For the functions that are known by name."""
        firmware = self._program.firmware
        caller = without_suffix(self._program.layout.name(call.caller))
        if caller in _HOOKS and not any(map(firmware.symbol, _OWN_STREAMS)):
            hooks = [symbol.address for symbol in map(firmware.symbol, _HOOKS[caller]) if symbol]
            return Destinations.of(hooks, is_exact=False)
        if _PICOLIBC_PRINTERS.fullmatch(caller) and (streams := self._stream_functions()):
            return Destinations.of(streams, is_exact=False)
        if registrars := _REGISTERED.get(caller) or self._new_handler_registrars(call, caller):
            return self._functions(
                self._origins.argument(each, position, self._origins.any_caller(each.caller))
                for registrar, position in registrars
                for each in self._program.calls_to_names(registrar)
            )
        if caller in _RESUMES_TASK and call.is_tail and firmware.symbol("vTaskSwitchContext"):
            return Destinations()
        if caller == "z_sys_init_run_level" and (entries := self._objects("__init_")):
            return self._functions(map(self._origins.word, entries))
        if caller in _ZEPHYR_DISPATCHERS and (table := firmware.symbol("_sw_isr_table")):
            if firmware.symbol("z_isr_install"):  # handlers are also installed at run time
                return None
            handlers = self._origins.tables.functions_in(table.address, table.end)
            return Destinations.of(handlers, is_exact=False)
        return None

    def driver_methods(self, call: Call, pointer: Value) -> Destinations | None:
        """Zephyr's `device->api->read(device)`, for any of the devices."""
        method = member(pointer)
        api = member(method.holder) if method else None
        devices = self._objects("__device_") if api else []
        if not (method and api and devices and api.holder == self._program.argument(call, 0)):
            return None
        # The linker's list of devices is in RAM, but a driver's table is set once.
        tables = (
            self._program.firmware.symbol_at(self._program.layout.word(d + api.offset) or 0)
            for d in devices
        )
        places = [t.address + method.offset for t in tables if t and method.offset < t.size]
        found = self._functions(map(self._origins.word, places))
        return found if found and (found.certain or found.possible) else None

    def _new_handler_registrars(self, call: Call, caller: str) -> tuple[tuple[str, int], ...]:
        """The library's `operator new` calls only the handler; an application's own may not."""
        if caller != "_Znwj":
            return ()
        callees = map(self._program.layout.name, self._program.callees(call.caller))
        return (("std::set_new_handler", 0),) if "_ZSt15get_new_handlerv" in callees else ()

    def _stream_functions(self) -> set[int]:
        firmware = self._program.firmware
        functions = {symbol.address for symbol in map(firmware.symbol, _PICOLIBC_HOOKS) if symbol}
        for pointer in filter(None, map(firmware.symbol, ("stdout", "stderr"))):
            if stream := firmware.symbol_at(self._program.layout.word(pointer.address) or 0):
                functions.update(self._origins.tables.functions_in(stream.address, stream.end))
        return functions

    def _objects(self, prefix: str) -> list[int]:
        symbols = self._program.firmware.symbols
        return [s.address for s in symbols if s.kind == "object" and s.name.startswith(prefix)]

    def _functions(self, pointers: Iterable[Constants | None]) -> Destinations | None:
        functions: set[int | None] = set()
        for found in pointers:
            if found is None:
                return None
            functions.update(map(self._program.layout.function_at, found.values))
        return Destinations.of((f for f in functions if f is not None), is_exact=False)
