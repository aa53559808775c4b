"""Whether inference runs only on stacks that were analysed, whatever the scheduler."""

from collections.abc import Collection

from tflm_lint.analysis.stacks.call_tree import CallTree
from tflm_lint.analysis.stacks.pointers import Pointers
from tflm_lint.code.origins import Origins
from tflm_lint.core.graphs import reachable
from tflm_lint.linked.namespace import mentions_tflm
from tflm_lint.linked.tflm import LinkedTflm


class Coverage:
    """Finds the ways to `Invoke()` that begin on no analysed stack."""

    def __init__(
        self, tree: CallTree, origins: Origins, pointers: Pointers, tflm: LinkedTflm
    ) -> None:
        self._tree, self._pointers, self._tflm = tree, pointers, tflm
        self._program, self._addresses = origins.program, origins.addresses

    def unanalysed(self, entries: Collection[int], knows_scheduler: bool) -> list[int]:
        """The functions that lead to inference, and that something unknown starts.

        `entries` are the functions that the analysed stacks start with.
        """
        started = {*entries, *self._called_by_pointer(knows_scheduler or not self._switches())}
        invoke = {function.address for function in self._tflm.invoke}
        if not invoke:
            return self._with_invoke_inlined(started) if self._tflm.has_lto else []
        leading = reachable(invoke, self._callers)
        unknown = {f for f in leading - started if self._addresses.is_taken(f)}
        if not unknown and not any(map(self._tree.has_reached, invoke)):
            unknown = {function for function in leading if not self._callers(function)}
        return sorted(unknown)

    def _callers(self, function: int) -> set[int]:
        return {call.caller for call in self._program.calls_to(function)}

    def _called_by_pointer(self, trusts_offsets: bool) -> set[int]:
        """An unknown scheduler keeps its entries in structures too, at offsets that others use."""
        return {
            callee.function
            for node in self._tree.nodes.values()
            for call, found, certain, possible in node.branches
            if not found.is_arbitrary
            and (trusts_offsets or not (found.is_inferred and found.is_guess))
            for callee in certain + possible
            if call.target is None
            or self._program.body(call.caller).instructions[call.address].target is None
        }

    def _switches(self) -> bool:
        """Whether the firmware goes over to stacks of its own making."""
        program = self._program
        reached = {visit.function for visit in self._tree.nodes} - {program.entry}
        moves = any(program.function(function).moves_stack for function in reached)
        return moves or program.arch.has_thread_stacks(program.firmware)

    def _with_invoke_inlined(self, started: set[int]) -> list[int]:
        """Then inference shows by the call of a kernel's `invoke`."""
        program, addresses = self._program, self._addresses
        taken = {*addresses.functions_in_data.values()}
        taken.update(pointer - program.arch.code_bit for pointer in addresses.functions_in_code)
        return [
            function
            for function in sorted(taken - started - self._tree.code.after_failure)
            if not mentions_tflm(program.layout.name(function))
            and addresses.is_taken(function)
            and any(map(self._pointers.invokes_kernels, program.reachable_from([function])))
        ]
