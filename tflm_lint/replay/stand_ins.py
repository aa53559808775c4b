"""What set-up code expects of a C library and an RTOS, neither of which has been started."""

from collections.abc import Callable
from functools import partial

from tflm_lint.image.firmware import Firmware
from tflm_lint.linked.construction import HEAP_FUNCTIONS
from tflm_lint.replay.machine import Machine
from tflm_lint.vocabulary import ARENA_ALIGNMENT

_DO_NOTHING = (
    *("free", "_free_r", "vPortFree", "k_free", "rt_free", "heap_caps_free"),
    *("printf", "iprintf", "vprintf", "fprintf", "fiprintf", "vfprintf", "puts", "fputs", "printk"),
    *("DebugLog", "atexit", "__cxa_atexit", "__aeabi_atexit"),
)
_NEVER_RETURN = ("abort", "exit", "_exit", "__assert_func", "__aeabi_assert", "__cxa_pure_virtual")
# The positions of a task's function and of its argument, and the status that means success.
_TASK_CREATORS = {
    **{
        f"xTaskCreate{memory}{cores}": (0, 3, 1)
        for memory in ("", "Static")
        for cores in ("", "PinnedToCore", "AffinitySet")
    },
    "osThreadNew": (0, 1, 1),
    "pthread_create": (2, 3, 0),
    "z_impl_k_thread_create": (3, 4, 1),
    "_tx_thread_create": (2, 3, 0),
    "_txe_thread_create": (2, 3, 0),
}


class StandIns:
    def __init__(self, machine: Machine, firmware: Firmware) -> None:
        self.tasks: dict[int, int] = {}  # the argument of each task's function
        self._machine = machine
        self._blocks: list[tuple[range, str]] = []
        self._next_block = machine.memory.areas.heap.start
        stand_ins: dict[str, Callable[[], int | None]] = {
            **{name: partial(self._allocate, name) for name in HEAP_FUNCTIONS},
            **dict.fromkeys(_DO_NOTHING, lambda: 0),
            **{name: partial(self._create_task, *how) for name, how in _TASK_CREATORS.items()},
            "__cxa_guard_acquire": lambda: ~machine.memory.word(machine.argument(0)) & 1,
            "__cxa_guard_release": lambda: machine.memory.write(machine.argument(0), b"\1"),
        }
        by_address = {
            symbol.address: stand_in
            for name, stand_in in stand_ins.items()
            for spelling in (name, f"__wrap_{name}")
            if (symbol := firmware.symbol(spelling)) and symbol.kind == "function"
        }
        for address, stand_in in by_address.items():
            machine.replace(address, stand_in)
        for symbol in filter(None, map(firmware.symbol, _NEVER_RETURN)):
            machine.watch(symbol.address, lambda: machine.stop("crashed"))

    def reserve(self, size: int) -> int:
        """Zeroed memory that is never reused, or null when there is not that much."""
        start = self._next_block
        if start + size >= self._machine.memory.areas.heap.stop:
            return 0
        self._next_block += size + ARENA_ALIGNMENT - size % ARENA_ALIGNMENT
        return start

    def allocator_of(self, address: int) -> str | None:
        """The function from which the firmware got the memory at `address`."""
        return next((name for block, name in self._blocks if address in block), None)

    def _allocate(self, name: str) -> int:
        size = 1
        for position in HEAP_FUNCTIONS[name]:
            size *= self._machine.argument(position)
        start = self.reserve(size)
        self._blocks.append((range(start, start + size if start else 0), name))
        return start

    def _create_task(self, function: int, argument: int, success: int) -> int:
        self.tasks[self._machine.argument(function) & ~1] = self._machine.argument(argument)
        return success
