import pytest
from hypothesis import given
from hypothesis import strategies as st

from tflm_lint.core.sizes import Margin, parse_size


@pytest.mark.parametrize(
    "spelling", [30720, "30720", "0x7800", "0X7800", "30K", "30 KiB", "30kb", " 30 k ", "30_720 B"]
)
def test_spellings_of_one_size(spelling):
    assert parse_size(spelling) == 30720


def test_fractions_of_a_unit():
    assert parse_size("1.5M") == 1572864


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("30,720", "comma is ambiguous"),
        ("1,5M", "comma is ambiguous"),
        ("30.720", "whole number"),
        ("-1", "not a size"),
        ("", "not a size"),
        ("9" * 5000, "not a size"),
    ],
)
def test_doubtful_sizes_are_refused(spelling, cause):
    with pytest.raises(ValueError, match=cause):
        parse_size(spelling)


def test_a_margin_must_leave_room():
    with pytest.raises(ValueError, match="under 100%"):
        Margin.parse("100%")


@given(st.integers(1, 2**24), st.sampled_from(["0%", "2.5 %", "10%", "99%", "4K", "1"]))
def test_the_suggested_capacity_is_the_smallest_that_keeps_the_margin(need, spelling):
    margin = Margin.parse(spelling)
    capacity = margin.capacity_for(need)
    assert capacity - need >= margin.required(capacity)
    assert capacity - 1 - need < margin.required(capacity - 1)
