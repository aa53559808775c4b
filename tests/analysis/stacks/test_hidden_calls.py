"""What the program changes as it runs is in the bound, or the bound is incomplete."""

import pytest

from tests.support.stacks import checked, functions_on, stack_named

DEEP = 600
SCENARIOS = (
    *("PointerToMember", "ArgumentOnStack", "AddressInLocal", "ThirdArgumentOfPointer"),
    *("SetterBehindPointer", "Exchanged", "LocalTable", "ReusedStorage"),
    *("SetterAsArgument", "ChosenInLoop"),
)


@pytest.mark.parametrize("image", ["aliases_m4f", "aliases_rv32"])
def test_a_pointer_that_is_changed_from_afar_is_followed(image, tmp_path):
    config = "interrupt-nesting = 0\n" + "".join(f'[[stack]]\nentry = "{n}"\n' for n in SCENARIOS)
    report = checked(image, tmp_path, config=config)
    stacks = [stack_named(report, name) for name in SCENARIOS]
    assert [stack.name for stack in stacks if not stack.complete or stack.worst_case < DEEP] == []


@pytest.mark.parametrize("way", ["fixed_number", "any_number", "clang", "second_table"])
def test_a_handler_that_is_installed_later_is_found(way, tmp_path):
    (stack,) = checked(f"vectors_{way}", tmp_path).stacks
    assert stack.complete
    assert "OnTick" in functions_on(stack.deepest_path)


@pytest.mark.parametrize(
    ("way", "function", "is_found"),
    [("any_handler", "Install", False), ("by_name", "MoveTable", True)],
)
def test_a_table_in_ram_that_may_hold_anything_is_a_gap(way, function, is_found, tmp_path):
    report = checked(f"vectors_{way}", tmp_path)
    (finding,) = (f for f in report.findings if f.rule == "stack-unbounded")
    assert finding.notes == (f"the interrupt handlers that {function} sets up could not be found",)
    assert ("OnTick" in functions_on(report.stacks[0].deepest_path)) == is_found
