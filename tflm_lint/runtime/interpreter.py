"""`MicroInterpreter::AllocateTensors()`: the same requests to the arena, in the same order."""

from collections.abc import Sequence
from dataclasses import replace

from tflm_lint.core.sizes import align_up
from tflm_lint.model.compression import compressed_tensors
from tflm_lint.model.graph import Model, Tensor
from tflm_lint.runtime.arena import Arena
from tflm_lint.runtime.kernels.node import GraphState, TensorKey
from tflm_lint.runtime.lifetimes import Timeline
from tflm_lint.runtime.offline_plan import OfflinePlanError, check_overlaps, offline_offsets
from tflm_lint.runtime.planners import PLANNERS, Request
from tflm_lint.runtime.preparation import prepare_operators, reserve_scratch_requests
from tflm_lint.runtime.results import Fault
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.structs import POINTER, size_of
from tflm_lint.runtime.tensors import byte_size
from tflm_lint.vocabulary import ARENA_ALIGNMENT

_REPLAN = "compile the model again with the tool that wrote the plan, and do not edit it afterwards"


def create_allocator(runtime: Runtime, short_by: int = 0) -> Arena:
    """`MicroAllocator::Create()`, in an arena that ends `short_by` bytes before a boundary."""
    arena = Arena(runtime)
    arena.persistent(short_by, alignment=1)
    kind, planner = "Recording" * runtime.recording, PLANNERS[runtime.planner].struct
    for struct in f"{kind}SingleArenaBufferAllocator", planner, f"{kind}MicroAllocator":
        arena.persistent_structs(struct)
    return arena


class PreparedModel:
    """A model whose kernels have all been prepared, and whose buffers are yet to be planned."""

    def __init__(self, model: Model, arena: Arena) -> None:
        self.model = model
        if arena.runtime.compression is None and model.has_compressed_tensors:
            arena.runtime = replace(arena.runtime, compression=True)
        self.faults: list[Fault] = []  # of the model as a whole
        self._planner = PLANNERS[arena.runtime.planner]
        self._earlier_head = arena.head
        self._state = GraphState(model, arena, [list(graph.tensors) for graph in model.subgraphs])
        self._start(arena)
        self.nodes = prepare_operators(self._state)
        try:
            self._offline = offline_offsets(model)
        except OfflinePlanError as error:
            self._offline = {}
            self.faults.append(Fault("invalid-model", None, str(error), remedy=_REPLAN))

    def _start(self, arena: Arena) -> None:
        arena.persistent_structs("MicroBuiltinDataAllocator")
        reserve_scratch_requests(self._state)
        arena.persistent_structs("SubgraphAllocations", len(self.model.subgraphs))
        self._list_compressed(arena)
        for subgraph in self.model.subgraphs:
            arena.persistent_structs("TfLiteEvalTensor", len(subgraph.tensors))
        for subgraph in self.model.subgraphs:
            arena.persistent_structs("NodeAndRegistration", len(subgraph.operators))

    def _list_compressed(self, arena: Arena) -> None:
        listed = compressed_tensors(self.model)
        self.has_unlisted_compression = listed is None
        for subgraph, indices in zip(self.model.subgraphs, listed or (), strict=False):
            self._state.compressed.update((subgraph.index, index) for index in indices)
            for position in range(len(indices) if arena.runtime.compression else 0):
                arena.persistent_structs("CompressionTensorData")
                arena.persistent_structs("LookupTableData")
                if position == 0:
                    arena.persistent(POINTER * len(subgraph.tensors), POINTER)

    def tensors(self) -> list[tuple[TensorKey, Tensor]]:
        """Every tensor, with the shape that the kernels left it."""
        return [
            ((subgraph, tensor.index), tensor)
            for subgraph, tensors in enumerate(self._state.tensors)
            for tensor in tensors
        ]

    def variables(self) -> list[Tensor]:
        """The variable tensors that go in the tail."""
        return [
            each for key, each in self.tensors() if each.is_variable and key not in self._offline
        ]

    def tensor_requests(self, timeline: Timeline) -> dict[TensorKey, Request]:
        """The tensors that go in the head."""
        return {
            key: self._tensor_request(key, tensor, timeline)
            for key, tensor in self.tensors()
            if self._is_planned(key, tensor)
        }

    def requests(self, timeline: Timeline) -> list[Request]:
        """What the planner is given. Adds the faults that it, or the offline plan, would have."""
        tensors = self.tensor_requests(timeline)
        try:
            check_overlaps(self.model, timeline, tensors, self._state.tensors)
        except OfflinePlanError as error:
            self.faults.append(Fault("invalid-model", None, str(error), "invoke", _REPLAN))
        requests = list(tensors.values())
        for node in self.nodes:
            life = timeline.operators[node.subgraph][node.operator.index]
            requests += (
                Request(f"scratch of {node.ref}", "scratch", size, life.first, life.last)
                for size in node.scratch_sizes
            )
        self._check_planner(requests)
        return requests

    def _is_planned(self, key: TensorKey, tensor: Tensor) -> bool:
        if tensor.is_variable:
            return key in self._offline
        return tensor.data is None and key not in self._state.placed and byte_size(tensor) > 0

    def _tensor_request(self, key: TensorKey, tensor: Tensor, timeline: Timeline) -> Request:
        life = timeline.tensors[key[0]][key[1]]
        name = tensor.name or f"tensor {tensor.index}"
        offset = self._offline.get(key)
        return Request(name, "activation", byte_size(tensor), life.first, life.last, offset)

    def _check_planner(self, requests: Sequence[Request]) -> None:
        causes = []
        if (most := self._planner.max_buffers) and len(requests) > most:
            causes.append(f"has {len(requests):,} buffers, and the linear planner takes {most:,}")
        planned_offline = any(request.offline_offset is not None for request in requests)
        if planned_offline and not self._planner.takes_offline_plans:
            causes.append("has an offline plan, which the linear planner refuses")
        remedy = "use the greedy planner: leave `preserve_all_tensors` false"
        self.faults += (Fault("limit", None, cause, remedy=remedy) for cause in causes)

    def finish(self, arena: Arena, requests: Sequence[Request]) -> list[int]:
        """Plan these buffers and make the remaining requests. Returns the buffers' offsets."""
        scratch_count = sum(request.kind == "scratch" for request in requests)
        if scratch_count:
            arena.persistent_structs("ScratchBufferHandle", scratch_count)
        entries = scratch_count + sum(len(graph.tensors) for graph in self.model.subgraphs)
        arena.temporary(POINTER * len(self.model.subgraphs))
        arena.temporary(entries * size_of("AllocationInfo", arena.runtime))
        for variable in self.variables():
            arena.persistent(byte_size(variable))
        # The planner gets what is left, trimmed to the alignment at both ends.
        working = align_up(self._planner.working_bytes * len(requests), ARENA_ALIGNMENT)
        arena.temporary(working, ARENA_ALIGNMENT)

        offsets = self._planner.plan(requests)
        ends = (at + request.padded_size for request, at in zip(requests, offsets, strict=True))
        arena.resize_head(max(self._earlier_head, max(ends, default=0)))

        main = self.model.subgraphs[0]
        for indices in main.inputs, main.outputs:
            arena.persistent(POINTER * len(indices))
            for index in indices:
                arena.persistent_tensor(main.tensors[index])
        return offsets
