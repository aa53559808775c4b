"""What set-up code expects of a C library and an RTOS, neither of which has been started."""

import math
from collections.abc import Callable
from functools import partial

from tflm_lint.image.firmware import Firmware
from tflm_lint.platforms.c_library import GUARD_ACQUIRE, GUARD_RELEASE
from tflm_lint.platforms.detect import platforms_of
from tflm_lint.platforms.interface import Creator
from tflm_lint.replay.machine import Machine
from tflm_lint.vocabulary import ARENA_ALIGNMENT


class StandIns:
    """Replaces the allocators, thread creators and ROM routines that the platforms declare."""

    def __init__(self, machine: Machine, firmware: Firmware) -> None:
        self.tasks: dict[int, int] = {}  # the argument of each task's function
        self._machine = machine
        self._blocks: list[tuple[range, str]] = []
        self._next_block = machine.memory.areas.heap.start
        platforms = platforms_of(firmware)
        self._allocators = platforms.table(lambda p: p.allocators)
        creators = platforms.table(lambda p: p.thread_creators).items()
        stand_ins: dict[str, Callable[[], int | None]] = {
            **{name: partial(self._allocate, name) for name in self._allocators},
            **dict.fromkeys(["DebugLog", *platforms.all(lambda p: p.skipped_in_replay)], lambda: 0),
            **{name: partial(self._create_task, how) for name, how in creators if how.parameter},
            GUARD_ACQUIRE: lambda: ~machine.memory.word(machine.argument(0)) & 1,
            GUARD_RELEASE: lambda: machine.memory.write(machine.argument(0), b"\1"),
        }
        by_address = {
            symbol.address: stand_in
            for name, stand_in in stand_ins.items()
            for spelling in (name, f"__wrap_{name}")
            if (symbol := firmware.symbol(spelling)) and symbol.kind == "function"
        }
        for address, stand_in in by_address.items():
            machine.replace(address, stand_in)
        for symbol in filter(None, map(firmware.symbol, platforms.all(lambda p: p.ends_replay))):
            machine.watch(symbol.address, lambda: machine.stop("crashed"))
        for platform in platforms:
            platform.install_rom(machine)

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
        size = math.prod(map(self._machine.argument, self._allocators[name]))
        start = self.reserve(size)
        self._blocks.append((range(start, start + size if start else 0), name))
        return start

    def _create_task(self, creator: Creator) -> int:
        entry = self._machine.argument(creator.entry.position) & ~self._machine.arch.code_bit
        self.tasks[entry] = self._machine.argument(creator.parameter or 0)
        return creator.success
