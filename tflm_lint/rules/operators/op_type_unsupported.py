from tflm_lint.rules.operators.verdicts import table_verdicts
from tflm_lint.rules.rule import Facts, Verdicts, rule


@rule("error")
def op_type_unsupported(facts: Facts) -> Verdicts:
    """A kernel refuses the types or the quantization of its tensors.

    ## What it does

    Checks each operator against what its kernel accepts, both in `Prepare` and in `Eval`: hybrid
    weights, uint8 and int16 kernels, int64 indices, per-channel scales, fixed zero points, and a
    registration such as `Register_CONV_2D_INT8` that is given another type. Where the firmware's
    runtime is visibly older or a fork, and replay has not settled the matter, this is a warning.

    ## Why it matters

    Some of these fail in `AllocateTensors()`. Others load, and fail only in `Invoke()`:

    ```text
    Hybrid models are not supported on TFLite Micro.
    Input type: FLOAT32 with filter type: INT8 not supported.
    Type INT16 (7) not supported.
    Only int32_t are supported currently, got INT64.
    ```

    ## What a pass rests on

    Every operator was held against the table of its kernel, and either the tables describe the
    kernels that run or replay got through `AllocateTensors()`. A fork, an older runtime or a custom
    kernel that replay did not settle leaves the rule unchecked.

    ## Example

    This quantizes the weights alone:

    ```python
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    ```

    Use instead:

    ```python
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    ```
    """
    yield from table_verdicts(facts, "type")
