"""The arenas and the reserve that the link has not placed, and the heap that they come from."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tflm_lint.analysis.deployment import Arena, Deployment
from tflm_lint.analysis.memory.bounds import Bounds
from tflm_lint.analysis.memory.ledger import Account, MemoryLedger
from tflm_lint.analysis.memory.results import HeapUse, Use
from tflm_lint.image.firmware import Firmware
from tflm_lint.linked.arenas import arena_candidates, static_arenas
from tflm_lint.platforms.detect import platforms_of
from tflm_lint.platforms.interface import HeapBounds


def charge_arena(account: Account, deployment: Deployment, size: int) -> None:
    """An arena that the link has not placed. It takes from the heap's reservation first."""
    needed = min(deployment.required or 0, size)
    rest = Use.ARENA_SPARE if needed else Use.ARENA
    for use, part in ((Use.ARENA_NEEDED, needed), (rest, size - needed)):
        account.charge(use, account.move(Use.HEAP, use, part))


def charge_resized_arenas(
    ledger: MemoryLedger, firmware: Firmware, deployments: Sequence[Deployment]
) -> None:
    """An arena that is declared larger than its variable takes the difference too."""
    for arena in {d.arena for d in deployments if d.arena and d.arena.storage == "declared"}:
        variable = arena.symbol or max(static_arenas(firmware), key=lambda s: s.size, default=None)
        if variable and (home := ledger.at(variable.address)):
            home.charge(Use.ARENA, arena.size - variable.size)


def charge_heap(
    ledger: MemoryLedger,
    firmware: Firmware,
    deployments: Sequence[Deployment],
    bounds: Bounds,
    reserve: int,
) -> HeapUse:
    """Arenas that do not fit the heap are a finding of their own, and are not charged."""
    on_heap = {d.arena: d for d in deployments if d.arena and _is_on_heap(d.arena, firmware)}
    use = HeapUse(tuple(sorted(on_heap.items(), key=lambda entry: -entry[0].size)))
    heap, pools = _heap_in_use(deployments, bounds)
    home = ledger.at(heap.start if heap else None) or ledger.fullest("ram")
    if home is None:
        return use
    windows = platforms_of(firmware).first(lambda p: p.windows())
    external = ledger.most_free("ram", True) if windows and windows.has_external_ram else None
    if heap:
        use = replace(use, setting=heap.setting, other_sizes=tuple(p.reserved for p in pools))
        use = _with_capacity(use, firmware, heap, home, external)
    if use.capacity is None or use.arena_bytes + reserve <= use.capacity:
        use = replace(use, is_charged=True)
        for arena, deployment in use.arenas:
            has_room = home.free is None or arena.size + reserve <= home.free + home.sizes[Use.HEAP]
            charge_arena(home if has_room else external or home, deployment, arena.size)
    home.charge(Use.RESERVE, home.move(Use.HEAP, Use.RESERVE, reserve))
    return use


def _heap_in_use(
    deployments: Sequence[Deployment], bounds: Bounds
) -> tuple[HeapBounds | None, Sequence[HeapBounds]]:
    """The heap that the arenas come from, and the pools that they may come from instead."""
    allocators = {d.construction.heap_function for d in deployments if d.construction} - {None}
    heap = bounds.heap
    if len(allocators) != 1:
        return heap, bounds.pools
    allocator = allocators.pop() or ""
    for pool in bounds.pools:
        if pool.allocator and allocator.startswith(pool.allocator):
            return pool, ()
    # `malloc` may have been redirected to an RTOS, so a larger pool still leaves a doubt.
    room = heap.end - heap.start if heap and heap.end else math.inf
    return heap, [pool for pool in bounds.pools if pool.reserved > room]


def _with_capacity(
    use: HeapUse, firmware: Firmware, heap: HeapBounds, home: Account, external: Account | None
) -> HeapUse:
    limits = [] if heap.end is None else [heap.end - heap.start]
    if heap.fills_rest and home.free is not None:
        limits.append(max(0, heap.reserved + home.free))
    use = replace(use, capacity=min(limits, default=None))
    if doubt := platforms_of(firmware).first(lambda p: p.why_heap_may_be_larger()):
        return replace(use, may_be_larger=doubt)
    if not (windows := platforms_of(firmware).first(lambda p: p.windows())):
        return use
    if external and external.free is not None:
        return replace(use, capacity=max(use.capacity or 0, external.free))
    if windows.has_external_ram:
        return replace(use, may_be_larger="it may include external RAM: declare that in a profile")
    if home.region.basis != "target":
        return replace(use, may_be_larger="it goes on past the link's regions: pass `--target`")
    # Past the link's region, the boot ROM's data cuts the heap into blocks.
    linked = home.region.link_span
    return replace(use, other_sizes=(linked.end - heap.start if linked else 0,))


def _is_on_heap(arena: Arena, firmware: Firmware) -> bool:
    """An arena known only by its size is on the heap when no variable could be it."""
    if arena.storage != "declared" or arena.address is not None:
        return arena.storage == "heap"
    if not any(symbol.kind == "object" for symbol in firmware.symbols) or static_arenas(firmware):
        return False
    return all(symbol.size < arena.size for symbol in arena_candidates(firmware))
