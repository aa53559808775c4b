"""Where a model's bytes lie: in an image, or as a C array asks before any build."""

from collections.abc import Iterator
from dataclasses import replace

from tflm_lint.analysis.facts import Facts
from tflm_lint.core.sizes import in_bytes
from tflm_lint.image.firmware import Section
from tflm_lint.model.source import ModelSource
from tflm_lint.rules.models import about
from tflm_lint.rules.rule import NotApplicable, Problem, Unchecked, Verdict, rule
from tflm_lint.runtime.ethos_u import is_ethos_u

_WORD = 4
_BUFFER_ALIGNMENT = 16  # the converter aligns weights to this, counting from the model's start


def _placed(facts: Facts) -> list[ModelSource]:
    sources = {deployment.source.name: deployment.source for deployment in facts.deployments}
    return [source for source in sources.values() if source.address is not None or source.array]


def _unplaced(facts: Facts) -> Iterator[Verdict]:
    if facts.deployments and len(_placed(facts)) == len({d.source.name for d in facts.deployments}):
        return
    if facts.firmware is None or facts.firmware.data is None:
        yield Unchecked("nothing shows where the model lies: pass the ELF image or the C array")
    elif not facts.embedded:
        yield NotApplicable("the firmware embeds no model")


def _declare(source: ModelSource, attribute: str = "") -> str:
    name = source.array.name if source.array else source.name
    variable = name if name.isidentifier() else "g_model"
    return f"declare it as `alignas(16) const unsigned char {variable}[]{attribute}`"


@rule("error")
def model_misaligned(facts: Facts) -> Iterator[Verdict]:
    """The model does not start on a 16-byte boundary.

    ## What it does

    Checks the model's address in the firmware. Below 4-byte alignment is an error, and so is below
    16 for a model that runs on an Ethos-U. Anything else below 16 is a warning. Before a build, it
    checks the alignment that a C array asks for. As the linker may happen to align such an array,
    too little is a warning there, except for the Ethos-U.

    ## Why it matters

    TFLM reads the flatbuffer in place. At an address that is not a multiple of 4, a Cortex-M
    hard-faults with no message. `xxd -i` asks for no alignment, so an unrelated change can move
    the array and break a build that worked. The Ethos-U driver prints:

    ```text
    Command stream addr 0x8012344 not aligned to 16 bytes
    ```

    ## Example

    ```c
    const unsigned char g_model[] = {0x1c, 0x00, /* ... */};
    ```

    Use instead:

    ```c
    alignas(16) const unsigned char g_model[] = {0x1c, 0x00, /* ... */};
    ```
    """
    yield from _unplaced(facts)
    for source in _placed(facts):
        if source.address is not None:
            yield from _misaligned_address(source, source.address, _runs_on_npu(facts, source))
        elif source.array:
            yield from _misaligned_array(
                source, source.array.alignment, _runs_on_npu(facts, source)
            )


def _runs_on_npu(facts: Facts, source: ModelSource) -> bool:
    if source.model is None:
        return bool(facts.build and facts.build.has_ethos_u)
    return any(is_ethos_u(operator) for _, operator in source.model.operators())


def _misaligned(source: ModelSource, message: str, is_fatal: bool) -> Problem:
    problem = about(source, message, _declare(source))
    return replace(problem, level=None if is_fatal else "warning")


def _misaligned_address(source: ModelSource, address: int, on_npu: bool) -> Iterator[Problem]:
    if not (excess := address % _BUFFER_ALIGNMENT):
        return
    message = f"{source.name} is at {address:#010x}, {in_bytes(excess)} past a 16-byte boundary"
    if address % _WORD:
        message += ", and reading it off a 4-byte boundary faults"
    elif on_npu:
        message += ", which the Ethos-U refuses"
    yield _misaligned(source, message, is_fatal=on_npu or address % _WORD != 0)


def _misaligned_array(source: ModelSource, asked: int | None, on_npu: bool) -> Iterator[Verdict]:
    if asked is None:
        yield Unchecked(f"a macro hides the alignment of {source.name}: pass the ELF image")
    elif asked < _BUFFER_ALIGNMENT:
        what = "no alignment" if asked == 1 else f"{asked}-byte alignment"
        user = "the Ethos-U needs" if on_npu else "its weights are laid out for"
        yield _misaligned(source, f"{source.name} asks for {what}, and {user} 16 bytes", on_npu)
        if asked < _WORD and not on_npu:
            yield Unchecked(f"only the link shows whether {source.name} faults: pass the ELF image")


@rule("warning")
def model_in_ram(facts: Facts) -> Iterator[Verdict]:
    """The model is copied from flash to RAM at start-up.

    ## What it does

    In firmware, reports a model whose load and run addresses differ. Before a build, reports a C
    array that is not `const`.

    ## Why it matters

    TFLM only reads the model, so it can stay in flash. `xxd -i` leaves out `const`, and the model
    then takes its size in RAM as well, which is often more than the arena does. If the copy is
    there for speed, waive the finding.

    ## Example

    ```c
    alignas(16) unsigned char g_model[] = {0x1c, 0x00, /* ... */};
    ```

    Use instead:

    ```c
    alignas(16) const unsigned char g_model[] = {0x1c, 0x00, /* ... */};
    ```
    """
    yield from _unplaced(facts)
    for source in _placed(facts):
        cost = f"takes {in_bytes(source.size)} of RAM" if source.size else "takes RAM"
        add_const = _declare(source)
        if source.address is None:
            if source.array and not source.array.is_const:
                yield about(source, f"{source.name} is not const, so it {cost}", add_const)
            continue
        if facts.firmware and facts.firmware.symbol("_itcm_block_count"):
            add_const = _declare(source, " PROGMEM")  # a Teensy 4 copies constants to RAM too
        section = facts.firmware.section_at(source.address) if facts.firmware else None
        if section and _is_copied(facts, section):
            yield about(
                source,
                f"{source.name} is copied from flash at start-up, and {cost}",
                add_const
                if section.writable
                else f"move it from {section.name} to a section that stays in flash",
            )


def _is_copied(facts: Facts, section: Section) -> bool:
    firmware = facts.firmware
    if section.writable:
        # These linkers pack initial data into a table, so their maps give it no load address.
        link_map = firmware.link_map if firmware and firmware.data is None else None
        is_packed = link_map is not None and link_map.linker in ("armlink", "iar")
        return is_packed or section.is_packed or section.address != section.load_address
    # Flash that a cache maps, as the ESP32's is, also has two addresses, and nothing is copied.
    is_flash = "flash" in section.name.lower() or any(
        region.kind == "flash" and 0 <= section.address - region.origin < (region.size or 0)
        for region in facts.ledger.regions
    )
    return section.address != section.load_address and not is_flash
