"""The sizes of TFLM's structures on a 32-bit target, under each ABI and build option."""

from tflm_lint.runtime.settings import Runtime

POINTER = 4


def size_of(struct: str | int, runtime: Runtime) -> int:
    """The size of a structure in the revision's table. A number stands for itself."""
    if isinstance(struct, int):
        return struct
    entry = runtime.revision.structs[struct]
    size = entry.size
    if entry.long_enums and not runtime.short_enums:
        size = entry.long_enums
    if entry.dynamic and not runtime.static_memory:
        size = entry.dynamic
    return size + (entry.compression if runtime.compression else 0)


def alignment_of(struct: str, runtime: Runtime) -> int:
    entry = runtime.revision.structs[struct]
    holds_long_enum = entry.long_enums and not runtime.short_enums
    return 4 if holds_long_enum else entry.alignment
