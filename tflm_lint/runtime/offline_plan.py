"""Offsets that a tool such as Vela chose ahead of time, in `OfflineMemoryAllocation` metadata."""

import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tflm_lint.model.graph import Model, Tensor
from tflm_lint.runtime.ethos_u import is_ethos_u, working_tensors
from tflm_lint.runtime.in_place import View, changed_bytes, overwrite, views
from tflm_lint.runtime.kernels.node import TensorKey
from tflm_lint.runtime.lifetimes import NEVER, Timeline
from tflm_lint.runtime.occupancy import Occupancy
from tflm_lint.runtime.planners import Request

METADATA_NAME = "OfflineMemoryAllocation"
_HEADER = struct.Struct("<III")  # version, subgraph, number of offsets
_VERSION = 1
_ONLINE = -1


class OfflinePlanError(Exception):
    """The message completes "the model ..."."""


def has_offline_plan(model: Model) -> bool:
    return METADATA_NAME in model.metadata


def offline_offsets(model: Model) -> dict[TensorKey, int]:
    """The offset of each tensor that the plan places."""
    plan = model.metadata.get(METADATA_NAME)
    if plan is None:
        return {}
    keys = _keys(model)
    try:
        _, _, count = _HEADER.unpack_from(plan)
        if count != len(keys):
            raise OfflinePlanError(f"has an offline plan for {count:,} tensors, not {len(keys):,}")
        offsets = struct.unpack_from(f"<{count}i", plan, _HEADER.size)
    except struct.error:
        raise OfflinePlanError("has an offline plan that is cut short") from None
    if min(offsets, default=0) < _ONLINE:
        raise OfflinePlanError(f"has an offline plan with a negative offset ({min(offsets):,})")
    return {key: offset for key, offset in zip(keys, offsets, strict=True) if offset != _ONLINE}


def with_offline_plan(model: Model, offsets: Mapping[TensorKey, int]) -> Model:
    """The model with these tensors placed. TFLM places the others."""
    words = [offsets.get(key, _ONLINE) for key in _keys(model)]
    plan = _HEADER.pack(_VERSION, 0, len(words)) + struct.pack(f"<{len(words)}i", *words)
    return replace(model, metadata={**model.metadata, METADATA_NAME: plan})


def _keys(model: Model) -> list[TensorKey]:
    return [(graph.index, tensor.index) for graph in model.subgraphs for tensor in graph.tensors]


def check_overlaps(
    model: Model,
    timeline: Timeline,
    requests: Mapping[TensorKey, Request],
    tensors: Sequence[Sequence[Tensor]],
) -> None:
    """TFLM trusts the plan, so a tensor that is written over a live one corrupts it.

    `tensors` has each subgraph's tensors with the shapes that the kernels left them.
    """
    if any(request.offline_offset is not None for request in requests.values()):
        _PlannedTensors(model, timeline, requests, tensors).check()


class _PlannedTensors:
    """The tensors that a plan places, taken in the order in which they are written."""

    def __init__(
        self,
        model: Model,
        timeline: Timeline,
        requests: Mapping[TensorKey, Request],
        tensors: Sequence[Sequence[Tensor]],
    ) -> None:
        self._steps = timeline.steps
        self._tensors = tensors
        left_to_npu = set(_left_to_npu(model))
        self._requests = {
            key: request
            for key, request in requests.items()
            if key not in left_to_npu and request.last != NEVER and request.size
        }
        self._offsets = {
            key: request.offline_offset
            for key, request in self._requests.items()
            if request.offline_offset is not None
        }
        self._writes = Counter(
            (graph.index, index) for graph, each in model.operators() for index in each.outputs
        )
        self._writes.update((graph.index, i) for graph in model.subgraphs for i in graph.inputs)
        self._views: dict[int, dict[int, list[View]]] = {}  # by step and output

    def check(self) -> None:
        occupancy = Occupancy(len(self._steps))
        placed: list[tuple[Request, int, int]] = []
        for key in sorted(self._offsets, key=lambda key: self._requests[key].first):
            request, offset = self._requests[key], self._offsets[key]
            first = request.first
            for low, high in self._changed_bytes(key):
                start, end = offset + low, offset + high
                if occupancy.first_gap(first, first, end - start, start) != start:
                    other = next(
                        other
                        for other, at, until in placed
                        if until >= first and max(at, start) < min(at + other.size, end)
                    )
                    raise OfflinePlanError(
                        f"has an offline plan in which {other.name} and {request.name} overlap "
                        "while both are live"
                    )
            last = request.last - self._is_overwritten_safely(key)
            occupancy.take(first, last, offset, request.size)
            placed.append((request, offset, last))

    def _changed_bytes(self, key: TensorKey) -> Iterator[tuple[int, int]]:
        (subgraph, index), request = key, self._requests[key]
        # A view holds only while neither it nor its source is written a second time.
        parts = [
            part
            for part in self._views_at(request.first).get(index, ())
            if self._writes[key] == self._writes[subgraph, part.source] == 1
        ]
        return changed_bytes(index, request.size, parts, lambda i: self._offsets.get((subgraph, i)))

    def _views_at(self, step: int) -> dict[int, list[View]]:
        if step not in self._views:
            by_output = self._views[step] = {}
            subgraph, writer = self._steps[step]
            if writer and step != NEVER:
                for part in views(writer, self._tensors[subgraph.index]):
                    by_output.setdefault(part.output, []).append(part)
        return self._views[step]

    def _is_overwritten_safely(self, key: TensorKey) -> bool:
        """Whether the tensor's last reader may put its output where the plan has it."""
        (subgraph, index), request = key, self._requests[key]
        graph, reader = self._steps[request.last]
        if not reader or graph.index != subgraph or request.first == request.last:
            return False
        if is_ethos_u(reader):
            return index in reader.inputs
        tensors = self._tensors[subgraph]
        if index in graph.outputs or tensors[index].is_variable or len(reader.outputs) != 1:
            return False
        allowed = overwrite(reader, tensors, index)
        output = self._offsets.get((subgraph, reader.outputs[0]))
        return bool(allowed and output is not None and allowed.allows(output - self._offsets[key]))


def _left_to_npu(model: Model) -> Iterator[TensorKey]:
    """The NPU's scratch holds its other tensors, and Vela lists an LSTM's state many times over."""
    for subgraph, operator in model.operators():
        if is_ethos_u(operator):
            for index in operator.inputs + operator.outputs:
                if index in working_tensors(operator) or subgraph.tensors[index].is_variable:
                    yield subgraph.index, index
