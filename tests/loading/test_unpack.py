"""Images laid out as armlink and IAR do, whose "compression" merely inverts each byte."""

import struct

import pytest

from tests.support.command import findings
from tests.support.elf_builder import ALLOC, EXECUTE, FLASH, RAM, WRITE, ElfBuilder
from tests.support.model_builder import chain
from tflm_lint import check
from tflm_lint.loading.unpack import with_initial_data

pytest.importorskip("unicorn")

MODEL = chain("RELU").build()
INVERTED = bytes(byte ^ 0xFF for byte in MODEL)
TABLE, STORED, DATA_SIZE = FLASH + 64, FLASH + 128, len(MODEL) + 4096
# 1: ldrb r3, [r0], #1; mvns r3, r3; subs r2, #1; it pl; strbpl r3, [r1], #1; bpl 1b; bx lr
INVERT = bytes.fromhex("10f8013b db43 013a 58bf 01f8013b f7d5 7047")
COPY = INVERT.replace(b"\xdb\x43", b"\x00\xbf")
LOAD_ARGUMENTS = bytes.fromhex("0548 0649 064a")  # r0 to r2, from the words after the routine
ENDLESS = bytes.fromhex("fee7")


def keil(routine=INVERT, stored=INVERTED):
    code = routine.ljust(64, b"\0") + struct.pack("<4I", STORED, RAM, DATA_SIZE, FLASH | 1)
    return (
        ElfBuilder()
        .section("ER_IROM1", FLASH, code.ljust(128, b"\0"), ALLOC | EXECUTE)
        .section("RW_IRAM1", RAM, stored, ALLOC | WRITE, load_address=STORED)
        .section("RW_IRAM1", RAM + DATA_SIZE, 1024, ALLOC | WRITE)
        .symbol("__decompress1", FLASH | 1, len(routine), "function")
        .symbol("Region$$Table$$Base", TABLE, kind="other")
        .symbol("Region$$Table$$Limit", TABLE + 16, kind="other")
        .symbol("g_model", RAM, len(MODEL))
    )


def iar(routine=INVERT, stored=INVERTED):
    code = LOAD_ARGUMENTS + routine + struct.pack("<3I", STORED, RAM, len(MODEL))
    return (
        ElfBuilder()
        .section("P1 ro", FLASH, code.ljust(128, b"\0") + stored, ALLOC | EXECUTE)
        .section("P2 rw", RAM, DATA_SIZE, ALLOC | WRITE)
        .section("P2 zi ", RAM + DATA_SIZE, 1024, ALLOC | WRITE)
        .symbol("__iar_data_init3", FLASH | 1, len(LOAD_ARGUMENTS), "function")
        .symbol("__iar_lz77_init_single3", FLASH + 7, len(routine), "function")
        .symbol("g_model", RAM, len(MODEL))
    )


@pytest.mark.parametrize("image", [keil(), iar(), iar(COPY, MODEL)])
def test_a_model_that_is_not_const_is_found_once_and_in_ram(image, tmp_path):
    report = check(image.save(tmp_path / "app.axf"))
    assert [(d.model.name, d.model.address) for d in report.deployments] == [("g_model", RAM)]
    assert len(findings(report, "model-in-ram")) == 1


@pytest.mark.parametrize("linker", [keil, iar])
def test_without_replay_the_sizes_are_true_and_the_pieces_are_no_corrupt_model(linker, tmp_path):
    pieces = MODEL[:40]
    report = check(linker(stored=pieces).save(tmp_path / "app.axf"), no_replay=True)
    used = {region.kind: region.used for region in report.regions}
    assert used == {"ram": DATA_SIZE + 1024, "flash": 128 + len(pieces)}
    assert not findings(report, "model-invalid")
    [finding] = findings(report, "model-not-found")
    assert "only replay" in finding.notes[0]


def test_a_routine_that_never_ends_leaves_the_data_unknown():
    assert with_initial_data(keil(ENDLESS).read()).read(RAM, 4) is None
