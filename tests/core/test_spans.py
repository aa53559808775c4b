from hypothesis import given
from hypothesis import strategies as st

from tflm_lint.core.spans import Span, joined

spans = st.builds(Span.sized, st.integers(0, 60), st.integers(0, 20))


def addresses(*some):
    return [address for span in some for address in range(span.start, span.end)]


@given(spans, st.lists(spans, max_size=5))
def test_without_leaves_exactly_the_other_addresses(span, others):
    assert addresses(*span.without(others)) == sorted({*addresses(span)} - {*addresses(*others)})


@given(st.lists(spans, max_size=6))
def test_joined_runs_cover_each_address_once_and_never_touch(some):
    runs = joined(some)
    assert addresses(*runs) == sorted({*addresses(*some)})
    assert not {run.end for run in runs} & {run.start for run in runs}
