"""The operator that hands a command stream to an Ethos-U NPU. It comes on top of any library."""

from tflm_lint.runtime.ethos_u import ETHOS_U
from tflm_lint.runtime.kernels.checks import Arity, Require
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node


def _request_address_tables(node: Node) -> None:
    """The driver takes a 64-bit address and a size for each operand."""
    operands = len(node.operator.inputs) + len(node.operator.outputs)
    node.scratch(8 * operands, 4 * operands)


KERNELS = (
    Kernel(
        ETHOS_U,
        added_as="EthosU",
        data=12,
        opens="i0",
        accepts=(
            Arity((1, None), (0, None)),
            Require(
                "needs the options that Vela writes", lambda node: node.operator.custom_options
            ),
        ),
        prepare=_request_address_tables,
        is_custom=True,
        registered_as="ETHOSU",
    ),
)
