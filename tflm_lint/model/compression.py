"""The metadata that lists the weights which are stored as indices into a table of values."""

from tflm_lint.model.flatbuffer import FlatBuffer
from tflm_lint.model.graph import COMPRESSION_METADATA, Model, ModelError

# Fields by their position in TFLM's `metadata.fbs`.
_SUBGRAPHS, _LUT_TENSORS, _TENSOR = 1, 0, 0


def compressed_tensors(model: Model) -> list[list[int]] | None:
    """The indices of the compressed tensors, by subgraph. None if the list cannot be read."""
    if not model.has_compressed_tensors:
        return []
    try:
        subgraphs = FlatBuffer(model.metadata[COMPRESSION_METADATA]).root().tables(_SUBGRAPHS)
        listed = [[t.scalar(_TENSOR, "i") for t in each.tables(_LUT_TENSORS)] for each in subgraphs]
    except ModelError:
        return None
    pairs = zip(listed, model.subgraphs, strict=False)
    is_in_range = all(0 <= index < len(graph.tensors) for each, graph in pairs for index in each)
    return listed if is_in_range and 0 < len(listed) <= len(model.subgraphs) else None
