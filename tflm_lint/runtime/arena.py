"""TFLM's single arena: a head that grows up, temporaries above it, and a tail that grows down.

The arena here has no size. Each request that TFLM would check against the size raises `minimum`
instead. The tail starts on a 16-byte boundary, so its padding does not depend on the size.
"""

from tflm_lint.core.sizes import align_up
from tflm_lint.model.graph import Tensor
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.structs import alignment_of, size_of
from tflm_lint.runtime.tensors import channels
from tflm_lint.vocabulary import ARENA_ALIGNMENT


def int_array_size(count: int) -> int:
    """A `TfLiteIntArray` is its length and its elements."""
    return 4 + 4 * count


class Arena:
    """Records the requests to the arena, and the least size that satisfies them all."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.head = 0
        self.tail = 0
        self.tail_padding = 0
        self.minimum = 0
        self._temporary_end = 0
        self._pointers_end = 0

    def persistent(self, size: int, alignment: int = ARENA_ALIGNMENT) -> None:
        tail = align_up(self.tail + size, alignment)
        self.tail_padding += tail - self.tail - size
        self.tail = tail
        # TFLM checks this against the head alone, although temporaries may lie above it.
        self._must_reach(self.head)

    def persistent_written(self, size: int) -> None:
        """A persistent buffer that is written at once, so it must not overlap temporary tensors.

        Allocation fails later on if it lands on the last pointer that is needed to free them.
        """
        self.persistent(size)
        self._must_reach(self._pointers_end)

    def spare_temporaries(self, but_last: int = 0) -> None:
        """The kernel still reads all but these last bytes, after it wrote a persistent buffer."""
        self._must_reach(self._temporary_end - but_last)

    def persistent_structs(self, struct: str, count: int = 1) -> None:
        self.persistent(count * size_of(struct, self.runtime), alignment_of(struct, self.runtime))

    def persistent_tensor(self, tensor: Tensor) -> None:
        self.persistent(self._tensor_struct_size(tensor), 4)

    def temporary(self, size: int, alignment: int = 4) -> None:
        self._temporary_end = align_up(self._temporary_end, alignment) + size
        self._must_reach(self._temporary_end)

    def temporary_tensor(self, tensor: Tensor) -> None:
        self.temporary(self._tensor_struct_size(tensor))
        # After its last pointer come only the quantized dimension and the zero points, if any.
        count = channels(tensor)
        self._pointers_end = self._temporary_end - (int_array_size(count) + 4 if count else 0)

    def resize_head(self, size: int) -> None:
        """Temporaries are freed here and nowhere else: giving one back does not reuse its room."""
        self.head = self._temporary_end = size
        self._pointers_end = 0
        self._must_reach(size)

    def _tensor_struct_size(self, tensor: Tensor) -> int:
        """A `TfLiteTensor`, with its own copy of the zero points."""
        size = size_of("TfLiteTensor", self.runtime)
        if count := channels(tensor):
            size += size_of("TfLiteAffineQuantization", self.runtime) + int_array_size(count)
        return size

    def _must_reach(self, offset: int) -> None:
        self.minimum = max(self.minimum, align_up(offset + self.tail, ARENA_ALIGNMENT))
