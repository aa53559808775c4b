"""Pointers in structures go to what is stored at their offset."""

import pytest

from tests.support.command import status
from tests.support.stacks import checked, functions_on, stack_named

pytestmark = pytest.mark.parametrize("image", ["callbacks_m4f", "callbacks_rv32"])


def on_its_own(image, folder, entry, more=""):
    config = f'interrupt-nesting = 0\n[[stack]]\nentry = "{entry}"\nsize = 1024\n{more}'
    report = checked(image, folder, config=config)
    return report, stack_named(report, entry)


@pytest.mark.parametrize(
    "entry",
    [
        "LinkedHandle",
        "NestedStructure",
        "CopiedFromLocal",
        "CopiedFromConstant",
        "TableOfOperations",
    ],
)
def test_the_bound_has_the_real_target_and_no_deeper_one(image, entry, tmp_path):
    _, stack = on_its_own(image, tmp_path, entry)
    assert stack.complete
    assert functions_on(stack.deepest_path)[-1] == "Deep"
    assert any("at an offset at which one was stored" in text for text in stack.assumptions)


def test_recursion_through_a_pointer_needs_a_depth(image, tmp_path):
    assert not on_its_own(image, tmp_path, "RecursionByPointer")[1].complete
    _, stack = on_its_own(image, tmp_path, "RecursionByPointer", "[recursion]\nVisit = 3")
    assert stack.complete
    assert functions_on(stack.deepest_path).count("Visit") == 3
    assert "the recursion of Visit is at most 3 deep, as [recursion] says" in stack.assumptions


def test_a_pointer_from_outside_the_image_stays_unresolved(image, tmp_path):
    report, stack = on_its_own(image, tmp_path, "JumpToBootloader")
    (finding,) = (f for f in report.findings if f.subject == stack.name)
    assert not stack.complete
    assert '`JumpToBootloader = ["<target>"]`' in finding.help


def test_an_error_report_is_in_the_bound_and_proves_no_overflow(image, tmp_path):
    report, stack = on_its_own(image, tmp_path, "LogsOnFailure")
    assert stack.worst_case >= 1500
    assert status(report, "stack-overflow") == "unchecked"
