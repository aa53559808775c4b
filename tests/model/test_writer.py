from dataclasses import replace

import pytest

from tests.support.model_builder import ModelBuilder
from tests.support.paths import MODELS
from tests.support.random_layers import random_model
from tflm_lint.model.reader import read_model
from tflm_lint.model.writer import write_model


def content(model):
    return replace(model, data=b"", extent=0)


def test_every_fixture_reads_back_the_same():
    paths = sorted(MODELS.glob("*.tflite"))
    assert paths
    for path in paths:
        model = read_model(path.read_bytes())
        assert content(read_model(write_model(model))) == content(model), path.name


@pytest.mark.parametrize("family", ["lstm", "control_flow", "variables", "offline"])
def test_state_subgraphs_and_metadata_read_back_the_same(family):
    model = random_model(family, 1).read()
    assert content(read_model(write_model(model))) == content(model)


def test_equal_weights_are_stored_once_and_aligned():
    model, weights = ModelBuilder(), bytes(range(1, 37))
    model.op("ADD", [model.constant((9,), values=weights) for _ in range(2)], [model.tensor((9,))])
    written = write_model(model.read())
    assert written.count(weights) == 1
    assert written.index(weights) % 16 == 0
