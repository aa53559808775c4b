"""Writes an offline plan for a model."""

from collections.abc import Collection
from typing import NamedTuple

from tflm_lint.model.graph import Model, Operator
from tflm_lint.runtime.offline_plan import with_offline_plan
from tflm_lint.shrink.buffers import Head
from tflm_lint.shrink.packing import Packing
from tflm_lint.shrink.sharing import CUTS, Neighbours, Sharing, live_together


class Plan(NamedTuple):
    """An offset for each tensor of the main subgraph that lies in the head."""

    offsets: dict[int, int]
    size: int
    bound: int  # the most bytes that are live at once
    shared: int  # how many tensors lie on another's bytes

    def applied_to(self, model: Model) -> Model:
        return with_offline_plan(model, {(0, index): at for index, at in self.offsets.items()})


def plan_head(head: Head, in_place: bool, effort: int, apart: Collection[int] = ()) -> Plan | None:
    """None if too many tensors are live together to search. Those in `apart` share no bytes."""
    neighbours = live_together(head.buffers)
    if neighbours is None:
        return None
    sharings = _sharings(head, neighbours, apart) if in_place else (Sharing(head, neighbours),)
    bounds = [max(sharing.live_bytes()) for sharing in sharings]
    bound = min(bounds)
    plans = []
    for sharing, least in zip(sharings, bounds, strict=True):
        blocks = sharing.blocks
        packing = Packing(blocks, head.buffers, neighbours)
        size, offsets = packing.best(max(least, packing.widest), effort)
        plans.append(Plan(offsets, size, bound, len(offsets) - len(blocks)))
        if size <= bound:
            break
    return _with_lasting_inputs(min(plans, key=lambda plan: plan.size), head)


def _sharings(
    head: Head, neighbours: Neighbours, apart: Collection[int]
) -> tuple[Sharing, Sharing]:
    """With only the joins near the peak, since each makes the blocks harder to place; and all."""
    few, full = Sharing(head, neighbours), Sharing(head, neighbours)
    full.share(apart, lambda operator: True)
    unshared, shared = few.live_bytes(), full.live_bytes()
    bound = max(shared)

    def is_worth(operator: Operator) -> bool:
        step = head.steps[operator.index]
        if operator.name in (*CUTS, "CONCATENATION"):
            return unshared[step] > bound
        outputs = (head.buffers[i].padded_size for i in operator.outputs if i in head.buffers)
        return shared[step] + sum(outputs) > bound

    few.share(apart, is_worth)
    return few, full


def _with_lasting_inputs(plan: Plan, head: Head) -> Plan:
    """They go on top, since TFLM gives scratch the lowest gap, and takes them for dead."""
    offsets = {index: offset for index, offset in plan.offsets.items() if index >= 0}
    size = plan.size
    for index, request in head.lasting.items():
        offsets[index] = size
        size += request.padded_size
    return Plan(offsets, size, plan.bound + size - plan.size, plan.shared)


def live_in_place(head: Head) -> list[int]:
    """The bytes that are live during each operator, where all that can share their bytes do."""
    sharing = Sharing(head, live_together(head.buffers) or {})
    sharing.share((), lambda operator: True)
    live = sharing.live_bytes()
    return [live[step] for step in head.steps]
