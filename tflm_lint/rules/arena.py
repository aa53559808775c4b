"""Whether there is an arena, how much it has to spare, and where it starts."""

from collections.abc import Iterator

from tflm_lint.analysis.deployment import Arena, Deployment
from tflm_lint.analysis.facts import Facts
from tflm_lint.core.sizes import KIB, in_bytes
from tflm_lint.image.names import short_name
from tflm_lint.linked.arenas import arena_pointer
from tflm_lint.rules.arena_evidence import doubt, doubts_about_spare, tightest
from tflm_lint.rules.arena_wording import about, resize, site_of, title
from tflm_lint.rules.rule import NotApplicable, Problem, Site, Unchecked, Verdict, rule

_WORTH_FREEING = 4 * KIB
_LISTED = 5


@rule("error")
def arena_not_found(facts: Facts) -> Iterator[Verdict]:
    """The firmware shows no arena, and none is declared.

    ## What it does

    Fires when there are firmware and a model, and neither replay, the interpreter's call site,
    the symbols nor the configuration gives an arena size. It lists the largest writable
    variables as candidates.

    ## Why it matters

    The arena check is the point of the gate, which must not pass by skipping it.

    ## Example

    Name the variable, or give the size of an arena that is allocated at run time:

    ```sh
    tflm-lint check app.elf --arena work_buffer
    tflm-lint check app.elf --arena-size 30K
    ```
    """
    if facts.firmware is None or not facts.deployments:
        yield NotApplicable("it needs both firmware and a model")
        return
    candidates = facts.arena_candidates[:_LISTED]
    listed = ", ".join(f"{short_name(s.name)} ({in_bytes(s.size)})" for s in candidates)
    symbol = short_name(candidates[0].name) if candidates else "SYMBOL"
    help = f"pass `--arena {symbol}`, or `--arena-size SIZE` for one allocated at run time"
    if pointer := arena_pointer(facts.firmware):
        help = f"pass `--arena-size SIZE`, as {short_name(pointer.name)} is only a pointer to it"
    for deployment in facts.deployments:
        if deployment.arena is None:
            name, need = deployment.source.name, deployment.need
            needs = f", which needs {in_bytes(need.minimum)}" if need else ""
            yield Problem(
                f"no tensor arena was found for {name}{needs}"
                + (f"; the candidates are {listed}" if listed else ""),
                help=help,
                subject=name,
                model=name,
                site=Site(location=deployment.location)
                if deployment.location
                else Site.of_model(deployment.source),
            )


@rule("warning")
def arena_margin_low(facts: Facts) -> Iterator[Verdict]:
    """The model fits its arena, with less than the margin to spare.

    ## What it does

    Compares the spare bytes with `arena` in `[margins]`, which is 10% of the arena unless set.

    ## Why it matters

    A new version of TFLM or of a kernel library can raise the need of an unchanged model.

    ## Example

    For a model that needs 22,832 B:

    ```cpp
    alignas(16) uint8_t tensor_arena[23 * 1024];
    ```

    Use instead:

    ```cpp
    alignas(16) uint8_t tensor_arena[25 * 1024];
    ```
    """
    yield from doubts_about_spare(facts)
    margin = facts.config.margins.arena
    for deployment, arena, _, spare in tightest(facts):
        if deployment.fits is False:
            yield NotApplicable(f"{deployment.source.name} does not fit its arena")
        elif deployment.fits and max(spare, 0) < margin.required(arena.size):
            yield about(
                deployment,
                arena,
                f"{title(arena)} has {in_bytes(max(spare, 0))} to spare for "
                f"{deployment.source.name}; the margin asks for "
                f"{in_bytes(margin.required(arena.size))}",
                resize(facts, arena),
            )


@rule("note")
def arena_oversized(facts: Facts) -> Iterator[Verdict]:
    """The arena is much larger than the model needs.

    ## What it does

    Fires when the need is under two thirds of the arena, and at least 4 KiB could be freed
    beyond the margin. It stays quiet where the need is estimated, and where another model of
    unknown need may use the same arena.

    ## Why it matters

    An arena sized by guessing takes RAM that the rest of the application could use.

    ## Example

    For a model that needs 82,320 B:

    ```cpp
    alignas(16) uint8_t tensor_arena[136 * 1024];
    ```

    Use instead:

    ```cpp
    alignas(16) uint8_t tensor_arena[90 * 1024];
    ```
    """
    yield from doubts_about_spare(facts)
    doubtful = [d for d in facts.deployments if d.arena_is_guessed or doubt(d)]
    in_doubt = [arena for d in doubtful for arena in (d.arena, *d.other_arenas)]
    for deployment, arena, _, spare in tightest(facts):
        required = arena.usable - spare
        freed = arena.usable - facts.config.margins.arena.capacity_for(required)
        if 3 * required < 2 * arena.size and freed >= _WORTH_FREEING and arena not in in_doubt:
            yield about(
                deployment,
                arena,
                f"{title(arena)} has {in_bytes(arena.size)}, and {deployment.source.name} needs "
                f"{in_bytes(required)}: {in_bytes(freed)} could be freed beyond the margin",
                resize(facts, arena),
            )


@rule("warning")
def arena_misaligned(facts: Facts) -> Iterator[Verdict]:
    """The arena does not start on a 16-byte boundary.

    ## What it does

    Checks the address of each static arena, and gives the bytes that TFLM skips. The size check
    subtracts them.

    ## Why it matters

    Without `alignas`, an unrelated change can move the array and take up to 15 bytes from it.
    Older runtimes print:

    ```text
    8 bytes lost due to alignment. To avoid this loss, please make sure the tensor_arena is 16 bytes aligned.
    ```

    ## Example

    ```cpp
    uint8_t tensor_arena[25 * 1024];
    ```

    Use instead:

    ```cpp
    alignas(16) uint8_t tensor_arena[25 * 1024];
    ```
    """  # noqa: E501
    if facts.firmware is None:
        yield NotApplicable("only firmware gives an arena an address")
        return
    placed: dict[int, tuple[Deployment, Arena]] = {}
    for deployment in facts.deployments:
        for arena in filter(None, (deployment.arena, *deployment.other_arenas)):
            if arena.address is not None:
                placed.setdefault(arena.address, (deployment, arena))
    yield from _unplaced(facts)
    for address, (deployment, arena) in placed.items():
        if arena.lost_to_alignment:
            yield Problem(
                f"{title(arena)} starts at {address:#010x}, which is not a multiple of 16: "
                f"{in_bytes(arena.lost_to_alignment)} of it cannot be used",
                help="put `alignas(16)` before the array's declaration",
                subject=arena.name,
                model=deployment.source.name,
                site=site_of(deployment, arena),
            )


def _unplaced(facts: Facts) -> Iterator[Verdict]:
    arenas = [deployment.arena for deployment in facts.deployments]
    if not arenas or any(not a or (a.storage == "declared" and a.address is None) for a in arenas):
        yield Unchecked("the arena's address is not known: name a static one with `--arena`")
    elif not any(arena and arena.address is not None for arena in arenas):
        yield NotApplicable("an arena on the heap or a stack gets its address at run time")
