import random
import re
from itertools import combinations

import pytest

from tests.support.random_layers import random_model
from tflm_lint.runtime import occupancy
from tflm_lint.runtime.lifetimes import NEVER
from tflm_lint.runtime.planners import Request, plan_greedily, plan_linearly
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate


def request(size, first, last, offline_offset=None):
    return Request("buffer", "activation", size, first, last, offline_offset)


def test_of_two_equal_buffers_the_later_goes_first():
    assert plan_greedily([request(16, 0, 1), request(16, 1, 2)]) == [16, 0]


def test_a_buffer_takes_the_lowest_gap_that_fits_between_offline_ones():
    fixed = [request(16, 0, 1, 0), request(16, 0, 1, 32), request(16, 0, 1, 80)]
    assert plan_greedily([*fixed, request(32, 1, 1), request(1, 1, 1)]) == [0, 32, 80, 48, 16]


def test_unused_tensors_clash_only_with_each_other():
    unused = request(64, NEVER, NEVER)
    assert plan_greedily([unused, unused, request(16, 0, 1)]) == [64, 0, 0]


def test_the_linear_planner_reuses_nothing():
    assert plan_linearly([request(1, 0, 0), request(20, 1, 1), request(4, 2, 2)]) == [0, 16, 48]


@pytest.mark.parametrize("seed", range(20))
def test_buffers_that_are_live_together_never_overlap(seed):
    dice = random.Random(seed)
    spans = (sorted(dice.choices(range(NEVER, 40), k=2)) for _ in range(60))
    requests = [request(dice.randint(1, 300), *span) for span in spans]
    placed = zip(requests, plan_greedily(requests), strict=True)
    for (one, one_at), (other, other_at) in combinations(placed, 2):
        if one.first <= other.last and other.first <= one.last:
            assert one_at + one.size <= other_at or other_at + other.size <= one_at


@pytest.mark.parametrize("seed", range(5))
def test_scanning_a_fragmented_head_finds_the_gaps_that_stepping_finds(seed, monkeypatch):
    def offsets(few_buffers):
        monkeypatch.setattr(occupancy, "_FEW_BUFFERS", few_buffers)
        dice, head, found = random.Random(seed), occupancy.Occupancy(99, busiest=50), []
        for _ in range(300):
            first, last = sorted(dice.choices(range(NEVER, 100), k=2))
            size = dice.randint(1, 50)
            found.append(head.first_gap(first, last, size, start=dice.choice((0, 0, 500))))
            head.take(first, last, found[-1], size)
        return found

    monkeypatch.setattr(occupancy, "_MAX_ROUNDS", 0)
    monkeypatch.setattr(occupancy, "_CHUNK", 7)
    assert offsets(few_buffers=0) == offsets(few_buffers=300)


@pytest.mark.parametrize("family", ["graph", "control_flow", "offline"])
def test_the_head_is_that_of_the_tflite_micro_wheel(family, capfd):
    wheel = pytest.importorskip(
        "tflite_micro.python.tflite_micro.runtime",
        reason="needs the tflite-micro wheel, from the extra `oracle`",
        exc_type=ImportError,
    )
    for seed in range(15):
        builder = random_model(family, seed)
        wheel.Interpreter.from_bytes(builder.build(), arena_size=1 << 21).print_allocations()
        head = re.search(r"allocation head (\d+) bytes", "".join(capfd.readouterr()))
        assert simulate(builder.read(), Runtime()).allocation.head == int(head[1]), seed
