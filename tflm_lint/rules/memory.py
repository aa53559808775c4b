"""Whether the firmware fits the RAM and the flash, and with how much to spare."""

from collections.abc import Iterator

from tflm_lint.analysis.deployment import Deployment
from tflm_lint.analysis.facts import Facts
from tflm_lint.analysis.memory.results import KINDS, Overflow, Use
from tflm_lint.core.sizes import KIB, align_up, in_bytes
from tflm_lint.image.names import qualified_name
from tflm_lint.report import MarginRow, MemoryKind, RegionSummary, Share
from tflm_lint.rules.arena_wording import site_of
from tflm_lint.rules.rule import NotApplicable, Problem, Site, Unchecked, Verdict, rule
from tflm_lint.rules.target import is_for_another_machine
from tflm_lint.targets.profile import Target

_LISTED = 4
_NAME_A_TARGET = "name the board or part with `--target`"


@rule("error")
def region_overflow(facts: Facts) -> Iterator[Verdict]:
    """The firmware or its arena needs memory that is not there.

    ## What it does

    Checks every section, and the top of the stack, against the memory of the target. Checks that
    some RAM of the target can hold the arena that each model needs. Given the map of a failed link,
    it says which region overflowed, by how much, and what is largest there.

    ## Why it matters

    A linker script written for a larger part links without a word. The board then hard-faults on
    its first push or in its start-up code, before it can print anything. Where the script is right,
    the link stops with ``region `RAM' overflowed by 12345 bytes``.

    ## Example

    For an STM32F411RE, which has 128 KiB of RAM:

    ```text
    RAM (xrw) : ORIGIN = 0x20000000, LENGTH = 256K
    ```

    Use instead:

    ```text
    RAM (xrw) : ORIGIN = 0x20000000, LENGTH = 128K
    ```
    """
    target = facts.target
    if is_for_another_machine(facts):
        yield Unchecked("the firmware is for another processor than the target's")
        return
    yield from (_overflow(facts, overflow) for overflow in facts.ledger.overflows)
    if target is None or not target.memories:
        yield Unchecked(f"the memory that really exists is unknown: {_NAME_A_TARGET}")
        return
    for deployment in facts.deployments:
        if deployment.required is None and facts.firmware is None:
            yield Unchecked(f"the arena that {deployment.source.name} needs is unknown")
        elif _fits_no_ram(facts, deployment):
            yield _arena_fits_no_ram(deployment, target)
    for region in facts.ledger.regions:
        if region.external and region.size is None:
            yield Unchecked(
                f"the firmware uses external RAM at {region.origin:#010x}: "
                "declare it in a profile, with `external = true`"
            )


def _overflow(facts: Facts, overflow: Overflow) -> Problem:
    message, fix = _explain(facts, overflow)
    largest, notes = overflow.largest, [f"this concerns {', '.join(overflow.contents[:_LISTED])}"]
    if largest:
        name = qualified_name(largest.name)
        notes.append(f"the largest symbol there is {name}, {in_bytes(largest.size)}")
    return Problem(
        message,
        fix,
        subject=overflow.memory or overflow.contents[0],
        site=Site(largest.name if largest else None, facts.config.locations.get("target")),
        notes=tuple(notes),
    )


def _explain(facts: Facts, overflow: Overflow) -> tuple[str, str]:
    """The message and the fix."""
    kind, span, limit = KINDS[overflow.kind], overflow.span, overflow.limit
    part = facts.target.name if facts.target else "the part"
    if limit is None:
        return (
            f"{overflow.contents[0]} is linked at {span}, where {part} has no {kind}",
            f"link with the script for {part}, or add this memory to a profile that extends it",
        )
    if overflow.in_link:
        return (
            f"the link failed: {overflow.memory} holds {in_bytes(limit.size)}, "
            f"and overflowed by {in_bytes(span.size)}",
            f"free {in_bytes(span.size)} of {kind}, or if {part} has that much, "
            f"set `LENGTH = {_kib(span.end - limit.start)}` for {overflow.memory}",
        )
    message = (
        f"{part} has {in_bytes(limit.size)} of {kind} at {limit.start:#010x}, "
        f"and the firmware reaches {in_bytes(span.end - limit.end)} past it"
    )
    fix = f"set `ORIGIN = {limit.start:#010x}, LENGTH = {_kib(limit.size)}` in the linker script"
    frees = (r.free or 0 for r in facts.ledger.regions if r.kind == overflow.kind)
    if excess := -sum(free for free in frees if free < 0):
        fix = f"free {in_bytes(excess)} of {kind} and {fix}"
    return message, f"{fix}, or name the part that this firmware is for with `--target`"


def _kib(size: int) -> str:
    return f"{align_up(size, KIB) // KIB}K"


def _fits_no_ram(facts: Facts, deployment: Deployment) -> bool:
    """An arena that the firmware has placed, and that holds the model, is judged where it lies."""
    arena, target, heap = deployment.arena, facts.target, facts.ledger.heap
    if target is None or not target.largest_block("ram"):
        return False
    if arena and deployment.fits and (arena.address is not None or arena in dict(heap.arenas)):
        return False
    return (deployment.required or 0) > target.largest_block("ram")


def _arena_fits_no_ram(deployment: Deployment, target: Target) -> Problem:
    name, need, room = deployment.source.name, deployment.need, target.largest_block("ram")
    is_doubtful = (
        need is not None and need.basis == "estimated" and (need.tensors_alone or 0) <= room
    )
    return Problem(
        f"{name} needs an arena of {in_bytes(deployment.required or 0)}, "
        f"and the largest RAM of {target.name} is {in_bytes(room)}",
        f"shrink the model (`tflm-lint arena` shows what is live at its peak), or choose a part "
        f"with more than {_kib(deployment.required or 0)} of RAM in one piece",
        subject=name,
        model=name,
        site=Site.of_model(deployment.source),
        level="warning" if is_doubtful else None,
    )


@rule("warning")
def ram_headroom_low(facts: Facts) -> Iterator[Verdict]:
    """Little or no RAM is left.

    ## What it does

    Adds up static data, arenas, stacks, the heap and `[reserve] heap`, and compares what is left
    with `[margins] ram`: over all internal RAM, and in each region that holds an arena. A heap that
    merely takes the rest of RAM counts as free. It is an error when nothing is left.

    ## Why it matters

    The linker counts neither what `malloc` hands out nor how deep the stack goes. When those meet,
    data is overwritten with no message. A build with no margin also fails on the next small change.

    ## Example

    On a part with 128 KiB of RAM:

    ```cpp
    alignas(16) uint8_t tensor_arena[60 * 1024];
    uint8_t frame_buffer[60 * 1024];
    ```

    Use instead:

    ```cpp
    alignas(16) uint8_t tensor_arena[60 * 1024];
    uint8_t* frame_buffer = interpreter.input(0)->data.uint8;  // capture into the arena
    ```
    """
    heap = facts.ledger.heap
    if any(_fits_no_ram(facts, deployment) for deployment in facts.deployments):
        yield Unchecked("the arena that the model needs fits no RAM of the target")
        return
    if heap.arenas and not heap.is_charged:
        yield Unchecked("the heap has no room for the arena, which is left out of the count")
    if facts.firmware and not all(deployment.arena for deployment in facts.deployments):
        yield Unchecked("an arena of unknown size may be on the heap: pass `--arena-size`")
    yield from _headroom(facts, "ram")


@rule("warning")
def flash_headroom_low(facts: Facts) -> Iterator[Verdict]:
    """Little or no flash is left.

    ## What it does

    Adds up code, constants, models, the initial values of data and `[reserve] flash`, and compares
    what is left with `[margins] flash`. Flash below the image, such as a bootloader's, is not free.
    It is an error when nothing is left, as when a model alone is larger than the target's flash.

    ## Why it matters

    A retrained model or one more operator then stops the link with
    ``region `FLASH' overflowed by 12345 bytes``, or no longer fits its update slot.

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
        yield from _headroom(facts, "flash")


def _headroom(facts: Facts, kind: MemoryKind) -> Iterator[Verdict]:
    ledger, word = facts.ledger, KINDS[kind]
    if is_for_another_machine(facts) or any(o.kind == kind for o in ledger.overflows):
        yield Unchecked(f"the firmware does not fit the {word} that there is")
        return
    regions = [region for region in ledger.regions if region.kind == kind]
    rows = [row for row in ledger.margins if row.kind == kind]
    unknown = [r.name for r in regions if r.size is None and (r.used > KIB or not rows)]
    if facts.firmware is None:
        yield Unchecked(f"without the firmware, the rest of what takes {word} is unknown")
    elif unknown or not rows:
        supply = "declare it in a profile" if facts.target else f"{_NAME_A_TARGET}, or pass the map"
        yield Unchecked(f"the size of {', '.join(unknown) or word} is unknown: {supply}")
    short = [row for row in rows if not row.met]
    names = {region.name for region in regions}
    # A region that is short explains a total that is.
    for row in [row for row in short if row.name in names] or short:
        yield _low(
            facts, kind, row, [r for r in regions if r.name == row.name or row.name not in names]
        )


def _low(facts: Facts, kind: MemoryKind, row: MarginRow, regions: list[RegionSummary]) -> Problem:
    left = f"has {in_bytes(row.spare)} of its {in_bytes(row.capacity)} left"
    if row.spare < 0:
        left = f"would need {in_bytes(-row.spare)} more than its {in_bytes(row.capacity)}"
    margin = getattr(facts.config.margins, kind)
    otherwise = f"lower `{kind}` in [margins]" if row.spare > 0 else "use a larger part"
    # A region that is sized to its arena or its model is full by design, while others have room.
    has_room = any(other.kind == kind and other.spare > 0 for other in facts.ledger.margins)
    is_exhausted = row.spare < 0 or not has_room
    is_doubtful = kind == "ram" and facts.ledger.heap.may_be_larger
    return Problem(
        f"{row.name} {left}; the margin of {margin} asks for {in_bytes(row.required)} free",
        f"free {in_bytes(max(row.required, 1) - row.spare)} of {KINDS[kind]}, or {otherwise}",
        subject=row.name,
        site=_cause_site(facts, kind),
        level="error" if is_exhausted and not is_doubtful else None,
        notes=tuple(_largest(regions)),
    )


def _largest(regions: list[RegionSummary]) -> Iterator[str]:
    lines = [line for region in regions for line in region.ledger if line.name != Use.FREE]
    uses = [Share(line.name, line.size) for line in lines]
    symbols = [symbol for line in lines for symbol in line.largest]
    for title, shares in (("uses", uses), ("symbols", symbols)):
        if largest := sorted(shares, key=lambda share: -share.size)[:_LISTED]:
            listing = "; ".join(f"{share.name}: {in_bytes(share.size)}" for share in largest)
            yield f"the largest {title} are {listing}"


def _cause_site(facts: Facts, kind: MemoryKind) -> Site:
    """The arena or the model, which are what a change to the model makes grow."""
    deployment = max(facts.deployments, key=lambda d: d.required or 0, default=None)
    if deployment and deployment.arena and kind == "ram":
        return site_of(deployment, deployment.arena)
    return Site.of_model(deployment.source) if deployment else Site()
