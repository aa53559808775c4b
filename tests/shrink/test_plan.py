import pytest

from tests.support.random_layers import random_model
from tests.support.random_networks import Network
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate
from tflm_lint.shrink.buffers import head_of
from tflm_lint.shrink.plan import plan_head
from tflm_lint.shrink.trim import trimmed


def planned(model, runtime, in_place=False):
    plan = plan_head(head_of(model, runtime, ()), in_place, effort=100_000)
    simulation = simulate(plan.applied_to(model), runtime)
    assert not simulation.faults
    return plan, simulation.allocation.head


def test_a_chain_that_the_greedy_planner_wastes_reaches_the_lower_bound():
    network = Network(0, "INT8")
    x = network.map((1, 16, 16, 12))
    for depth in 8, 8, 16, 4:
        x = network.conv(x, depth, (1, 1))
    model = network.read()
    assert simulate(model, Runtime()).allocation.head == 256 * 32
    plan, head = planned(model, Runtime())
    assert plan.bound == head == 256 * 24


@pytest.mark.parametrize("kernels", ["cmsis-nn-dsp", "esp-nn-s3"])
def test_the_plan_leaves_room_for_scratch(kernels):
    network = Network(0, "INT8")
    x = network.map((1, 16, 16, 12))
    for depth in 8, 24, 16, 4:
        x = network.conv(x, depth)
    plan, head = planned(network.read(), Runtime(kernels))
    assert head <= plan.size


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_tangled_graphs_get_a_valid_plan_near_the_bound(seed, in_place):
    plan, head = planned(trimmed(random_model("graph", seed).read()), Runtime(), in_place)
    assert plan.bound <= head <= plan.bound * 1.15
