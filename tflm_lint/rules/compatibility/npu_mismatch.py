from tflm_lint.model.source import ModelSource
from tflm_lint.rules.compatibility.hardware import uses_npu
from tflm_lint.rules.rule import Facts, NotApplicable, Problem, Unchecked, Verdicts, rule
from tflm_lint.runtime.ethos_u import compiled_for
from tflm_lint.targets.profile import Target


@rule("error")
def npu_mismatch(facts: Facts) -> Verdicts:
    """Vela compiled the model for another accelerator than the target has.

    ## What it does

    Reads the accelerator from the head of the model's command stream, and compares its product and
    its number of MACs with the target's `npu`.

    ## Why it matters

    A command stream runs on one configuration only. `AllocateTensors()` succeeds, and the driver
    then refuses the first `Invoke()` with `NPU config mismatch`.

    ## What a pass rests on

    Every command stream names its accelerator, the target names its own with the number of MACs,
    and they are equal.

    ## Example

    For a Grove Vision AI V2:

    ```sh
    vela model.tflite --accelerator-config ethos-u55-128
    ```

    Use instead:

    ```sh
    vela model.tflite --accelerator-config ethos-u55-64
    ```
    """
    target = facts.target
    compiled = [deployment.source for deployment in facts.deployments if uses_npu(deployment)]
    all_read = facts.deployments and all(d.source.model for d in facts.deployments)
    if facts.build and facts.build.has_ethos_u and not all_read:
        yield Unchecked("the firmware drives an Ethos-U: pass its model too")
    elif not compiled:
        yield NotApplicable("no model was compiled by Vela")
    for source in compiled:
        wanted = compiled_for(source.model) if source.model else None
        if target is None:
            yield Unchecked("the NPU is unknown: name the board with `--target`")
        elif not (target.npu or "").startswith("ethos"):
            fix = "use the model from before Vela, or set `npu` in a profile if the board has one"
            yield _wrong_npu(source, wanted or "an Ethos-U", target, fix)
        elif wanted is None:
            yield Unchecked(f"the command stream of {source.name} names no accelerator")
        elif wanted.startswith(f"{target.npu}-"):
            yield Unchecked(f'give the MACs in the profile too, as in `npu = "{wanted}"`')
        elif wanted != target.npu:
            fix = f"compile it again with `vela --accelerator-config {target.npu}`"
            yield _wrong_npu(source, wanted, target, fix)


def _wrong_npu(source: ModelSource, wanted: str, target: Target, fix: str) -> Problem:
    return Problem.of_model(
        source,
        f"{source.name} was compiled for {wanted}, and {target.name} has {target.npu or 'no NPU'}",
        fix,
    )
