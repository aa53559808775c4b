from dataclasses import replace

import pytest

import tflm_lint
from tests.support.command import findings, status
from tests.support.linked import (
    FLASH,
    PSRAM,
    RAM,
    K,
    bss,
    cube,
    deployed,
    esp32s3,
    facts_of,
    linked,
    write_profile,
)
from tests.support.paths import FIRMWARE
from tflm_lint.analysis.deployment import Arena
from tflm_lint.linked.construction import Construction
from tflm_lint.rules.memory.heap_too_small import heap_too_small
from tflm_lint.rules.rule import Problem, Unchecked

KEIL = linked(bss(RAM, 32 * K), symbols={"Heap_Mem": (RAM, 16 * K)})
FREERTOS = cube(64 * K, symbols={"ucHeap": (RAM, 40 * K), "malloc": FLASH})
WITH_PSRAM = esp32s3(symbols={"esp_psram_init": (0x4200_0020, 8)})


def verdicts(firmware, *sizes, storage="heap", **settings):
    arenas = (deployed(Arena(None, storage, size)) for size in sizes)
    return list(heap_too_small.check(facts_of(firmware, *arenas, **settings)))


def test_an_arena_larger_than_the_heap_is_one_finding():
    report = tflm_lint.check(FIRMWARE / "heap_too_small.elf")
    (finding,) = findings(report, "heap-too-small")
    assert "143,360 B" in finding.message
    assert status(report, "ram-headroom-low") == "unchecked"


def test_quiet_when_the_heap_suffices_or_holds_no_arena():
    rule = "heap-too-small"
    assert status(tflm_lint.check(FIRMWARE / "malloc_arena_too_small.elf"), rule) == "passed"
    assert status(tflm_lint.check(FIRMWARE / "healthy.elf"), rule) == "not-applicable"


def test_a_fixed_heap_names_its_setting():
    (problem,) = verdicts(KEIL, 12 * K, heap_reserve=6 * K)
    assert "6,144 B reserved" in problem.message
    assert "set Heap_Size to at least 0x4c00" in problem.help


@pytest.mark.parametrize(
    ("firmware", "sizes", "target", "expected"),
    [
        (KEIL, [12 * K], None, []),
        (KEIL, [12 * K, 10 * K], None, [Unchecked]),
        (cube(8 * K), [119 * K], None, []),
        (cube(8 * K), [119 * K + 1], None, [Problem]),
        (cube(8 * K, ram_size=256 * K), [200 * K], "stm32f411", [Problem]),
        (linked(bss(RAM, K)), [8 * K], None, [Unchecked]),
        (FREERTOS, [30 * K], None, []),
        (FREERTOS, [50 * K], None, [Unchecked]),
        (FREERTOS, [70 * K], None, [Problem]),
        (esp32s3(), [200 * K], None, []),
        (esp32s3(), [600 * K], None, [Unchecked]),
        (esp32s3(), [320 * K], "esp32-s3", [Unchecked]),
        (esp32s3(), [600 * K], "esp32-s3", [Problem]),
        (WITH_PSRAM, [600 * K], "esp32-s3", [Unchecked]),
    ],
)
def test_the_room_that_the_heap_really_has(firmware, sizes, target, expected):
    assert [type(verdict) for verdict in verdicts(firmware, *sizes, target=target)] == expected


@pytest.mark.parametrize(
    ("allocator", "expected"), [("malloc", []), ("pvPortMalloc", ["configTOTAL_HEAP_SIZE"])]
)
def test_the_allocator_says_which_heap_it_is(allocator, expected):
    deployment = deployed(Arena(None, "heap", 50 * K))
    deployment = replace(deployment, construction=Construction(heap_function=allocator))
    found = heap_too_small.check(facts_of(FREERTOS, deployment))
    assert [problem.help.partition("set ")[2].split()[0] for problem in found] == expected


def test_declared_external_ram_serves_the_heap(tmp_path):
    board = write_profile(tmp_path, f'extends = "esp32-s3"\n{PSRAM}')
    assert verdicts(WITH_PSRAM, 600 * K, target=board) == []


def test_an_arena_that_no_variable_could_hold_is_on_the_heap():
    (problem,) = verdicts(KEIL, 20 * K, storage="declared")
    assert "exceeds the heap of 16,384 B" in problem.message
