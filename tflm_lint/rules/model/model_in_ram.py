from tflm_lint.core.sizes import in_bytes
from tflm_lint.fixes.requests import Help, MakeModelConst
from tflm_lint.image.firmware import Section
from tflm_lint.platforms.detect import platforms_of
from tflm_lint.rules.model.placement import placed_models, unplaced
from tflm_lint.rules.rule import Facts, Problem, Unchecked, Verdicts, rule


@rule("warning", needs_firmware=True)
def model_in_ram(facts: Facts) -> Verdicts:
    """The model is copied from flash to RAM at start-up.

    ## What it does

    In firmware, reports a model whose load and run addresses differ. Before a build, reports a C
    array that is not `const`.

    ## Why it matters

    TFLM only reads the model, so it can stay in flash. `xxd -i` leaves out `const`, and the model
    then takes its size in RAM as well, which is often more than the arena does. If the copy is
    there for speed, waive the finding.

    ## What a pass rests on

    The model's section runs from where it is stored or, before a build, its array is `const`. A
    `.tflite` file alone shows neither, and leaves the rule unchecked.

    ## Example

    ```c
    alignas(16) unsigned char g_model[] = {0x1c, 0x00, /* ... */};
    ```

    Use instead:

    ```c
    alignas(16) const unsigned char g_model[] = {0x1c, 0x00, /* ... */};
    ```
    """
    yield from unplaced(facts)
    flash = facts.firmware.flash if facts.firmware and facts.firmware.is_flash_alone else None
    if flash and flash.format != "esp":
        yield Unchecked("a flash image does not show what is copied to RAM: pass its map")
    for source in placed_models(facts):
        cost = f"takes {in_bytes(source.size)} of RAM" if source.size else "takes RAM"
        add_const: Help = MakeModelConst(source, help="declare its array as `const`")
        if source.address is None:
            if source.array and not source.array.is_const:
                yield Problem.of_model(
                    source, f"{source.name} is not const, so it {cost}", add_const
                )
            continue
        for platform in platforms_of(facts.firmware) if facts.firmware else ():
            if platform.const_qualifier:
                add_const = f"declare its array as `const` and `{platform.const_qualifier}`"
        section = facts.firmware.section_at(source.address) if facts.firmware else None
        if section and _is_copied(facts, section):
            yield Problem.of_model(
                source,
                f"{source.name} is copied from flash at start-up, and {cost}",
                add_const
                if section.writable
                else f"move it from {section.name} to a section that stays in flash",
            )


def _is_copied(facts: Facts, section: Section) -> bool:
    firmware = facts.firmware
    if firmware and (windows := platforms_of(firmware).first(lambda p: p.windows())):
        # The bootloader copies these, although they have no load address of their own.
        name = section.name
        if windows.internal_ram.search(name) and not windows.flash.search(name):
            return True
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
