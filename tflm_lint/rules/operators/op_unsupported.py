from tflm_lint.rules.operators.verdicts import defect_verdicts
from tflm_lint.rules.rule import Facts, Verdicts, rule


@rule("error")
def op_unsupported(facts: Facts) -> Verdicts:
    """TFLM has no kernel for an operator of the model.

    ## What it does

    Looks up every operator of every subgraph. It reports a builtin that TFLM lacks, a TensorFlow
    (Flex) operator, and a custom operator that is neither TFLM's own, nor in the firmware, nor
    declared in `[custom-ops]`. Opcodes that no operator uses do not count, and neither does a
    builtin for which the firmware brings a kernel of its own.

    ## Why it matters

    The converter accepts far more operators than TFLM runs. `AllocateTensors()` stops at the first
    one that it cannot find, so a board reveals them one at a time:

    ```text
    Didn't find op for builtin opcode 'GELU'
    Failed to get registration from op code CUSTOM
    ```

    ## What a pass rests on

    Every model was read, and each operator has a kernel in TFLM, in the firmware, or declared in
    `[custom-ops]`. That the firmware registers it is for `op-not-registered` to say.

    ## Example

    ```python
    x = keras.layers.Dense(32, activation="gelu")(x)
    ```

    Use instead:

    ```python
    x = keras.layers.Dense(32, activation="relu")(x)
    ```
    """
    yield from defect_verdicts(facts, "unsupported")
