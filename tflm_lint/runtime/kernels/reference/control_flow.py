"""Operators that run other subgraphs. They copy tensors in and out, so the sizes must agree."""

from collections.abc import Sequence

from tflm_lint.model.graph import Tensor
from tflm_lint.runtime.kernels.checks import Arity, Require, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import MalformedError, Node
from tflm_lint.runtime.results import Stage
from tflm_lint.runtime.tensors import byte_size, elements


def _callees(node: Node) -> list[tuple[list[Tensor], list[Tensor]]]:
    """The inputs and outputs of each subgraph that the operator calls."""
    subgraphs = node.state.model.subgraphs
    if len(node.operator.called_subgraphs) != 2:
        raise MalformedError("needs two subgraphs to call")
    callees = []
    for index in node.operator.called_subgraphs:
        tensors = node.state.tensors[index]
        inputs, outputs = subgraphs[index].inputs, subgraphs[index].outputs
        callees.append(([tensors[each] for each in inputs], [tensors[each] for each in outputs]))
    return callees


def _check_copy(
    node: Node, sources: Sequence[Tensor], targets: Sequence[Tensor], counted: Stage = "allocate"
) -> None:
    if len(sources) != len(targets):
        node.refuse("limit", "has another number of operands than its subgraph", counted)
        return
    for source, target in zip(sources, targets, strict=True):
        if source.type != target.type:
            node.refuse("type", "needs its operands' types to match its subgraph's", "invoke")
        elif byte_size(source) != byte_size(target):
            cause = "passes a tensor whose size changes on the way in or out of its subgraph"
            node.refuse("dynamic-shape", cause, "invoke")


def _prepare_if(node: Node) -> None:
    stages: tuple[Stage, ...] = ("allocate", "invoke")  # `Prepare` counts the first branch only
    for (inputs, outputs), counted in zip(_callees(node), stages, strict=True):
        _check_copy(node, node.tensors("i*")[1:], inputs, counted)
        if outputs or counted == "allocate":
            _check_copy(node, outputs, node.tensors("o*"), counted)


def _prepare_while(node: Node) -> None:
    (condition_inputs, _), (body_inputs, body_outputs) = _callees(node)
    for carried in condition_inputs, body_inputs, body_outputs, node.tensors("o*"):
        _check_copy(node, node.tensors("i*"), carried)


KERNELS = (
    Kernel(
        "CALL_ONCE",
        data=8,
        accepts=(
            Arity(0, 0),
            Require("needs a subgraph to call", lambda node: node.operator.called_subgraphs),
        ),
    ),
    Kernel(
        "IF",
        data=8,
        opens="i0",
        accepts=(
            Types("i0", "BOOL"),
            Require("needs a condition of one element", lambda node: elements(node["i0"]) == 1),
        ),
        prepare=_prepare_if,
    ),
    Kernel("WHILE", data=8, prepare=_prepare_while),
)
