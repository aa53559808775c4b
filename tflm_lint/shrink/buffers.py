"""The buffers in the head of a model's arena, as the runtime model gives them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tflm_lint.model.graph import Model, Operator, Tensor
from tflm_lint.runtime.interpreter import PreparedModel, create_allocator
from tflm_lint.runtime.lifetimes import Timeline
from tflm_lint.runtime.planners import Request
from tflm_lint.runtime.settings import Runtime


class Head(NamedTuple):
    """What a plan has to place."""

    operators: Sequence[Operator]  # of the main subgraph
    tensors: Sequence[Tensor]  # likewise, with the shapes that the kernels left them
    steps: Sequence[int]  # the step of each of those operators
    inputs: Collection[int]
    outputs: Collection[int]
    # By tensor index. What TFLM places itself has a negative key: scratch, and the tensors of
    # other subgraphs. The plan only leaves room for those.
    buffers: dict[int, Request]
    lasting: dict[int, Request]  # inputs that must outlast `Invoke()`, which are not in `buffers`


def head_of(model: Model, runtime: Runtime, lasting_inputs: Collection[int]) -> Head:
    """`lasting_inputs` are positions in the model's list of inputs."""
    main = model.subgraphs[0]
    prepared, timeline = PreparedModel(model, create_allocator(runtime)), Timeline(model)
    by_key = prepared.tensor_requests(timeline)
    buffers = {index: request for (subgraph, index), request in by_key.items() if not subgraph}
    online = [request for (subgraph, _), request in by_key.items() if subgraph]
    online += (each for each in prepared.requests(timeline) if each.kind == "scratch" and each.size)
    buffers |= {~number: request for number, request in enumerate(online)}
    lasting = {main.inputs[position] for position in lasting_inputs} & buffers.keys()
    return Head(
        operators=main.operators,
        tensors=[tensor for (subgraph, _), tensor in prepared.tensors() if not subgraph],
        steps=[life.first for life in timeline.operators[0]],
        inputs=set(main.inputs),
        outputs=set(main.outputs),
        buffers={index: each for index, each in buffers.items() if index not in lasting},
        lasting={index: buffers[index] for index in sorted(lasting)},
    )


def lasting_inputs(model: Model, runtime: Runtime) -> frozenset[int]:
    """The positions of the inputs that nothing is written over, which an application may reuse."""
    arena = create_allocator(runtime)
    prepared, timeline = PreparedModel(model, arena), Timeline(model)
    requests = prepared.requests(timeline)  # the tensors come first
    placed = list(zip(requests, prepared.finish(arena, requests), strict=True))
    position_of = {key: at for at, key in enumerate(prepared.tensor_requests(timeline))}

    def lasts(index: int) -> bool:
        if (0, index) not in position_of:
            return False
        own, start = placed[position_of[0, index]]
        return not any(
            other.first > own.last and max(at, start) < min(at + other.size, start + own.size)
            for other, at in placed
        )

    return frozenset(at for at, index in enumerate(model.subgraphs[0].inputs) if lasts(index))
