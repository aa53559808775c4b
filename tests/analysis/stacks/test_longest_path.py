from hypothesis import given
from hypothesis import strategies as st

from tflm_lint.analysis.stacks.longest_path import MOST_INFERRED, Edge, LongestPaths, Vertex

FRAME = 8


def paths_in(calls, limits=None, loose=(), lookups=None):
    def vertex(function):
        if lookups is not None:
            lookups.append(function)
        edges = [Edge(FRAME, callee, (function, callee) in loose) for callee in calls[function]]
        return Vertex(function, FRAME, edges, (limits or {}).get(function))

    return LongestPaths(vertex)


def test_a_limit_counts_the_times_that_a_function_is_on_the_stack():
    calls = {0: [1], 1: [2], 2: [1, 3], 3: []}
    paths = paths_in(calls, {2: 3})
    # 0, then 1 and 2 three times, and at the end either 1 or 3
    assert paths.measure(0).size == (1 + 2 * 3 + 1) * FRAME
    assert not paths.unbounded


def test_a_cycle_with_no_limit_is_reported_and_counted_once():
    paths = paths_in({0: [1], 1: [2], 2: [1]})
    assert paths.measure(0).size == 3 * FRAME
    assert paths.unbounded == {(2, 1)}


def test_a_guess_that_closes_a_cycle_is_followed_a_few_times():
    paths = paths_in({0: [0]}, loose={(0, 0)})
    assert paths.measure(0).size == (MOST_INFERRED + 1) * FRAME
    assert (paths.unbounded, paths.in_loose_cycle) == (set(), {0})


@given(st.lists(st.lists(st.integers(0, 4), max_size=3), min_size=5, max_size=5))
def test_no_path_within_the_limits_is_deeper_than_the_bound(calls):
    def deepest(path):
        allowed = (callee for callee in calls[path[-1]] if path.count(callee) < 2)
        return max((deepest([*path, callee]) for callee in set(allowed)), default=len(path))

    paths = paths_in(calls, dict.fromkeys(range(5), 2))
    assert paths.measure(0).size >= deepest([0]) * FRAME


def test_the_work_grows_with_the_size_of_a_recursive_graph():
    def work(count):
        lookups = []
        calls = {n: [(n + 1) % count, n // 2, 0] for n in range(count)}
        paths_in(calls, lookups=lookups).measure(0)
        return len(lookups)

    assert work(10_000) <= 11 * work(1000)
