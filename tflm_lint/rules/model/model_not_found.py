import shlex

from tflm_lint.core.sizes import in_bytes
from tflm_lint.rules.rule import Facts, NotApplicable, Problem, Verdicts, rule


@rule("error")
def model_not_found(facts: Facts) -> Verdicts:
    """The firmware holds no model, and none was supplied.

    ## What it does

    Looks for a TensorFlow Lite flatbuffer in every section of the image. A linker map holds no
    bytes, so it always needs the model's file beside it.

    ## Why it matters

    With no model, nothing about the arena or the operators is checked, and a gate must not pass
    by checking nothing. The model may live in its own flash partition or on an SD card, or the
    linker may have dropped it because nothing uses it.

    ## What a pass rests on

    A model was supplied, or a flatbuffer with the `TFL3` marker was found in the image. The rule
    does not apply to firmware whose models Edge Impulse's EON compiler has turned into code.

    ## Example

    ```sh
    tflm-lint check build/app.elf
    ```

    Use instead:

    ```sh
    tflm-lint check build/app.elf models/kws.tflite
    ```
    """
    firmware, build = facts.firmware, facts.build
    if firmware is None or build is None:
        yield NotApplicable("no firmware was given")
        return
    if facts.supplied or any(source.model or source.problem for source in facts.embedded):
        return
    message = f"no model was found in {firmware.path}"
    help = f"pass the model too: `tflm-lint check {shlex.quote(firmware.path)} model.tflite`"
    notes = [f"{source.name} ({in_bytes(source.size)}) may be it" for source in facts.embedded]
    if any(section.is_packed and section.file_offset is None for section in firmware.sections):
        notes.append("a model that is not const is compressed in flash, where only replay sees it")
    elif build.linked is False:
        notes.append("no TFLM interpreter is linked; the linker drops it when nothing calls it")
    if firmware.data is None:
        message = f"{firmware.path} is a linker map, which does not hold a model's bytes"
    yield Problem(message, help, notes=tuple(notes))
