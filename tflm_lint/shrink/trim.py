"""Drops what TFLM does not read, and constants that repeat."""

from collections.abc import Collection, Hashable
from dataclasses import replace

from tflm_lint.model.editing import without_tensors, without_unused_tensors
from tflm_lint.model.graph import Model, Subgraph

# Silicon Labs' SDK reads the settings of its audio front end from this.
_READ_BY_FIRMWARE = ("SL_PARAMSv1",)


def trimmed(model: Model, keep_metadata: Collection[str] = ()) -> Model:
    """The inputs and outputs keep their names."""
    kept = {*_READ_BY_FIRMWARE, *keep_metadata}
    return replace(
        model,
        subgraphs=tuple(map(_trimmed, model.subgraphs)),
        metadata={name: data for name, data in model.metadata.items() if name in kept},
    )


def _trimmed(subgraph: Subgraph) -> Subgraph:
    interface = {*subgraph.inputs, *subgraph.outputs}
    written = {index for operator in subgraph.operators for index in operator.outputs}
    firsts: dict[Hashable, int] = {}
    repeats = {}
    for tensor in subgraph.tensors:
        is_constant = tensor.data is not None and not tensor.is_variable
        if is_constant and tensor.index not in interface and tensor.index not in written:
            value = tensor.type, tensor.shape, tensor.quantization, bytes(tensor.data or b"")
            if (first := firsts.setdefault(value, tensor.index)) != tensor.index:
                repeats[tensor.index] = first
    named = () if subgraph.index else interface
    tensors = (each if each.index in named else replace(each, name="") for each in subgraph.tensors)
    nameless = replace(subgraph, name="", tensors=tuple(tensors))
    return without_unused_tensors(without_tensors(nameless, repeats))
