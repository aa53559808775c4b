"""The memory that an image was linked for, where there is neither a map nor a target."""

import pytest

from tests.support.linked import FLASH, RAM, K, bss, code, cube, facts_of, linked

TEXT, DATA, TOP = code(FLASH, 20 * K), bss(RAM, 8 * K + 8), RAM + 64 * K
ZEPHYR = {"CONFIG_SRAM_BASE_ADDRESS": RAM, "CONFIG_SRAM_SIZE": 64, "CONFIG_XIP": 1}
ZEPHYR |= {"CONFIG_FLASH_BASE_ADDRESS": FLASH, "CONFIG_FLASH_SIZE": 256}
NXP = {"__base_RAM": RAM, "__top_RAM": TOP, "__base_SRAM": RAM, "__top_SRAM": TOP}
NXP |= {"__base_Flash": FLASH, "__top_Flash": FLASH + 256 * K}


def stack(bottom, size=2 * K):
    symbols = {"__StackLimit": bottom, "__StackTop": bottom + size}
    return bss(bottom, size, ".stack"), symbols


def sizes(firmware):
    return {region.kind: region.size for region in facts_of(firmware).ledger.regions}


@pytest.mark.parametrize(
    ("symbols", "flash", "source"),
    [
        (ZEPHYR, 256 * K, "CONFIG_SRAM_SIZE"),
        (NXP, 256 * K, "__top_SRAM"),
        ({"__RAM_BASE": RAM, "__RAM_SIZE": 64 * K}, None, "__RAM_SIZE"),
        ({"__ram_end__": TOP}, None, "__ram_end__"),
        ({"_estack": TOP}, None, "_estack"),
    ],
)
def test_symbols_give_the_capacity_and_the_report_says_which(symbols, flash, source):
    firmware = linked(TEXT, DATA, symbols=symbols)
    assert sizes(firmware) == {"ram": 64 * K, "flash": flash}
    assert f"the size of RAM is taken from {source}" in facts_of(firmware).ledger.notes


def test_a_stack_that_is_pinned_far_above_the_data_marks_the_end():
    section, symbols = stack(TOP - 2 * K)
    (ram, _) = facts_of(linked(TEXT, DATA, section, symbols=symbols)).ledger.regions
    assert (ram.size, ram.used) == (64 * K, DATA.size + 2 * K)


def test_a_full_ram_is_still_judged():
    (row,) = facts_of(cube(126 * K, regions=None)).ledger.margins
    assert (row.capacity, row.spare, row.met) == (128 * K, 512, False)


@pytest.mark.parametrize(
    ("bottom", "data"),
    [(DATA.end, DATA), (RAM, bss(RAM + 2 * K, 8 * K)), (0x1000_F800, DATA)],
    ids=["after the data", "under the data", "in another memory"],
)
def test_any_other_stack_says_nothing_of_the_size_of_ram(bottom, data):
    section, symbols = stack(bottom)
    ledger = facts_of(linked(TEXT, data, section, symbols=symbols)).ledger
    assert ([region.size for region in ledger.regions if region.size], ledger.notes) == ([], ())
