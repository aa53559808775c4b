from datetime import date

import pytest

from tests.support.model_builder import ModelBuilder, chain
from tests.support.random_layers import random_model
from tests.support.random_networks import Network
from tests.support.shrinking import kinds, shrunk
from tflm_lint.runtime.revisions.dates import Age, Period
from tflm_lint.runtime.settings import Runtime
from tflm_lint.shrink.limits import why_arena_stays


def vela():
    model = ModelBuilder()
    inputs = [model.constant((16,), "UINT8"), *(model.tensor((64,), "UINT8") for _ in range(4))]
    model.op("ethos-u", inputs, [model.tensor((1, 10), "INT8")], custom=b"\1\4\1")
    return model


def compressed():
    model = chain("RELU", "TANH")
    model.metadata["COMPRESSION_METADATA"] = b"indices of tensors"
    return model


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (vela, "Vela"),
        (lambda: chain("RELU", "Mine", "TANH"), "the custom operator Mine"),
        (lambda: random_model("offline", 0), "has an offline plan already"),
        (compressed, "compressed"),
    ],
)
def test_some_models_stay_byte_for_byte(build, reason):
    model = build().read()
    result = shrunk(model)
    assert result.best.model is model
    assert reason in result.left_alone[0]


def written_twice():
    model = chain("RELU", "TANH", "ABS", shape=(1, 999))
    model.op("NEG", [3], [1])
    model.outputs = [1]
    return model


@pytest.mark.parametrize(
    ("build", "reason"),
    [(lambda: random_model("control_flow", 0), "at run time"), (written_twice, "written twice")],
)
def test_some_arenas_stay_as_they_are(build, reason):
    result = shrunk(build().read())
    assert kinds(result) == {"flash"}
    assert reason in result.left_alone[0]


@pytest.mark.parametrize(("family", "year"), [("graph", 2020), ("variables", 2023)])
def test_a_runtime_that_would_not_follow_the_plan_gets_none(family, year):
    model = random_model(family, 0).read()
    assert why_arena_stays(model, Runtime(age=Age(Period(before=date(year + 1, 1, 1))))) is None
    reason = why_arena_stays(model, Runtime(age=Age(Period(before=date(year, 2, 1)))))
    assert reason.endswith(str(year))


def test_a_kernel_that_is_known_to_miscompute_is_not_moved():
    network = Network(0, "INT8")
    network.pool(network.conv(network.map((1, 32, 32, 16)), 32, (4, 4)))
    assert "bands" in kinds(shrunk(network.read(), "esp-nn"))
    result = shrunk(network.read(), "esp-nn-s3")
    assert kinds(result) == {"flash"}
    assert "CONV_2D lacks its last row or column of padding" in result.left_alone[0]


def test_state_carries_over_as_before(outputs_of):
    """A convolution over the last inputs, as in a streaming model."""
    network = Network(0, "FLOAT32")
    setup = network.subgraph()
    network.op("CALL_ONCE", [], [], init_subgraph_index=setup.index)
    handles = [graph.tensor((), "RESOURCE") for graph in (setup, network)]
    for graph, handle in zip((setup, network), handles, strict=True):
        graph.op("VAR_HANDLE", [], [handle], container="", shared_name="history")
    setup.op("ASSIGN_VARIABLE", [handles[0], setup.constant((1, 30, 8, 2))], [])
    setup.outputs = []
    history, frame = network.map((1, 30, 8, 2)), network.map((1, 2, 8, 2))
    network.op("READ_VARIABLE", [handles[1]], [history.index])
    window = network.apply("CONCATENATION", history, frame.index, shape=(1, 32, 8, 2), axis=1)
    rows = network.ints(0, 2, 0, 0), network.ints(*history.shape)
    latest = network.apply("SLICE", window, *rows, shape=history.shape)
    network.op("ASSIGN_VARIABLE", [handles[1], latest.index], [])
    network.dense(network.pool(network.conv(window, 32), size=(4, 4), stride=4))
    model = network.read()
    result = shrunk(model)
    assert "bands" in kinds(result)
    assert "state" in result.left_alone[0]
    assert outputs_of(result.best.model.data) == outputs_of(model.data)
