"""The threads that an image starts, and the stack that each is given."""

from collections.abc import Iterator

from tflm_lint.arch.instructions import WORD
from tflm_lint.code.origins import Constants, Origins, Scope
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import stack_offset
from tflm_lint.image.names import short_name
from tflm_lint.platforms.detect import platforms_of
from tflm_lint.platforms.interface import Argument, Creator, Thread

_DEEPEST_WRAPPER = 4


def find_threads(program: Program, origins: Origins) -> Iterator[Thread]:
    platforms, reader = platforms_of(program.firmware), _CallReader(program, origins)
    creators = platforms.table(lambda p: p.thread_creators)
    creators = {name: creator for name, creator in creators.items() if creator.size}
    internal = {*creators, *platforms.all(lambda p: p.thread_internals)}
    for name, creator in creators.items():
        for call in program.calls_to_names(name):
            if short_name(program.layout.name(call.caller)) not in internal:
                yield from reader.created_by([call], creator)
    yield from platforms.all(lambda p: p.threads(program))


class _CallReader:
    """Reads a thread's function and stack from the call that creates it."""

    def __init__(self, program: Program, origins: Origins) -> None:
        self._program = program
        self._origins = origins
        self._platforms = platforms_of(program.firmware)
        self._word = self._platforms.first(lambda p: p.stack_word) or WORD

    def created_by(self, chain: list[Call], creator: Creator) -> Iterator[Thread]:
        """`chain` is the call of the creator, and then those of the wrappers around it."""
        scope = Scope(chain[-1].caller, lambda _: None)
        for call in chain[:0:-1]:
            scope = self._origins.called_by(call, scope)

        def read(source: Argument | None) -> Constants | None:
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
            count = (sizes.only if sizes else None) or self._stated_size(function)
            address = memory.only if memory else None
            yield Thread(function, count * unit if count else None, address or None, name, unit)

    def _read(self, call: Call, source: Argument, scope: Scope) -> Constants | None:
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

    def _stated_size(self, entry: int | None) -> int | None:
        return (
            self._platforms.first(lambda p: p.stack_size(self._program, entry)) if entry else None
        )
