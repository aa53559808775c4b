import pytest

from benchmarks.fuzz import check_mutation

COUNTS = {"model": 100, "elf": 20, "map": 60, "xtensa": 15}
COUNTS |= dict.fromkeys(("esp", "merged", "bin", "hex", "uf2"), 10)


@pytest.mark.parametrize(("kind", "count"), COUNTS.items())
def test_a_mutated_file_gives_a_report_or_one_line(kind, count, tmp_path):
    outcomes = {check_mutation(kind, seed, tmp_path) for seed in range(count)}
    assert outcomes == {True, False}
