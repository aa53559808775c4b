"""Changes that would shrink a model's arena. Each saving is that of simulating the change."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tflm_lint.model.graph import OPTIONAL_TENSOR, Model, Operator, Subgraph
from tflm_lint.runtime.offline_plan import has_offline_plan
from tflm_lint.runtime.ordering import leaner_order
from tflm_lint.runtime.results import Allocation
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate

# What else a core can run, given the library that it runs now.
_OTHER_LIBRARIES = {
    "cmsis-nn": ("reference",),
    "cmsis-nn-dsp": ("cmsis-nn", "reference"),
    "cmsis-nn-mve": ("cmsis-nn-dsp", "cmsis-nn", "reference"),
    "esp-nn": ("reference",),
    "esp-nn-s3": ("esp-nn", "reference"),
}


class Advice(NamedTuple):
    """A change to the model or the build, and what it saves."""

    change: str  # a noun phrase
    saving: int  # in bytes of `minimum`


def advise(model: Model, runtime: Runtime) -> tuple[Advice, ...]:
    """The changes that save something and break nothing, the largest saving first."""
    present = simulate(model, runtime)
    if not (present.allocates and present.allocation):
        return ()
    known = {fault.cause for fault in present.faults}
    advice = []
    for change, changed_model, changed_runtime in _changes(model, runtime, present.allocation):
        changed = simulate(changed_model, changed_runtime)
        if changed.allocation and known.issuperset(fault.cause for fault in changed.faults):
            advice.append(Advice(change, present.allocation.minimum - changed.allocation.minimum))
    return tuple(
        sorted((each for each in advice if each.saving > 0), key=lambda each: -each.saving)
    )


def _changes(
    model: Model, runtime: Runtime, allocation: Allocation
) -> Iterator[tuple[str, Model, Runtime]]:
    for library in _OTHER_LIBRARIES.get(runtime.kernels, ()):
        other = replace(runtime, kernels=library, registrations=None)
        yield f"the slower {library} kernels", model, other
    if has_offline_plan(model):  # a change to the graph would invalidate the plan
        return
    main, *called = model.subgraphs
    if quantized := _with_int8_inputs(main):
        change = "an int8 input (`converter.inference_input_type = tf.int8`)"
        yield change, replace(model, subgraphs=(quantized, *called)), runtime
    scratch = {
        use.operator.index: use.size for use in allocation.scratch if not use.operator.subgraph
    }
    order = leaner_order(main, scratch)
    if order and order != sorted(order):
        reordered = _with_operators(main, [main.operators[index] for index in order])
        yield _describe_order(order), replace(model, subgraphs=(reordered, *called)), runtime


def _with_operators(subgraph: Subgraph, operators: list[Operator]) -> Subgraph:
    numbered = (replace(operator, index=index) for index, operator in enumerate(operators))
    return replace(subgraph, operators=tuple(numbered))


def _with_int8_inputs(main: Subgraph) -> Subgraph | None:
    """Without each float input that is only quantized to int8, and without its QUANTIZE."""
    readers: dict[int, list[Operator]] = {index: [] for index in main.inputs}
    for operator in main.operators:
        for index in readers.keys() & operator.inputs:
            readers[index].append(operator)
    quantizers = {
        index: operators[0]
        for index, operators in readers.items()
        if len(operators) == 1 and index not in main.outputs and _quantizes(main, operators[0])
    }
    if not quantizers:
        return None
    kept = [tensor for tensor in main.tensors if tensor.index not in quantizers]
    moved = {tensor.index: index for index, tensor in enumerate(kept)}
    moved |= {index: moved[operator.outputs[0]] for index, operator in quantizers.items()}

    def renumber(indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(moved.get(index, OPTIONAL_TENSOR) for index in indices)

    dropped = {operator.index for operator in quantizers.values()}
    operators = [
        replace(
            operator,
            inputs=renumber(operator.inputs),
            outputs=renumber(operator.outputs),
            intermediates=renumber(operator.intermediates),
        )
        for operator in main.operators
        if operator.index not in dropped
    ]
    return replace(
        _with_operators(main, operators),
        tensors=tuple(replace(tensor, index=moved[tensor.index]) for tensor in kept),
        inputs=renumber(main.inputs),
        outputs=renumber(main.outputs),
    )


def _quantizes(subgraph: Subgraph, operator: Operator) -> bool:
    types = [subgraph.tensors[index].type for index in operator.inputs + operator.outputs]
    return operator.name == "QUANTIZE" and types == ["FLOAT32", "INT8"]


def _describe_order(order: list[int]) -> str:
    """Such as "the operator order 0-3, 6, 4-5"."""
    runs: list[list[int]] = []
    for index in order:
        if runs and index == runs[-1][-1] + 1:
            runs[-1].append(index)
        else:
            runs.append([index])
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"the operator order {', '.join(spans)}"
