"""Where inference runs, and how deep it really gets."""

import pytest

from tests.support.command import findings, status, write_config
from tests.support.paths import FIRMWARE
from tflm_lint import check


def test_inference_under_an_unknown_scheduler_leaves_the_stack_rules_unchecked():
    report = check(FIRMWARE / "own_scheduler.elf")
    results = [result for result in report.rules if result.rule.startswith("stack-")]
    assert [result.status for result in results] == ["unchecked"] * 3
    assert all("Worker may run Invoke()" in result.reason for result in results)


@pytest.mark.parametrize(("size", "expected"), [(512, "failed"), (4096, "passed")])
def test_declaring_its_stack_settles_them(tmp_path, size, expected):
    config = write_config(tmp_path, f'[[stack]]\nentry = "Worker"\nsize = {size}')
    report = check(FIRMWARE / "own_scheduler.elf", config=config)
    assert status(report, "stack-overflow") == expected


def test_a_stack_over_its_room_is_judged_by_the_replayed_depth(tmp_path):
    pytest.importorskip("unicorn")

    def with_size(size):
        config = write_config(tmp_path, f'[[stack]]\nentry = "inference_task"\nsize = {size}')
        return check(FIRMWARE / "task.elf", config=config)

    _, task = with_size(2048).stacks
    assert task.measured_basis == "replayed"
    assert 2048 < task.measured < task.worst_case
    assert status(with_size(task.measured), "stack-overflow") == "unchecked"
    (finding,) = findings(with_size(task.measured - 1), "stack-overflow")
    assert sum(frame.size for frame in finding.call_path) == task.measured


def test_a_stack_with_room_is_not_replayed():
    assert [stack.measured for stack in check(FIRMWARE / "task.elf").stacks] == [None, None]
