"""Resource variables. Their table belongs to the application, and their data to the tail."""

from tflm_lint.runtime.kernels.checks import Arity, Require, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node
from tflm_lint.runtime.tensors import byte_size, elements

_ONE_HANDLE = Require("needs a handle of one element", lambda node: elements(node["i0"]) == 1)


def _name_variable(node: Node) -> None:
    options = node.operator.options
    name = str(options.get("container", "")), str(options.get("shared_name", ""))
    node.state.variable_of[node.subgraph, node["o0"].index] = name
    node.place("o0")


def _allocate_variable(node: Node) -> None:
    """The first assignment sizes a variable. A handle that is passed in is not known yet."""
    name = node.state.variable_of.get((node.subgraph, node["i0"].index))
    if name is None:
        return
    size = byte_size(node["i1"])
    if name not in node.state.variable_sizes:
        node.state.variable_sizes[name] = size
        node.persistent(size)
    elif size != node.state.variable_sizes[name]:
        node.refuse("dynamic-shape", "gives one variable values of different sizes", "invoke")


def _check_allocated(node: Node) -> None:
    handle = node.subgraph, node["o0"].index
    if node.state.variable_of.get(handle) not in node.state.variable_sizes:
        node.refuse(
            "limit",
            "names a variable that gets no memory, since no ASSIGN_VARIABLE beside it sets it",
            "invoke",
            "convert the model with its variables frozen into constants, or assign each a value",
        )


KERNELS = (
    Kernel(
        "ASSIGN_VARIABLE",
        data="AssignVariable::OpData",
        opens="i1",
        accepts=(Arity(2, 0), Types("i0", "RESOURCE", "INT32"), _ONE_HANDLE),
        prepare=_allocate_variable,
        decompresses="i1",
    ),
    Kernel("READ_VARIABLE", opens="i0", accepts=(Arity(1), Types("i0", "RESOURCE"), _ONE_HANDLE)),
    Kernel("VAR_HANDLE", data=4, prepare=_name_variable, review=_check_allocated),
)
