"""Depth-first order without recursion, since a chain of calls or branches can be any length."""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from math import inf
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


def breadth_first(start: Node, successors: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    """Each node before any that is farther away, so that the caller can stop early."""
    seen, waiting = {start}, deque([start])
    while waiting:
        yield (node := waiting.popleft())
        new = [other for other in dict.fromkeys(successors(node)) if other not in seen]
        seen.update(new)
        waiting += new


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
    return [
        members
        for members in components(starts, successors)
        if {other for node in members for other in successors(node)} <= set(members)
    ]


def components(
    starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]], done: Container[Node] = ()
) -> Iterator[list[Node]]:
    """Tarjan's strongly connected components, each after those that it leads to."""
    lowest: dict[Node, float] = {}  # the earliest unfinished node that each is known to reach
    unfinished: list[Node] = []
    for start in starts:
        if start in lowest or start in done:
            continue
        lowest[start] = 0
        unfinished.append(start)
        path = [(start, iter(successors(start)), 0)]
        while path:
            node, remaining, position = path[-1]
            for other in remaining:
                if other in lowest:
                    lowest[node] = min(lowest[node], lowest[other])
                elif other not in done:
                    lowest[other] = len(unfinished)
                    path.append((other, iter(successors(other)), len(unfinished)))
                    unfinished.append(other)
                    break
            else:
                path.pop()
                if lowest[node] == position:
                    members, unfinished[position:] = unfinished[position:], []
                    lowest.update(dict.fromkeys(members, inf))
                    yield members
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
