from tflm_lint.rules.memory.headroom import judge_headroom
from tflm_lint.rules.rule import Facts, NotApplicable, Verdicts, rule


@rule("warning", needs_firmware=True)
def flash_headroom_low(facts: Facts) -> Verdicts:
    """Little or no flash is left.

    ## What it does

    Adds up code, constants, models, the initial values of data and `[reserve] flash`, and compares
    what is left with `[margins] flash`. Flash below the image, such as a bootloader's, is not free.
    It is an error when nothing is left, as when a model alone is larger than the target's flash.

    ## Why it matters

    A retrained model or one more operator then stops the link with
    ``region `FLASH' overflowed by 12345 bytes``, or no longer fits its update slot.

    ## What a pass rests on

    The firmware was given, and the size of every flash region that it uses is known from the target
    or the linker's map.

    ## Example

    ```cpp
    tflite::AllOpsResolver resolver;  // links every kernel
    ```

    Use instead:

    ```cpp
    tflite::MicroMutableOpResolver<2> resolver;
    resolver.AddConv2D();
    resolver.AddSoftmax();
    ```
    """
    regions = [region for region in facts.ledger.regions if region.kind == "flash"]
    if facts.firmware and facts.target and not any(region.used for region in regions):
        yield NotApplicable("the firmware places nothing in flash")
    else:
        yield from judge_headroom(facts, "flash")
