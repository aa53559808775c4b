"""The tasks that FreeRTOS, CMSIS-RTOS and Zephyr start, and the stack that each is given."""

from collections.abc import Iterator
from typing import NamedTuple

from tflm_lint.arch.instructions import WORD
from tflm_lint.code.origins import Constants, Origins, Scope
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Symbolic, stack_offset
from tflm_lint.image.names import short_name
from tflm_lint.platforms.bounds import is_esp_idf

_DEEPEST_WRAPPER = 4


class Task(NamedTuple):
    entry: int | None  # None when the image does not show which function it runs
    size: int | None = None
    address: int | None = None
    creator: str | None = None  # the symbol of the function or the object that defines it
    size_unit: int = 1


class Source(NamedTuple):
    """An argument, or the member at an offset into the structure that it points at."""

    position: int
    offset: int | None = None


class Creator(NamedTuple):
    entry: Source
    size: Source
    memory: Source | None = None
    counts_words: bool = False


_FREERTOS = Creator(Source(0), Source(2), counts_words=True)
_FREERTOS_STATIC = Creator(Source(0), Source(2), Source(5), counts_words=True)
_ZEPHYR = Creator(Source(3), Source(2), Source(1))
_CREATORS = {
    "xTaskCreate": _FREERTOS,
    "xTaskCreateAffinitySet": _FREERTOS,
    "xTaskCreatePinnedToCore": _FREERTOS,
    "xTaskCreateStatic": _FREERTOS_STATIC,
    "xTaskCreateStaticAffinitySet": _FREERTOS_STATIC,
    "xTaskCreateStaticPinnedToCore": _FREERTOS_STATIC,
    "xTaskCreateRestricted": Creator(Source(0, 0), Source(0, 8), Source(0, 20), counts_words=True),
    "osThreadNew": Creator(Source(0), Source(2, 20), Source(2, 16)),
    "osThreadCreate": Creator(Source(0, 0), Source(0, 12)),
    "z_impl_k_thread_create": _ZEPHYR,
    "z_setup_new_thread": _ZEPHYR,
}
# ST's CMSIS-RTOS 1 over FreeRTOS has a structure of its own, whose size is in words.
_CUBE_THREAD = Creator(Source(0, 4), Source(0, 16), counts_words=True)
# These start the tasks that are found elsewhere: in Zephyr's table, or at a creator's call.
_PLUMBING = {*_CREATORS, "z_init_static_threads", "bg_thread_main"}
# FreeRTOS asks the application for the memory of its own tasks; the size is the third result.
_MEMORY_HOOKS = {
    "prvIdleTask": "vApplicationGetIdleTaskMemory",
    "prvTimerTask": "vApplicationGetTimerTaskMemory",
}


def find_tasks(program: Program, origins: Origins) -> Iterator[Task]:
    finder = _Finder(program, origins)
    for name, creator in _CREATORS.items():
        is_cube = name == "osThreadCreate" and program.firmware.symbol("vTaskStartScheduler")
        for call in program.calls_to_names(name):
            if short_name(program.layout.name(call.caller)) not in _PLUMBING:
                yield from finder.created_by([call], _CUBE_THREAD if is_cube else creator)
    for symbol in program.firmware.symbols:
        if symbol.name.startswith("_k_thread_data_") and symbol.size:
            memory, size, entry = (
                program.layout.word(symbol.address + n * WORD) for n in (1, 2, 3)
            )
            yield Task(program.layout.code_at(entry or 0), size, memory, symbol.name)


class _Finder:
    def __init__(self, program: Program, origins: Origins) -> None:
        self._program = program
        self._origins = origins
        # ESP-IDF's FreeRTOS counts a stack in bytes.
        self._word = 1 if is_esp_idf(program.firmware) else WORD

    def created_by(self, chain: list[Call], creator: Creator) -> Iterator[Task]:
        """`chain` is the call of the creator, and then those of the wrappers around it."""
        scope = Scope(chain[-1].caller, lambda _: None)
        for call in chain[:0:-1]:
            scope = self._origins.called_by(call, scope)

        def read(source: Source | None) -> Constants | None:
            return self._read(chain[0], source, scope) if source else None

        entries, sizes = read(creator.entry), read(creator.size)
        if not (entries and sizes) and len(chain) < _DEEPEST_WRAPPER:
            wrappers = self._program.calls_to(chain[-1].caller)
            tasks = [task for call in wrappers for task in self.created_by([*chain, call], creator)]
            if any((task.size and not sizes) or (task.entry and not entries) for task in tasks):
                yield from tasks
                return
        name = self._program.layout.name(chain[-1].caller)
        unit = self._word if creator.counts_words else 1
        memory = read(creator.memory)
        for entry in sorted(entries.values) if entries else [0]:
            function = self._program.layout.code_at(entry) if entry else None
            count = (sizes.only if sizes else None) or self._from_hook(function)
            address = memory.only if memory else None
            yield Task(function, count * unit if count else None, address or None, name, unit)

    def _read(self, call: Call, source: Source, scope: Scope) -> Constants | None:
        if source.offset is None:
            return self._origins.argument(call, source.position, scope)
        offset = stack_offset(self._program.argument(call, source.position))
        if offset is not None:
            site = self._program.site(call)
            return self._origins.trace(site.stack_word(site.depth + offset + source.offset), scope)
        structure = self._origins.argument(call, source.position, scope)
        if not structure or not structure.only:
            return None
        return self._origins.word(structure.only + source.offset)

    def _from_hook(self, task: int | None) -> int | None:
        hook = _MEMORY_HOOKS.get(self._program.layout.name(task)) if task else None
        symbol = self._program.firmware.symbol(hook) if hook else None
        if symbol is None:
            return None
        result = Symbolic("entry", self._program.decoder.argument_registers[2])
        stores = self._program.flow(symbol.address).stores.values()
        return next((v for where, v in stores if where == result and isinstance(v, int)), None)
