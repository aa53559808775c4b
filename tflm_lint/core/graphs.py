"""Depth-first order without recursion, since a chain of calls or branches can be any length."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def postorder(
    start: Node, successors: Callable[[Node], Iterable[Node]], done: Container[Node] = ()
) -> Iterator[Node]:
    """Each node after its successors, except for those that lead back to it."""
    if start in done:
        return
    seen = {start}
    path = [(start, iter(successors(start)))]
    while path:
        for node in path[-1][1]:
            if node not in seen and node not in done:
                seen.add(node)
                path.append((node, iter(successors(node))))
                break
        else:
            yield path.pop()[0]


def reachable(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """These nodes, and all that they lead to."""
    reached: set[Node] = set()
    for start in starts:
        reached.update(postorder(start, successors, reached))
    return reached


def final_components(
    starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]
) -> list[list[Node]]:
    """The strongly connected components that no edge leaves: dead ends and endless loops."""
    finished: dict[Node, None] = {}
    for start in starts:
        finished |= dict.fromkeys(postorder(start, successors, finished))
    predecessors: dict[Node, list[Node]] = {node: [] for node in finished}
    for node in finished:
        for successor in successors(node):
            predecessors[successor].append(node)
    placed: set[Node] = set()
    final = []
    for start in reversed(finished):
        members = list(postorder(start, predecessors.__getitem__, placed))
        placed.update(members)
        if members and {s for node in members for s in successors(node)} <= set(members):
            final.append(members)
    return final
