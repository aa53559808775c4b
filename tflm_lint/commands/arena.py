"""`tflm-lint arena`, from the model file to its report."""

from tflm_lint.analysis.arena_study import study_arena
from tflm_lint.analysis.model_set import declarations_for
from tflm_lint.analysis.toolchain import choose_toolchain
from tflm_lint.arena_report import ArenaReport
from tflm_lint.commands.options import StrPath, choose_target, find_config, kernels_option
from tflm_lint.core.errors import InputError, parse_option
from tflm_lint.core.sizes import Margin
from tflm_lint.core.toml_table import pick
from tflm_lint.loading.inputs import read_inputs
from tflm_lint.vocabulary import KERNEL_LIBRARIES, PLANNERS


def explain_arena(
    file: StrPath,
    target: str | None,
    kernels: str | None,
    planner: str | None,
    margin: str | None,
    config: StrPath | None,
) -> ArenaReport:
    settings = find_config(config)
    profile = choose_target(target, settings)
    chosen = kernels_option(kernels) or settings.kernels or (profile and profile.kernels)
    sources = read_inputs([str(file)]).models
    if len(sources) != 1:
        raise InputError(f"{file}: `arena` takes one model, as a .tflite file or a C array")
    source = sources[0]
    if source.model is None:
        raise InputError(f"{file}: {source.problem}")
    declared = next(iter(declarations_for(source, settings)), None)
    libraries = [chosen] if chosen else KERNEL_LIBRARIES
    return study_arena(
        source,
        source.model,
        [choose_toolchain(library, settings, profile) for library in libraries],
        parse_option("--planner", planner, lambda name: pick(name, PLANNERS, "planner"))
        or (declared and declared.planner)
        or PLANNERS[0],
        parse_option("--margin", margin, Margin.parse) or settings.margins.arena,
    )
