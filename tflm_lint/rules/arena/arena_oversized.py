from tflm_lint.core.sizes import KIB, in_bytes
from tflm_lint.rules.arena.evidence import doubt, doubts_about_spare, tightest
from tflm_lint.rules.arena.wording import about, resize, title
from tflm_lint.rules.rule import Facts, Verdicts, rule

_WORTH_FREEING = 4 * KIB


@rule("note")
def arena_oversized(facts: Facts) -> Verdicts:
    """The arena is much larger than the model needs.

    ## What it does

    Fires when the need is under two thirds of the arena, and at least 4 KiB could be freed
    beyond the margin. It stays quiet where the need is estimated, and where another model of
    unknown need may use the same arena.

    ## Why it matters

    An arena sized by guessing takes RAM that the rest of the application could use.

    ## What a pass rests on

    The same evidence as `arena-margin-low`.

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
