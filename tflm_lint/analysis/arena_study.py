"""One model's arena on each kernel library, for `tflm-lint arena`."""

from collections.abc import Sequence
from dataclasses import replace

from tflm_lint.analysis.toolchain import Toolchain
from tflm_lint.arena_report import ArenaPlan, ArenaReport, Registration, Saving
from tflm_lint.core.sizes import Margin, align_up
from tflm_lint.core.version import __version__
from tflm_lint.model.graph import Model
from tflm_lint.model.source import ModelSource
from tflm_lint.report import SCHEMA_VERSION, ModelSummary, Tool
from tflm_lint.runtime.advice import advise
from tflm_lint.runtime.kernels.catalogue import kernel_for
from tflm_lint.runtime.results import Fault
from tflm_lint.runtime.simulate import simulate
from tflm_lint.vocabulary import ARENA_ALIGNMENT


def study_arena(
    source: ModelSource, model: Model, toolchains: Sequence[Toolchain], planner: str, margin: Margin
) -> ArenaReport:
    library = toolchains[0].runtime.kernels
    operators = {operator.name: operator for _, operator in model.operators()}
    kernels = {name: kernel_for(operators[name], library) for name in sorted(operators)}
    return ArenaReport(
        schema=SCHEMA_VERSION,
        tool=Tool("tflm-lint", __version__),
        model=ModelSummary(source.name, source.size, source.sha256, None),
        planner=planner,
        margin=str(margin),
        plans=tuple(_plan(model, toolchain, planner, margin) for toolchain in toolchains),
        registrations=tuple(
            Registration(name, kernel.add_call if kernel else None)
            for name, kernel in kernels.items()
        ),
    )


def _plan(model: Model, toolchain: Toolchain, planner: str, margin: Margin) -> ArenaPlan:
    runtime = replace(toolchain.runtime, planner=planner)
    simulation = simulate(model, runtime)
    unmodelled = (f"{name} is not modelled" for name in simulation.unmodelled)
    plan = ArenaPlan(
        runtime.kernels,
        problems=tuple(dict.fromkeys(map(_sentence, simulation.faults))),
        assumptions=(*toolchain.assumptions, *unmodelled),
    )
    allocation = simulation.allocation
    if allocation is None or not simulation.allocates:
        return plan
    apart = sum(align_up(buffer.size, ARENA_ALIGNMENT) for buffer in allocation.layout.buffers)
    return replace(
        plan,
        basis="estimated" if simulation.unmodelled else "planned",
        head=allocation.head,
        tail=allocation.tail,
        used=allocation.used,
        minimum=allocation.minimum,
        recommended=align_up(margin.capacity_for(allocation.minimum), ARENA_ALIGNMENT),
        saved_by_reuse=max(0, apart - allocation.head),
        layout=allocation.layout,
        advice=tuple(Saving(advice.change, advice.saving) for advice in advise(model, runtime)),
    )


def _sentence(fault: Fault) -> str:
    return f"{fault.operator.name if fault.operator else 'the model'} {fault.cause}"
