"""What interrupts add to the stack that they land on."""

from functools import cached_property, reduce
from operator import or_

from tflm_lint.analysis.stacks.results import Depth, Gap, Usage
from tflm_lint.analysis.stacks.walk import Walker
from tflm_lint.code.program import Function, Program
from tflm_lint.code.vectors import Vectors
from tflm_lint.image.names import qualified_name

# A Cortex-M pushes eight registers, after up to one word that aligns them.
_HARDWARE_FRAME = 36
_FPU_HARDWARE_FRAME = 72  # s0 to s15, FPSCR, and VPR or padding
# A scheduler saves r4 to r11, the return code and the stack limit; with an FPU, s16 to s31.
_SWITCH_FRAME = 40
_FPU_SWITCH_FRAME = 64


class Interrupts:
    def __init__(self, program: Program, walker: Walker, vectors: Vectors, nesting: int) -> None:
        architecture = program.firmware.architecture
        self._program = program
        self._walker = walker
        self._vectors = vectors
        self._nesting = nesting
        self._is_arm = architecture.machine == "arm"
        self._has_fpu = architecture.fpu in ("single", "double") or bool(architecture.mve)

    @cached_property
    def nested(self) -> Usage:
        """The deepest handlers, each interrupting the one before."""
        if not self._nesting:
            return Usage()
        ordinary, faults = self._vectors.handlers, self._vectors.faults
        usages = {h: self._entry + self._walker.usage(h) for h in sorted({*ordinary, *faults})}
        bounds = _deepest_first([usages[handler].bound for handler in ordinary + faults])
        # Working firmware takes no fault, and a shared handler is not known to interrupt itself.
        known = _deepest_first([usages[handler].known for handler in sorted(set(ordinary))])
        if not self._is_arm:
            # One handler may serve every trap, and nests only if it enables interrupts again.
            bounds, known = bounds[:1] * self._nesting, known[:1]
        hidden = {Gap("handler", self._program.layout.name(f)) for f in self._vectors.hidden_by}
        return Usage(
            bound=sum(bounds[: self._nesting], Depth()),
            known=sum(known[: self._nesting], Depth()),
            gaps=frozenset(hidden.union(*(usage.gaps for usage in usages.values()))),
        )

    def on_task(self, saves_context: bool) -> Usage:
        """What a task's stack takes before the handlers go on with the stack for interrupts."""
        if not self._nesting:
            return Usage()
        if self._is_arm:
            size = _SWITCH_FRAME + self._has_fpu * _FPU_SWITCH_FRAME
            return self._entry + Usage.of("context switch", size) if saves_context else self._entry
        handlers = [self._program.function(handler) for handler in self._vectors.handlers]
        if not any(handler.moves_stack for handler in handlers):
            return self.nested
        return reduce(or_, map(self._until_moved, handlers))

    def _until_moved(self, handler: Function) -> Usage:
        if not handler.moves_stack:
            return self._walker.usage(handler.address)
        return Usage.of(qualified_name(self._program.layout.name(handler.address)), handler.frame)

    @cached_property
    def _entry(self) -> Usage:
        if not self._is_arm:
            return Usage()
        if self._has_fpu:
            return Usage.of(
                "exception frame with FPU context", _HARDWARE_FRAME + _FPU_HARDWARE_FRAME
            )
        return Usage.of("exception frame", _HARDWARE_FRAME)


def _deepest_first(depths: list[Depth]) -> list[Depth]:
    return sorted(depths, key=lambda depth: -depth.size)
