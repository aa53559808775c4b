from tflm_lint.rules.operators.verdicts import table_verdicts
from tflm_lint.rules.rule import Facts, Verdicts, rule


@rule("error")
def op_limit_exceeded(facts: Facts) -> Verdicts:
    """A kernel refuses the rank, the number of inputs or a parameter of its operator.

    ## What it does

    Checks each operator against its kernel's limits, and against known defects of the kernel
    library, such as CMSIS-NN's int16 `TRANSPOSE_CONV` without a bias. It also reports a refusal
    that replay sees and no other rule explains. Where the firmware's runtime is visibly older or a
    fork, and replay has not settled the matter, this is a warning.

    ## Why it matters

    The model fails to load or to run. Many limits are only assertions, which abort without a
    message, or corrupt memory in a release build. Others print:

    ```text
    num_inputs <= kMaxInputNum was not true.
    Transpose op only supports 1D-5D input arrays.
    ```

    ## What a pass rests on

    Every operator was held against the table of its kernel, and either the tables describe the
    kernels that run or replay got through `AllocateTensors()`. A fork, an older runtime or a custom
    kernel that replay did not settle leaves the rule unchecked.

    ## Example

    ```python
    y = tf.concat(twelve_tensors, axis=-1)
    ```

    Use instead:

    ```python
    y = tf.concat([tf.concat(twelve_tensors[:6], -1), tf.concat(twelve_tensors[6:], -1)], -1)
    ```
    """
    yield from table_verdicts(facts, "limit")
