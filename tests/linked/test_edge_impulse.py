import struct

import pytest

from tests.support.command import findings
from tests.support.elf_builder import ALLOC, FLASH, RAM, WRITE, XTENSA, ElfBuilder
from tests.support.paths import MODELS
from tflm_lint import check

MODEL = (MODELS / "case_mnist_int8.tflite").read_bytes()


def library(name="ei_config_graph_1234_5", model=FLASH, size=20_019):
    return (
        ElfBuilder(XTENSA)
        .section(".rodata", FLASH, MODEL)
        .section(".data", RAM, struct.pack("<4I", 1, model, 0, size), ALLOC | WRITE)
        .symbol("tflite_learn_5", FLASH, len(MODEL))
        .symbol(name, RAM, 16)
    )


@pytest.mark.parametrize("name", ["ei_config_graph_1234_5", "_ZL24ei_config_tflite_graph_0"])
def test_the_arenas_size_is_read_where_the_code_cannot_be(name, tmp_path):
    [deployment] = check(library(name).save(tmp_path / "app.elf")).deployments
    assert (deployment.arena.storage, deployment.arena.size) == ("declared", 20_019)


@pytest.mark.parametrize("image", [library(model=FLASH + 64), library(size=0)])
def test_a_table_that_is_not_this_models_or_is_filled_in_later_gives_no_arena(image, tmp_path):
    path = image.with_interpreter().save(tmp_path / "app.elf")
    assert findings(check(path), "arena-not-found")


def test_a_static_arena_comes_first(tmp_path):
    image = library().section(".bss", RAM + 16, 9000, ALLOC | WRITE)
    image.symbol("tensor_arena", RAM + 16, 9000)
    [deployment] = check(image.save(tmp_path / "app.elf")).deployments
    assert (deployment.arena.storage, deployment.arena.size) == ("static", 9000)
