"""What interrupts add to the stack that they land on."""

from functools import cached_property, reduce
from operator import or_

from tflm_lint.analysis.stacks.call_tree import CallTree
from tflm_lint.analysis.stacks.results import Depth, Gap, Usage
from tflm_lint.arch.interface import Vectors
from tflm_lint.code.program import Function, Program
from tflm_lint.image.names import qualified_name


class Interrupts:
    """The stack usage of an image's interrupt handlers."""

    def __init__(self, program: Program, tree: CallTree, vectors: Vectors, nesting: int) -> None:
        self._program = program
        self._tree = tree
        self._vectors = vectors
        self._nesting = nesting
        self._frame = frame = program.arch.exception_frame(program.firmware.architecture)
        self._entry = Usage.of(frame.name, frame.size) if frame else Usage()

    @cached_property
    def nested(self) -> Usage:
        """The deepest handlers, each interrupting the one before."""
        if not self._nesting:
            return Usage()
        ordinary, faults = self._vectors.handlers, self._vectors.faults
        usages = {h: self._entry + self._tree.usage(h) for h in sorted({*ordinary, *faults})}
        bounds = _deepest_first([usages[handler].bound for handler in ordinary + faults])
        # Working firmware takes no fault, and a shared handler is not known to interrupt itself.
        known = _deepest_first([usages[handler].known for handler in sorted(set(ordinary))])
        if self._frame is None:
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
        if self._frame:
            switch = Usage.of("context switch", self._frame.context_switch)
            return self._entry + switch if saves_context else self._entry
        handlers = [self._program.function(handler) for handler in self._vectors.handlers]
        if not any(handler.moves_stack for handler in handlers):
            return self.nested
        return reduce(or_, map(self._until_moved, handlers))

    def _until_moved(self, handler: Function) -> Usage:
        if not handler.moves_stack:
            return self._tree.usage(handler.address)
        return Usage.of(qualified_name(self._program.layout.name(handler.address)), handler.frame)


def _deepest_first(depths: list[Depth]) -> list[Depth]:
    return sorted(depths, key=lambda depth: -depth.size)
