"""The static model against figures from real TFLM under QEMU."""

from functools import cache
from pathlib import Path

import pytest

from tests.support.loading import read_table
from tests.support.measurements import disagreement
from tests.support.paths import CORPUS, MODELS, needs_shared
from tests.support.random_layers import FAMILIES, random_model
from tflm_lint.model.reader import read_model
from tflm_lint.vocabulary import KERNEL_LIBRARIES

RANDOM_LAYERS = read_table(Path(__file__).with_name("random_layers.tsv"))


@cache
def read_file(path):
    return read_model(path.read_bytes())


@cache
def build(name):
    family, _, seed = name.rpartition("_")
    return random_model(family, int(seed)).read()


def misses(rows, load):
    assert rows
    found = ((row, disagreement(row, load(row["model"]))) for row in rows)
    return [f"{row['model']} on {row['kernels']}: {miss}" for row, miss in found if miss]


@pytest.mark.parametrize("kernels", sorted(set(KERNEL_LIBRARIES) - {"esp-nn-p4"}))
def test_converted_models(kernels):
    rows = [row for row in read_table(MODELS / "arena.tsv") if row["kernels"] == kernels]
    assert misses(rows, lambda name: read_file(MODELS / Path(name).name)) == []


@needs_shared
def test_public_models():
    rows = [row for row in read_table(CORPUS / "arena.tsv") if row["model"].startswith("public/")]
    assert misses(rows, lambda name: read_file(CORPUS / name)) == []


@pytest.mark.parametrize("family", FAMILIES)
def test_random_layers(family):
    rows = [row for row in RANDOM_LAYERS if row["model"].rpartition("_")[0] == family]
    assert misses(rows, build) == []
