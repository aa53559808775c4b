from tflm_lint.core.spans import Span
from tflm_lint.image.firmware import Firmware
from tflm_lint.platforms.interface import Platform

_CONVERSIONS = ("__ascii_mbtowc", "__ascii_wctomb", "__utf8_mbtowc", "__utf8_wctomb")
_OWN_STREAMS = ("_funopen_r", "_fopencookie_r", "_fmemopen_r", "_open_memstream_r")


class Newlib(Platform):
    """Newlib and newlib-nano."""

    allocators = {"_malloc_r": (1,), "_calloc_r": (1, 2), "_memalign_r": (2,)}
    callees = {
        "__sflush_r": ("__swrite", "__sseek"),
        "__sfvwrite_r": ("__swrite",),
        "__srefill_r": ("__sread",),
        "_fclose_r": ("__sclose",),
        **dict.fromkeys(("_fseeko_r", "_ftello_r"), ("__sseek",)),
        "exit": ("_cleanup_r", "stdio_exit_handler"),
        **dict.fromkeys(("_mbtowc_r", "_wctomb_r", "_mbrtowc_r", "_wcrtomb_r"), _CONVERSIONS),
        **dict.fromkeys(("_vfprintf_r", "_vfiprintf_r", "_wcsnrtombs_l"), _CONVERSIONS),
        **dict.fromkeys(("_svfprintf_r", "_svfiprintf_r"), _CONVERSIONS),
    }
    callbacks = {
        **{raiser: {"signal": 1, "_signal_r": 2} for raiser in ("raise", "_raise_r")},
        "__call_exitprocs": {"__register_exitproc": 1},
    }
    recursion = {"__sinit": 2, "__sbprintf": 1, "cleanup_glue": 8}  # each glue holds 4 streams
    private_targets = ("cleanup_stdio", "_fflush_r", "_fclose_r", "lflush", "__libc_fini_array")
    formatters = ("_vfprintf_r", "_vfiprintf_r")
    skipped_in_replay = ("_free_r", "iprintf", "fiprintf")

    def __init__(self, firmware: Firmware) -> None:
        super().__init__(firmware)
        if any(map(firmware.symbol, _OWN_STREAMS)):  # such streams have other functions
            self.callees = {}

    def ignores_heap_limit(self, heap: Span) -> bool:
        """The library's own `_sbrk` knows where the heap starts, and never looks at its limit."""
        sbrk = self.firmware.symbol("_sbrk")
        code = self.firmware.read(sbrk.address, sbrk.size) if sbrk else None
        if not code or not 0 < heap.size < heap.end < 1 << 32:
            return False
        start, end, size = (n.to_bytes(4, "little") for n in (heap.start, heap.end, heap.size))
        return start in code and end not in code and size not in code
