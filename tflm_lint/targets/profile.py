"""A board or a part."""

from dataclasses import dataclass

from tflm_lint.core.spans import Span, joined
from tflm_lint.report import MemoryKind
from tflm_lint.vocabulary import Fpu


@dataclass(frozen=True)
class Memory:
    """One bank of RAM or flash."""

    name: str
    kind: MemoryKind
    origin: int
    size: int
    alias_of: str | None = None
    external: bool = False
    npu_access: bool | None = None

    @property
    def end(self) -> int:
        return self.origin + self.size

    @property
    def span(self) -> Span:
        return Span(self.origin, self.end)


@dataclass(frozen=True)
class Target:
    """The core and the memory that firmware is checked against."""

    name: str
    core: str | None
    fpu: Fpu | None
    kernels: str | None
    memories: tuple[Memory, ...]
    npu: str | None = None
    source: str | None = None
    short_enums: bool | None = None  # what the core's usual compiler does
    files: tuple[str, ...] = ()  # the user's profile files that it was read from
    # Addresses where a board may add a memory chip. They are valid, but prove no capacity.
    windows: tuple[Memory, ...] = ()
    # The most that one object can take of internal RAM, where the chip's SDK cuts that up.
    largest_object: int | None = None

    def capacity(self, kind: MemoryKind) -> int:
        """The bytes of one kind, without aliases and external RAM."""
        return sum(
            memory.size
            for memory in self.memories
            if memory.kind == kind
            and not memory.alias_of
            and not (memory.external and kind == "ram")
        )

    def largest_block(self, kind: MemoryKind) -> int:
        """The largest object that fits, across banks that adjoin."""
        limit = self.largest_object if kind == "ram" else None
        own = [memory for memory in self.memories if memory.kind == kind]
        sizes = [min(block.size, limit or block.size) for block in joined(m.span for m in own)]
        external = joined(memory.span for memory in own if memory.external)
        return max([*sizes, *(block.size for block in external)], default=0)

    def memory_at(self, address: int) -> Memory | None:
        return next((memory for memory in self.memories if address in memory.span), None)
