"""Whether there is a model, whether it is sound, and whether it is the one that was meant."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.facts import Facts
from tflm_lint.core.sizes import in_bytes
from tflm_lint.model.graph import Model
from tflm_lint.model.source import ModelSource
from tflm_lint.rules.rule import NotApplicable, Problem, Site, Unchecked, Verdict, rule

_CONVERT_AGAIN = "convert the model again with a current TensorFlow Lite converter"


def about(source: ModelSource, message: str, help: str) -> Problem:
    """A finding at a model's declaration."""
    return Problem(message, help, source.name, source.name, Site.of_model(source))


@rule("error")
def model_invalid(facts: Facts) -> Iterator[Verdict]:
    """The model is truncated or corrupt, or is stored in a way that TFLM cannot read.

    ## What it does

    Verifies every offset and index in an embedded model. It also reports another schema version,
    an offline memory plan with the wrong count or with live tensors that overlap, weights that
    are sparse or lie outside the flatbuffer, and a C array whose length constant is wrong.
    A model *file* that cannot be read at all stops the run with exit code 2.

    ## Why it matters

    TFLM verifies nothing. A truncated model faults, or computes with whatever follows it in
    flash. The few checks that exist print:

    ```text
    Model provided is schema version 2 not equal to supported version 3.
    Nbr of offline buffer offsets (12) in metadata not equal nbr tensors (14)
    ```

    ## Example

    ```c
    const unsigned char g_model[] = {0x1c, 0x00, /* 2,488 bytes in all */};
    const unsigned int g_model_len = 2352;  // left over from the last model
    ```

    Use instead:

    ```c
    const unsigned int g_model_len = sizeof(g_model);
    ```
    """
    if not facts.deployments:
        yield Unchecked("there is no model to verify: pass the .tflite file too")
    for deployment in facts.deployments:
        yield from _flaws(deployment)
    for source in facts.supplied:
        if source.array and _has_wrong_length(source):
            problem = about(
                source,
                f"the length constant of {source.name} is {source.array.length_constant:,}, "
                f"and the array holds {in_bytes(source.size)}",
                "generate the array again"
                + (
                    ""
                    if source.problem
                    else f", or set the constant to `sizeof({source.array.name})`"
                ),
            )
            where = source.array.length_location or source.array.location
            yield replace(problem, site=Site(location=where))


def _has_wrong_length(source: ModelSource) -> bool:
    return source.array is not None and source.array.length_constant not in (None, source.size)


def _flaws(deployment: Deployment) -> Iterator[Verdict]:
    source = deployment.source
    if source.problem and _has_wrong_length(source):
        return  # bytes were lost from the array, which the finding about its length says
    if source.problem:
        yield about(
            source,
            f"{source.name} cannot be loaded: {source.problem}",
            "generate the array again from the whole file: `xxd -i model.tflite`",
        )
    elif source.model is None or deployment.simulation is None:
        yield Unchecked(f"a map does not hold the bytes of {source.name}: pass its .tflite file")
    else:
        for fault in deployment.simulation.faults:
            if fault.kind == "invalid-model":
                yield about(source, f"{source.name} {fault.cause}", fault.remedy or _CONVERT_AGAIN)
        yield from _unreadable_weights(source, source.model)


def _unreadable_weights(source: ModelSource, model: Model) -> Iterator[Problem]:
    tensors = [
        subgraph.tensors[index]
        for subgraph, operator in model.operators()
        if operator.name != "DENSIFY"  # reported as an operator that TFLM lacks
        for index in operator.inputs
        if index >= 0
    ]
    if detached := next((tensor for tensor in tensors if tensor.is_detached), None):
        yield about(
            source,
            f"{source.name} keeps weights such as {detached.name} outside its flatbuffer, "
            "where TFLM does not look",
            "convert it with converter._experimental_use_buffer_offset = False",
        )
    if sparse := next((tensor for tensor in tensors if tensor.is_sparse), None):
        yield about(
            source,
            f"{source.name} has sparse weights such as {sparse.name}, which TFLM reads as dense",
            "convert it without tf.lite.Optimize.EXPERIMENTAL_SPARSITY",
        )


@rule("error")
def model_not_found(facts: Facts) -> Iterator[Verdict]:
    """The firmware holds no model, and none was supplied.

    ## What it does

    Looks for a TensorFlow Lite flatbuffer in every section of the image. A linker map holds no
    bytes, so it always needs the model's file beside it.

    ## Why it matters

    With no model, nothing about the arena or the operators is checked, and a gate must not pass
    by checking nothing. The model may live in its own flash partition or on an SD card, or the
    linker may have dropped it because nothing uses it. Edge Impulse's EON compiler turns the
    model into code and leaves no flatbuffer.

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
    if build.has_eon_model:
        notes.append("Edge Impulse's EON compiler turned the model into code")
        help = "export it with the TensorFlow Lite inference engine in place of the EON compiler"
    elif any(section.is_packed and section.file_offset is None for section in firmware.sections):
        notes.append("a model that is not const is compressed in flash, where only replay sees it")
    elif build.linked is False:
        notes.append("no TFLM interpreter is linked; the linker drops it when nothing calls it")
    if firmware.data is None:
        message = f"{firmware.path} is a linker map, which does not hold a model's bytes"
    yield Problem(message, help, notes=tuple(notes))


@rule("error")
def model_stale(facts: Facts) -> Iterator[Verdict]:
    """The model file is not the one that is compiled into the firmware.

    ## What it does

    Compares each supplied model with those in the image, byte for byte apart from trailing
    padding. A map shows only sizes: it can prove that two models differ, and not that they match.
    The supplied model is still checked against the firmware's arena and operators.

    ## Why it matters

    The device prints nothing. It runs the old model while reviews and tests concern the new one,
    usually because the C array was not generated again after training.

    ## Example

    ```sh
    python train.py && make
    ```

    Use instead:

    ```sh
    python train.py && xxd -i kws.tflite > kws_model.cc && make
    ```
    """
    firmware = facts.firmware
    if firmware is None or not facts.supplied:
        yield NotApplicable("it takes both firmware and a model file to compare them")
    elif firmware.data is None and len(facts.stale) < len(facts.supplied):
        yield Unchecked("a map shows only a model's size: pass the ELF image to compare its bytes")
    elif not facts.embedded:
        yield NotApplicable("the firmware embeds no model")
    for source in facts.stale:
        nearest = min(facts.embedded, key=lambda inside: abs(inside.size - source.size))
        held = ", ".join(f"{m.name} ({in_bytes(m.size)})" for m in facts.embedded if m.size)
        problem = about(
            source,
            f"{source.name} ({in_bytes(source.size)}) is not the model in the firmware"
            + (f", which has {held}" if held else ""),
            "build the firmware again"
            if source.array
            else f"generate the C array from it (`xxd -i {shlex.quote(source.path or '')}`), "
            "and build the firmware again",
        )
        if not source.array:  # the array that is out of date has a line, and the file has none
            problem = replace(problem, site=replace(problem.site, symbol=nearest.symbol))
        yield problem
