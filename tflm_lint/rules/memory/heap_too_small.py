from tflm_lint.analysis.deployment import Arena, Deployment
from tflm_lint.core.sizes import KIB, align_up, in_bytes
from tflm_lint.rules.arena.wording import arena_problem
from tflm_lint.rules.rule import Facts, NotApplicable, Problem, Unchecked, Verdicts, rule

_ALLOCATOR_OVERHEAD = 64


@rule("error")
def heap_too_small(facts: Facts) -> Verdicts:
    """The heap cannot supply the arena.

    ## What it does

    Compares an arena that comes from `malloc` or `new`, plus `[reserve] heap`, with the room that
    the heap really has: its fixed size, or all the RAM that is left where the heap takes the rest.

    ## Why it matters

    `malloc` returns null, and few applications look. The interpreter then builds its tables near
    address zero and hard-faults, or prints `Failed to allocate tail memory`.

    ## What a pass rests on

    The arena is seen to come from the heap, the heap's size is known, and what is asked of it fits
    in the room that is sure to be there.

    ## Example

    With `__HEAP_SIZE = 0x4000;` in the linker script:

    ```cpp
    auto* tensor_arena = static_cast<uint8_t*>(malloc(40 * 1024));
    ```

    Use instead:

    ```cpp
    alignas(16) static uint8_t tensor_arena[40 * 1024];  // the linker proves that it fits
    ```
    """
    heap, reserve = facts.ledger.heap, facts.config.heap_reserve
    if facts.firmware and not (facts.deployments and all(d.arena for d in facts.deployments)):
        yield Unchecked("where the arena lies is unknown: pass the model, and `--arena-size`")
    if not heap.arenas:
        yield NotApplicable("no arena is on the heap")
        return
    if heap.capacity is None:
        yield Unchecked("the size of the heap is unknown: pass `--target`, or the map")
        return
    sizes = (heap.capacity, *heap.other_sizes)
    arena, deployment = heap.arenas[0]
    if arena.size + reserve > max(sizes) and not heap.may_be_larger:
        yield _too_small(facts, deployment, arena, heap.capacity)
    elif heap.arena_bytes + reserve > min(sizes):
        doubt = heap.may_be_larger or "make the arena a static array, which the link then proves"
        yield Unchecked(
            f"{in_bytes(heap.arena_bytes + reserve)} are asked of the heap, and only "
            f"{in_bytes(min(sizes))} are sure to be there; {doubt}"
        )


def _too_small(facts: Facts, deployment: Deployment, arena: Arena, capacity: int) -> Problem:
    name, reserve = deployment.source.name, facts.config.heap_reserve
    wanted = arena.size + reserve + _ALLOCATOR_OVERHEAD
    fix = f"free {in_bytes(wanted - capacity)} of RAM, as the heap already takes all that is left"
    if setting := facts.ledger.heap.setting:
        fix = f"set {setting} to at least {align_up(wanted, KIB):#x}"
    enough = align_up(facts.config.margins.arena.capacity_for(deployment.required or wanted), KIB)
    if enough + reserve + _ALLOCATOR_OVERHEAD <= capacity:
        fix = f"allocate `{enough // KIB} * 1024`, which is enough for {name}, or {fix}"
    besides = f", with {in_bytes(reserve)} reserved besides," if reserve else ""
    message = (
        f"the arena of {in_bytes(arena.size)}{besides} exceeds the heap of {in_bytes(capacity)}"
    )
    return arena_problem(deployment, arena, message, fix)
