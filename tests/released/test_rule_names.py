"""Every rule of a release still exists, with the same default level. New rules may be added."""

import csv
from pathlib import Path

import pytest

from tflm_lint.rules.catalogue import all_rules

LISTS = sorted(Path(__file__).parent.glob("*/rules.tsv"))


@pytest.mark.parametrize("path", LISTS, ids=lambda path: path.parent.name)
def test_released_rules_are_kept(path):
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    released = {row["rule"]: row["level"] for row in rows}
    assert released
    assert released.items() <= {rule.name: rule.level for rule in all_rules().values()}.items()
