"""What TFLM will do with a model: its faults, and its arena to the byte."""

from collections.abc import Iterator, Sequence
from copy import copy

from tflm_lint.core.sizes import align_up
from tflm_lint.model.graph import Model
from tflm_lint.runtime.arena import Arena
from tflm_lint.runtime.interpreter import PreparedModel, create_allocator
from tflm_lint.runtime.layout import explain, live_bytes
from tflm_lint.runtime.lifetimes import Timeline
from tflm_lint.runtime.planners import Request
from tflm_lint.runtime.results import Allocation, Fault, ScratchUse, Simulation
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.tensors import ELEMENT_SIZES, byte_size
from tflm_lint.vocabulary import ARENA_ALIGNMENT

SCHEMA_VERSION = 3
_MAX_TENSOR_BYTES = 2**31 - 1  # TFLM counts in `int`


def simulate(model: Model, runtime: Runtime) -> Simulation:
    return _simulate_in(create_allocator(runtime), model)


def fits(model: Model, runtime: Runtime, usable_size: int) -> bool:
    """Whether an aligned arena of any size will do. An odd end shifts the padding in the tail."""
    rounded = align_up(usable_size, ARENA_ALIGNMENT)
    arena = create_allocator(runtime, short_by=rounded - usable_size)
    return _simulate_in(arena, model).allocation is not None and arena.minimum <= rounded


def shared_minimum(models: Sequence[Model], runtime: Runtime) -> int | None:
    """The smallest arena for these models, allocated in turn on one `MicroAllocator`."""
    arena = create_allocator(runtime)
    planned = all(_simulate_in(arena, model).allocation for model in models)
    return arena.minimum if planned else None


def _simulate_in(arena: Arena, model: Model) -> Simulation:
    prepared = PreparedModel(model, arena)
    overflows = list(_size_faults(prepared))
    allocation = None if overflows else _allocate(prepared, arena)
    faults = (
        *_version_faults(model),
        *overflows,
        *prepared.faults,
        *_type_faults(prepared),
        *(fault for node in prepared.nodes for fault in node.faults),
    )
    guessed = [node.operator.name for node in prepared.nodes if node.is_guessed]
    if prepared.has_unlisted_compression:
        guessed.append("compressed tensors")
    return Simulation(faults, allocation, tuple(dict.fromkeys(guessed)))


def _allocate(prepared: PreparedModel, arena: Arena) -> Allocation:
    timeline = Timeline(prepared.model)
    requests = prepared.requests(timeline)
    tensors = [request for request in requests if request.kind == "activation"]
    without_scratch = copy(arena)
    offsets = prepared.finish(arena, requests)
    if len(tensors) < len(requests):
        prepared.finish(without_scratch, tensors)
    else:
        without_scratch = arena
    variables = sum(map(byte_size, prepared.variables()))
    return Allocation(
        head=arena.head,
        tail=arena.tail,
        used=arena.head + arena.tail,
        minimum=arena.minimum,
        minimum_without_scratch=min(arena.minimum, without_scratch.minimum),
        tensors_alone=variables + min(arena.head, _least_head(tensors, len(timeline.steps))),
        scratch=tuple(
            ScratchUse(node.ref, size)
            for node in prepared.nodes
            if (size := sum(node.scratch_sizes))
        ),
        layout=explain(arena, timeline, requests, offsets),
    )


def _least_head(tensors: Sequence[Request], steps: int) -> int:
    """A lower bound on the head: the most bytes live at once, or an offline plan's end."""
    online = [each for each in tensors if each.offline_offset is None]
    tops = (each.offline_offset + each.size for each in tensors if each.offline_offset is not None)
    return max([*live_bytes(online, steps), *tops])


def _version_faults(model: Model) -> Iterator[Fault]:
    """The interpreter does not check the schema version. Applications usually do."""
    if model.version != SCHEMA_VERSION:
        cause = f"has schema version {model.version}, and TFLM reads version {SCHEMA_VERSION}"
        yield Fault("invalid-model", None, cause, "invoke")


def _size_faults(prepared: PreparedModel) -> Iterator[Fault]:
    for _, tensor in prepared.tensors():
        if tensor.data is None and byte_size(tensor) > _MAX_TENSOR_BYTES:
            cause = f"has a tensor ({tensor.name}) whose shape overflows TFLM's 32-bit sizes"
            yield Fault("invalid-model", None, cause)
            return


def _type_faults(prepared: PreparedModel) -> Iterator[Fault]:
    """Types and shapes that have no size, unless an operator's own fault accounts for them."""
    already_reported = [
        tensor for node in prepared.nodes if node.faults for tensor in node.tensors("i* o*")
    ]
    tensors = [tensor for _, tensor in prepared.tensors()]
    unknown = {tensor.type for tensor in tensors} - ELEMENT_SIZES.keys()
    for name in sorted(unknown - {tensor.type for tensor in already_reported}):
        yield Fault("type", None, f"has tensors of type {name.lower()}, which TFLM cannot size")
    if not any(min(tensor.shape, default=0) < 0 for tensor in already_reported):
        for tensor in tensors:
            if min(tensor.shape, default=0) < 0:
                cause = f"has a tensor ({tensor.name}) with an unknown dimension in its shape"
                yield Fault("dynamic-shape", None, cause)
                return
