from tflm_lint.rules.operators.verdicts import table_verdicts
from tflm_lint.rules.rule import Facts, Verdicts, rule


@rule("error")
def shape_dynamic(facts: Facts) -> Verdicts:
    """A shape depends on run-time data in a way that a kernel refuses.

    ## What it does

    Finds sizes, axes and paddings that are computed where the kernel needs a constant, outputs
    with an empty or unknown dimension, and declared shapes that contradict each other. A batch of
    -1 is no finding, and neither is a `SHAPE` and `PACK` chain that TFLM runs.

    ## Why it matters

    TFLM plans all memory before the first inference, and never resizes a tensor:

    ```text
    Non-constant >dims< tensor is not supported
    Dynamic tensors are not supported
    num_input_elements != num_output_elements
    ```

    ## What a pass rests on

    Every operator was held against the table of its kernel, and either the tables describe the
    kernels that run or replay got through `AllocateTensors()`. A fork, an older runtime or a custom
    kernel that replay did not settle leaves the rule unchecked.

    ## Example

    With an open batch size, the layer's first state is filled in at run time:

    ```python
    x = keras.layers.LSTM(16, unroll=True)(keras.Input((49, 10)))
    ```

    Use instead:

    ```python
    x = keras.layers.LSTM(16, unroll=True)(keras.Input((49, 10), batch_size=1))
    ```
    """
    yield from table_verdicts(facts, "dynamic-shape")
