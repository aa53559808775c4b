import pytest

from tests.support.command import status
from tests.support.stacks import checked, functions_on, stack_named


@pytest.mark.parametrize(
    ("caller", "callee"),
    [
        ("z_sys_init_run_level", "clock_init"),
        ("_isr_wrapper", "timer_isr"),
        ("__sflush_r", "__swrite"),
        ("prvProcessExpiredTimer", "on_timeout"),
        ("ReadSensor", "accelerometer_fetch"),
        ("stdio_out_chars_crlf", "__swrite"),
        ("_reset_handler", "hold_non_core0_in_bootrom"),
        ("vRestoreContextOfFirstTask", "vTaskSwitchContext"),
    ],
)
def test_a_library_calls_what_it_was_given(tmp_path, caller, callee):
    config = f'interrupt-nesting = 0\n[[stack]]\nentry = "{caller}"'
    stack = stack_named(checked("libraries", tmp_path, config=config), caller)
    assert stack.complete
    assert functions_on(stack.deepest_path)[-2:] == [caller, callee]


def test_a_panic_that_never_returns_takes_no_stack(tmp_path):
    config = 'interrupt-nesting = 0\n[[stack]]\nentry = "CheckOrStop"'
    stack = stack_named(checked("libraries", tmp_path, config=config), "CheckOrStop")
    assert (stack.complete, functions_on(stack.deepest_path)[-1]) == (True, "CheckOrStop")


def test_a_routine_in_the_rp2040s_rom_gets_an_allowance_that_proves_no_overflow(tmp_path):
    config = 'interrupt-nesting = 0\n[[stack]]\nentry = "__wrap___aeabi_fsub"\nsize = 64'
    report = checked("libraries", tmp_path, config=config)
    stack = stack_named(report, "__wrap___aeabi_fsub")
    assert stack.complete
    assert stack.deepest_path[-1].size == 8 + 64
    assert status(report, "stack-overflow") == "unchecked"


def test_the_librarys_operator_new_calls_the_registered_handler(tmp_path):
    (stack,) = checked("new_library", tmp_path, config="interrupt-nesting = 0").stacks
    assert stack.complete
    assert functions_on(stack.deepest_path)[-2:] == ["operator new", "OnExhaustion"]


def test_an_applications_own_operator_new_calls_what_was_stored_for_it(tmp_path):
    (stack,) = checked("new_own", tmp_path, config="interrupt-nesting = 0").stacks
    assert stack.complete
    assert functions_on(stack.deepest_path)[-2] == "operator new"


def test_an_error_handler_that_returns_is_in_the_bound_and_proves_no_overflow(tmp_path):
    config = '[[stack]]\nentry = "CheckAndGoOn"\nsize = 256'
    report = checked("libraries", tmp_path, config=config)
    assert "print_crash_report" in functions_on(stack_named(report, "CheckAndGoOn").deepest_path)
    assert status(report, "stack-overflow") == "unchecked"


def test_zephyr_keeps_handlers_and_the_main_thread_on_stacks_of_their_own(tmp_path):
    main, interrupts = checked("libraries", tmp_path, config="interrupt-nesting = 1").stacks
    assert [(s.name, s.size) for s in (main, interrupts)] == [("main", 1024), ("interrupts", 768)]
    assert functions_on(main.deepest_path) == [
        *("z_thread_entry", "bg_thread_main", "ReadSensor", "accelerometer_fetch"),
        "exception frame",
    ]
    assert functions_on(interrupts.deepest_path) == [
        *("exception frame", "SysTick_Handler", "_isr_wrapper", "timer_isr")
    ]
