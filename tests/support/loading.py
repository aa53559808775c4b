"""Reads images, models and tables from their files."""

import csv

from tests.support.paths import FIRMWARE, MODELS
from tflm_lint.image.elf import read_elf
from tflm_lint.model.reader import read_model


def read_image(path):
    return read_elf(str(path), path.read_bytes())


def fixture_image(name):
    return read_image(FIRMWARE / f"{name}.elf")


def fixture_model(name):
    return read_model((MODELS / f"{name}.tflite").read_bytes())


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
