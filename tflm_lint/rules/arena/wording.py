"""How findings name an arena, point at it, and spell its new size."""

from dataclasses import replace

from tflm_lint.analysis.deployment import Arena, Deployment
from tflm_lint.core.sizes import KIB, align_up, in_bytes
from tflm_lint.image.names import short_name
from tflm_lint.rules.rule import Facts, Problem, Site
from tflm_lint.vocabulary import ARENA_ALIGNMENT


def title(arena: Arena) -> str:
    if arena.name:
        return f"the arena in {arena.name}" if _is_member(arena) else arena.name
    return {"heap": "the heap arena", "stack": "the arena on the stack"}.get(
        arena.storage, "the arena"
    )


def site_of(deployment: Deployment, arena: Arena) -> Site:
    symbol = arena.symbol.name if arena.symbol else arena.owner
    location = arena.location or deployment.location
    return Site(symbol, location) if symbol or location else Site.of_model(deployment.source)


def arena_problem(deployment: Deployment, arena: Arena, message: str, fix: str) -> Problem:
    """A problem at the arena's declaration."""
    name = deployment.source.name
    return Problem(message, fix, arena.name or name, name, site_of(deployment, arena))


def about(deployment: Deployment, arena: Arena, message: str, fix: str) -> Problem:
    """A problem with the size of `arena`."""
    name, need = deployment.source.name, deployment.need
    label, notes = None, []
    if need and not deployment.is_split:
        basis = f"{need.basis}, {deployment.kernels}" if deployment.kernels else need.basis
        label = f"{in_bytes(arena.size)}; {name} needs {in_bytes(need.minimum)} ({basis})"
    if arena.lost_to_alignment:
        notes.append(f"{in_bytes(arena.lost_to_alignment)} of it are lost to alignment")
    if deployment.arena_is_guessed:
        notes.append("nothing shows which arena this model uses, so this is the roomiest")
    return replace(arena_problem(deployment, arena, message, fix), label=label, notes=tuple(notes))


def resize(facts: Facts, arena: Arena) -> str:
    """The fix that gives every model in `arena` its need and the margin."""
    required = max(other.required or 0 for other in facts.deployments if other.arena == arena)
    # Only a plain array is redeclared with `alignas`; any other arena may start up to 15 B late.
    is_array = arena.storage == "static" and arena.name is not None and not _is_member(arena)
    slack = 0 if is_array or arena.storage == "declared" else ARENA_ALIGNMENT
    margin = facts.config.margins.arena
    kib = align_up(margin.capacity_for(required + slack), KIB) // KIB
    keeps = f"to keep a {margin} margin"
    if is_array:
        return f"declare it as `alignas(16) uint8_t {arena.name}[{kib} * 1024];` {keeps}"
    if arena.storage == "declared":
        setting = f'arena-size = "{kib}K"' if arena.location else f"--arena-size {kib}K"
        return f"make the arena `{kib} * 1024` bytes (`{setting}`) {keeps}"
    where = f" in {short_name(arena.owner)}()" if arena.owner else ""
    return f"make the arena, and the size given to the interpreter{where}, `{kib} * 1024` {keeps}"


def _is_member(arena: Arena) -> bool:
    """Whether the arena is only a part of the variable that holds it."""
    return arena.storage == "static" and arena.symbol is not None and arena.symbol.size > arena.size
