"""Takes every operator through its kernel, as TFLM does: parse options, `Init`, `Prepare`."""

from collections.abc import Callable
from dataclasses import replace

from tflm_lint.runtime.kernels.catalogue import kernel_for
from tflm_lint.runtime.kernels.checks import Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import GraphState, MalformedError, Node
from tflm_lint.runtime.results import Fault
from tflm_lint.runtime.settings import CustomOp
from tflm_lint.runtime.structs import size_of
from tflm_lint.runtime.tensors import byte_size

MAX_SCRATCH_PER_OPERATOR = 12


def reserve_scratch_requests(state: GraphState) -> None:
    """While kernels prepare, the head lists the requests so far, with room for the next one's."""
    request = size_of("ScratchBufferRequest", state.arena.runtime)
    state.arena.resize_head(request * (state.scratch_requests + MAX_SCRATCH_PER_OPERATOR))


def prepare_operators(state: GraphState) -> list[Node]:
    """Returns every operator, with its faults and its scratch requests."""
    nodes = [Node(state, graph.index, operator) for graph, operator in state.model.operators()]
    kernels = [(node, choose_kernel(node)) for node in nodes]
    for _, kernel in kernels:
        if kernel and kernel.options:
            state.arena.persistent_structs(kernel.options)
    for node, kernel in kernels:
        if kernel and kernel.data and size_of(kernel.data, node.runtime):
            node.persistent(kernel.data)
        if kernel and kernel.init:
            _run_step(kernel.init, node)
    for node, kernel in kernels:
        if kernel:
            _prepare(node, kernel)
        else:
            node.refuse("unsupported", "has no kernel in TFLM")
            node.is_guessed = True
        reserve_scratch_requests(state)
    for node, kernel in kernels:
        if kernel and kernel.review:
            _run_step(kernel.review, node)
    return nodes


def choose_kernel(node: Node) -> Kernel | None:
    runtime, operator = node.runtime, node.operator
    if operator.is_custom and operator.name in runtime.custom_ops:
        return _declared_kernel(operator.name, runtime.custom_ops[operator.name])
    kernel = kernel_for(operator, runtime.kernels)
    if not kernel or runtime.registrations is None or kernel.registration in runtime.registrations:
        return kernel
    linked = [each for each in kernel.variants if each.registration in runtime.registrations]
    return next((each for each in linked if _takes_types(each, node)), (*linked, kernel)[0])


def _declared_kernel(name: str, declared: CustomOp) -> Kernel:
    return Kernel(
        name,
        added_as="Custom",
        data=declared.persistent,
        prepare=(lambda node: node.scratch(declared.scratch)) if declared.scratch else None,
        is_custom=True,
    )


def _takes_types(kernel: Kernel, node: Node) -> bool:
    trial = Node(node.state, node.subgraph, node.operator)
    for check in kernel.accepts:
        if isinstance(check, Types):
            _run_step(check.apply, trial)
    return not trial.faults


def _prepare(node: Node, kernel: Kernel) -> None:
    for check in kernel.accepts:
        _run_step(check.apply, node)
    _run_step(lambda node: node.open(kernel.opened), node)
    if kernel.prepare:
        _run_step(kernel.prepare, node)
    if node.runtime.compression:
        _run_step(lambda node: _request_decompression(node, kernel.decompresses), node)
    _check_interpreter_limits(node)
    node.faults = _one_per_cause(node.faults)


def _request_decompression(node: Node, operands: str) -> None:
    for _, tensor in node.compressed(operands):
        node.scratch(byte_size(tensor))
        if tensor.type == "INT4":
            node.refuse("type", "cannot expand compressed int4 weights")


def _run_step(action: Callable[[Node], None], node: Node) -> None:
    """Turn a malformed operator into a fault. Any other exception is a bug in this package."""
    try:
        action(node)
    except MalformedError as error:
        if not node.faults:  # otherwise this only follows from a fault that is already known
            node.refuse("limit", str(error))


def _check_interpreter_limits(node: Node) -> None:
    operator = node.operator
    if operator.has_custom_options and not operator.is_custom:
        node.refuse("limit", "is a builtin operator with custom options")
    if len(node.scratch_sizes) > MAX_SCRATCH_PER_OPERATOR:
        node.refuse("limit", f"asks for more than {MAX_SCRATCH_PER_OPERATOR} scratch buffers")
    tensors = node.state.tensors[node.subgraph]
    if any(byte_size(tensors[index]) for index in operator.intermediates if index >= 0):
        node.refuse("limit", "has an intermediate tensor that is not empty")
    # A shape of [0] passes: it is how old converters wrote a scalar.
    shapes = (tensor.shape for tensor in node.tensors("o*") if tensor.shape != (0,))
    if any(size <= 0 for shape in shapes for size in shape):
        node.refuse("dynamic-shape", "has an output with a dimension that is 0 or unknown")


def _one_per_cause(faults: list[Fault]) -> list[Fault]:
    """A wrong type or open shape fails several checks. Keep the first: it is the clearest."""
    kept: dict[str, Fault] = {}
    for fault in faults:
        cause = fault.cause if fault.kind == "limit" else fault.kind
        first = kept.setdefault(cause, fault)
        if fault.stage == "allocate":
            kept[cause] = replace(first, stage="allocate")
    return list(kept.values())
