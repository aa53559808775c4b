from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.linked import K, write_profile
from tflm_lint.core.errors import InputError
from tflm_lint.targets.lookup import find_target
from tflm_lint.targets.profile import Memory

BOARD = """
core = "cortex-m55"
fpu = "double"
npu = "ethos-u55-128"
source = "Datenblatt, Größe"  # Prüfstand

[[memory]]
name = "tcm"
kind = "ram"
origin = 0x20000000
size = "256K"
npu-access = false

[[memory]]
name = "tcm_secure"
alias-of = "tcm"
origin = 0x30000000
"""
RAM = '[[memory]]\nname = "a"\nkind = "ram"\norigin = 0\nsize = 16\n'


def read(folder, text):
    return find_target(write_profile(folder, text).name, folder)


def test_a_profile_of_its_own(tmp_path):
    target = read(tmp_path, BOARD)
    assert (target.name, target.kernels, target.npu) == ("board", "cmsis-nn-mve", "ethos-u55-128")
    assert target.memories == (
        Memory("tcm", "ram", 0x2000_0000, 256 * K, npu_access=False),
        Memory("tcm_secure", "ram", 0x3000_0000, 256 * K, "tcm", npu_access=False),
    )


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", "\r\n"),
        ("\ncore", "\ufeffcore"),
        ('"cortex-m55"', '"Cortex M55"'),
        ('"cortex-m55"', '"M55F"'),
        ('"double"', '"fpv5-d16"'),
        ('"ethos-u55-128"', '"Ethos_U55_128"'),
        ('"ethos-u55-128"', '"u55-128"'),
        ('"ram"', '"RAM"'),
        ('"256K"', '"256 KiB"'),
        ('"256K"', "0x40000"),
        ("0x20000000", '"0x2000_0000"'),
        ('alias-of = "tcm"', 'alias-of = "TCM"'),
    ],
)
def test_another_spelling_reads_the_same(tmp_path, clean, typed):
    folder = tmp_path / "my boards"
    folder.mkdir()
    assert read(folder, BOARD.replace(clean, typed)) == read(folder, BOARD)


def test_extends_replaces_by_name_or_by_overlap(tmp_path):
    target = read(
        tmp_path,
        """extends = "STM32F407VG"
        memory = [
          { name = "FLASH", origin = 0x08010000, size = "448K" },
          { name = "main", kind = "ram", origin = 0x20000000, size = "120K" },
        ]""",
    )
    assert {memory.name: memory.size // K for memory in target.memories} == {
        "FLASH": 448,
        "ccm": 64,
        "main": 120,
        "backup": 4,
    }
    assert target.core == "cortex-m4"


def test_an_alias_shrinks_with_its_memory(tmp_path):
    target = read(tmp_path, 'extends = "nrf52840"\nmemory = [{ name = "ram", size = "64K" }]')
    assert target.largest_block("ram") == 64 * K


def test_extends_is_relative_to_the_file_that_says_it(tmp_path):
    (tmp_path / "boards").mkdir()
    base = write_profile(tmp_path / "boards", BOARD, "base.toml")
    child = write_profile(tmp_path / "boards", 'extends = "base.toml"\nnpu = "none"', "b.toml")
    target = find_target("boards\\b.toml", tmp_path)
    files = (child.as_posix(), base.as_posix())
    assert target == replace(find_target(str(base), Path()), name="b", npu=None, files=files)


def test_a_cycle_is_refused(tmp_path):
    write_profile(tmp_path, 'extends = "board.toml"', "other.toml")
    with pytest.raises(InputError, match="extend each other in a cycle"):
        read(tmp_path, 'extends = "other.toml"')


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not a target profile"),
        ('extends = "piko"', ":1: extends: unknown target 'piko'; did you mean 'pico'"),
        ('cores = "cortex-m4"', "did you mean 'core'"),
        ('core = "cortex-m44"', "did you mean 'cortex-m4'"),
        ('fpu = "triple"', "unknown FPU"),
        ("memory = 3", "double brackets"),
        (RAM.replace("size = 16\n", ""), "memory.size: this key is required"),
        (RAM.replace("16", "0"), "cannot be empty"),
        (RAM.replace("16", "-4"), "is not a size"),
        (RAM.replace('"ram"', '"disk"'), "unknown value 'disk'"),
        ('extends = "pico"\n[[memory]]\nname = "rom"', "needs `kind.*unless it is one of flash"),
        (RAM + RAM, "'a' is declared twice"),
        (RAM + RAM.replace('"a"', '"b"'), "'a' and 'b' overlap"),
        (RAM + 'alias-of = "a"', "'a' is not another memory"),
        (RAM * 257, "limit of 256"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_fault_is_named_with_its_file(tmp_path, text, said):
    with pytest.raises(InputError, match=said) as refusal:
        read(tmp_path, text)
    assert "board.toml" in str(refusal.value)
