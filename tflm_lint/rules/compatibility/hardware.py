"""What several rules ask about the processor and the NPU."""

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.facts import Facts
from tflm_lint.arch.registry import core_called
from tflm_lint.runtime.ethos_u import is_ethos_u


def is_for_another_machine(facts: Facts) -> bool:
    core = core_called(facts.target.core) if facts.target else None
    machine = facts.firmware.architecture.machine if facts.firmware else None
    return core is not None and machine not in (None, core.arch.machine)


def uses_npu(deployment: Deployment) -> bool:
    model = deployment.source.model
    return model is not None and any(is_ethos_u(op) for _, op in model.operators())
