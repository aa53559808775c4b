"""Counts the multiply-accumulates of one inference."""

import math
from collections.abc import Sequence

from tflm_lint.model.graph import Model, Operator, Tensor
from tflm_lint.runtime.tensors import elements


def model_macs(model: Model) -> int:
    """Each operator counts once, also where a loop runs it many times."""
    return sum(operator_macs(operator, graph.tensors) for graph, operator in model.operators())


def operator_macs(operator: Operator, tensors: Sequence[Tensor]) -> int:
    """Those of layers with weights. A filter counts in full, also where it lies on padding."""
    if operator.is_custom or len(operator.inputs) < 2 or not operator.outputs:
        return 0
    source, weights = (tensors[index].shape for index in operator.inputs[:2])
    results = elements(tensors[operator.outputs[0]])
    match operator.name:
        case "CONV_2D" | "FULLY_CONNECTED":
            return results * math.prod(weights[1:])
        case "DEPTHWISE_CONV_2D":
            return results * math.prod(weights[1:3])
        case "TRANSPOSE_CONV":
            return elements(tensors[operator.inputs[2]]) * math.prod(weights[:3])
        case "BATCH_MATMUL":
            return results * source[-2 if operator.options["adj_x"] else -1]
        case "SVDF":
            return source[0] * sum(elements(tensors[index]) for index in operator.inputs[1:3])
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            gates = (tensors[index] for index in operator.inputs[1:9] if index >= 0)
            return math.prod(source[:-1]) * sum(map(elements, gates))
    return 0
