"""Bands that the search would not choose are right too: any edges, either way, every style."""

import random

import pytest

from tests.support.random_networks import Network, random_network
from tflm_lint.model.editing import with_main
from tflm_lint.model.writer import write_model
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate
from tflm_lint.shrink.bands import Banding, BandWriter, EmptyBandError
from tflm_lint.shrink.buffers import head_of
from tflm_lint.shrink.layers import layer_of
from tflm_lint.shrink.plan import plan_head


def any_banding(main, dice):
    """The longest run of layers, from a random start, that has one result."""
    last_reader = {index: each.index for each in main.operators for index in each.inputs}
    last_reader |= dict.fromkeys(main.outputs, len(main.operators))
    layers, longest = [], ()
    for operator in main.operators[dice.choice((0, 0, 1, 2)) :]:
        layer = layer_of(operator, main.tensors)
        whole = set(operator.inputs) - set(layer.sources if layer else ())
        if not layer or whole & {each.output for each in layers}:
            break
        layers.append(layer.with_own_pad() if dice.random() < 0.5 else layer)
        if all(last_reader[each.output] <= operator.index for each in layers[:-1]):
            longest = tuple(layers)
    if not longest:
        return None
    rows = longest[-1].rows_out
    edges = [0, *sorted(dice.sample(range(1, rows), min(dice.randint(1, 12), rows - 1))), rows]
    released = {index for each in longest for index in each.sources if dice.random() < 0.7}
    edges = tuple(edges[:: dice.choice((1, -1))])
    return Banding(longest, edges, dice.random() < 0.5, frozenset(released))


def banded(model, banding):
    main, kept_rows = BandWriter(model.subgraphs[0]).rewritten([banding])
    model = with_main(model, main)
    return plan_head(head_of(model, Runtime(), ()), True, 0, kept_rows).applied_to(model)


@pytest.mark.parametrize("seed", range(100, 140))
def test_any_bands_give_the_same_outputs(seed, outputs_of):
    model, dice = random_network(seed).read(), random.Random(seed)
    for _ in range(20):
        if banding := any_banding(model.subgraphs[0], dice):
            try:
                result = banded(model, banding)
                break
            except EmptyBandError:
                continue
    else:
        pytest.skip("this network has no run of layers")
    assert not simulate(result, Runtime()).faults
    assert outputs_of(write_model(result)) == outputs_of(model.data)


@pytest.mark.parametrize(
    "block",
    [
        lambda n, x: n.pool(x, size=(8, 8), stride=1),
        lambda n, x: n.reshape(x, (1, 64, 4)),
        lambda n, x: n.apply("SOFTMAX", x),
        lambda n, x: n.apply("CONCATENATION", x, x.index, shape=(1, 16, 8, 4), axis=1),
        lambda n, x: n.apply("RESIZE_NEAREST_NEIGHBOR", x, n.ints(24, 24), shape=(1, 24, 24, 4)),
        lambda n, x: n.apply("ADD", x, n.constant(x.shape)),
    ],
)
def test_an_operator_that_is_not_known_to_work_by_rows_is_no_layer(block):
    network = Network(0, "FLOAT32")
    block(network, network.map((1, 8, 8, 4)))
    main = network.read().subgraphs[0]
    assert layer_of(main.operators[0], main.tensors) is None
