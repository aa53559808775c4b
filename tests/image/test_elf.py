from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.elf_builder import (
    ALLOC,
    ARC,
    EXECUTE,
    FLASH,
    RAM,
    RISCV,
    TLS,
    WRITE,
    XTENSA,
    ElfBuilder,
)
from tests.support.paths import FIRMWARE
from tflm_lint.core.errors import InputError
from tflm_lint.image.elf import read_elf
from tflm_lint.image.firmware import Section, Symbol

HEALTHY = (FIRMWARE / "healthy.elf").read_bytes()


def small_image(**settings):
    return (
        ElfBuilder(**settings)
        .section(".text", FLASH, b"codecode", ALLOC | EXECUTE)
        .section(".data", RAM, b"data", ALLOC | WRITE, load_address=FLASH + 8)
        .section(".bss", RAM + 4, 60, ALLOC | WRITE)
    )


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("order", "<>")
def test_every_class_and_byte_order_gives_the_same_facts(bits, order):
    image = small_image(machine=RISCV, bits=bits, order=order).symbol("counter", RAM, 4).read()
    assert (image.architecture.bits, image.architecture.little_endian) == (bits, order == "<")
    assert [(s.name, s.address, s.load_address, s.size, s.initialised) for s in image.sections] == [
        (".text", FLASH, FLASH, 8, True),
        (".data", RAM, FLASH + 8, 4, True),
        (".bss", RAM + 4, RAM + 4, 60, False),
    ]
    assert image.symbols == (Symbol("counter", RAM, 4, "object"),)


@pytest.mark.parametrize(
    ("machine", "name", "short_enums"),
    [(XTENSA, "xtensa", False), (RISCV, "riscv", False), (ARC, "arc", None), (8, "mips", None)],
)
def test_machines_are_named(machine, name, short_enums):
    architecture = small_image(machine=machine).read().architecture
    assert (architecture.machine, architecture.short_enums) == (name, short_enums)


def test_thumb_bit_and_mapping_symbols_stay_out_of_the_symbols():
    image = (
        small_image()
        .symbol("main.c", kind="file", local=True)
        .symbol("$d.1", FLASH + 4, kind="other", local=True)
        .symbol("$t", FLASH, kind="other", local=True)
        .symbol(".L.str", FLASH + 4, 4, local=True)
        .symbol("helper", FLASH | 1, 4, "function", local=True)
        .symbol("_estack", RAM + 64, kind="other")
        .read()
    )
    assert image.symbols == (
        Symbol("helper", FLASH, 4, "function", is_local=True, origin="main.c"),
        Symbol("_estack", RAM + 64, 0, "other"),
    )
    assert image.mapping_symbols == ((FLASH, "t"), (FLASH + 4, "d"))
    assert image.entry == FLASH


def test_copy_sections_reserve_memory_and_other_unloaded_ones_do_not():
    image = (
        small_image()
        .section(".stack_dummy", RAM + 64, bytes(32), 0)
        .section(".log_strings", 0xF000_0000, b"hello", 0)
        .section(".tbss", RAM + 4, 8, ALLOC | WRITE | TLS)
        .read()
    )
    assert image.sections[3:] == (
        Section(".stack_dummy", RAM + 64, RAM + 64, 32, True, False, False, allocated=False),
    )


def test_data_that_holds_code_is_still_writable():
    image = ElfBuilder().section(".data", RAM, b"data", ALLOC | EXECUTE, FLASH).read()
    assert image.sections[0].writable


def test_one_segment_may_hold_sections_that_run_far_apart_as_with_armlink():
    builder = ElfBuilder().section("ER_IROM1", FLASH, b"codecode").section("RW_IRAM1", RAM, b"data")
    builder.sections[1].load_address = None
    data = bytearray(builder.build())
    segment = int.from_bytes(data[28:32], "little")
    data[segment + 16] = 12  # p_filesz now covers both
    assert read_elf("app.axf", bytes(data)).sections[1].load_address == FLASH + 8


def test_without_section_headers_the_segments_serve():
    image = read_elf("app.elf", small_image().build(section_headers=False))
    assert [(s.address, s.load_address, s.writable) for s in image.sections] == [
        (FLASH, FLASH, False),
        (RAM, FLASH + 8, True),
    ]
    assert (image.read(RAM, 4), image.symbols) == (b"data", ())


def test_reading_stays_within_one_section_with_content():
    image = small_image().read()
    assert image.read(FLASH + 2, 4) == b"deco"
    assert [image.read(FLASH + 6, 4), image.read(RAM + 4, 1), image.read(0, 1)] == [None] * 3
    assert list(image.find(b"d")) == [FLASH + 2, FLASH + 6, RAM]


def test_the_innermost_symbol_is_the_one_at_an_address():
    image = small_image().symbol("outer", RAM, 64).symbol("inner", RAM + 8, 4).read()
    found = [image.symbol_at(RAM + offset) for offset in (0, 8, 12, 64)]
    assert [symbol and symbol.name for symbol in found] == ["outer", "inner", "outer", None]


@pytest.mark.parametrize(
    ("spelling", "offsets"),
    [
        ("arena", [0, 8, 16]),
        (" kws::arena ", [0]),
        ("setup::arena", [8]),
        ("_ZN3kws5arenaE", [0]),
        ("rena", []),
    ],
)
def test_symbols_are_found_as_users_spell_them(spelling, offsets):
    builder = small_image()
    for n, name in enumerate(["_ZN3kws5arenaE", "_ZZ5setupvE5arena", "arena.0", "arena_size"]):
        builder.symbol(name, RAM + 8 * n, 8)
    assert [s.address - RAM for s in builder.read().symbols_called(spelling)] == offsets


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (b"\x05Cortex-M0+\0\x06\x0c\x1a\x01", ("v6-m", "none", False, False, True)),
        (b"\x06\x0a\x07M\x1a\x02", ("v7-m", "none", False, False, False)),
        (b"\x06\x0d\x0a\x06\x1b\x01", ("v7e-m", "single", True, False, None)),
        (b"\x06\x11\x0a\x08", ("v8-m.main", "double", False, False, None)),
        (b"\x20\x01IAR\0\x06\x11\x2e\x01", ("v8-m.main", "none", True, False, None)),
        (b"\x43v2\0\x06\x15\x30\x02\x7e\x01", ("v8.1-m.main", "none", True, True, None)),
        (b"\x06\x0d\x05never ends", (None, None, None, None, None)),
    ],
)
def test_arm_attributes(tags, expected):
    core = small_image().attributes(b"aeabi", tags).read().architecture
    assert (core.variant, core.fpu, core.dsp, core.mve, core.short_enums) == expected


@pytest.mark.parametrize(
    ("isa", "fpu"),
    [("rv32i2p1_m2p0_zifencei2p0", "none"), ("rv32imafc", "single"), ("rv64gc", "double")],
)
def test_riscv_attributes(isa, fpu):
    tags = b"\x04\x10\x05" + isa.encode() + b"\0"
    core = small_image(machine=RISCV).attributes(b"riscv", tags).read().architecture
    assert (core.variant, core.fpu) == (isa, fpu)


@pytest.mark.parametrize("length", [4, 20, 60, len(HEALTHY) // 2, len(HEALTHY) - 1])
def test_a_truncated_image_is_refused(length):
    with pytest.raises(InputError, match=r"^app\.elf: truncated or corrupt ELF image: .+$"):
        read_elf("app.elf", HEALTHY[:length])


def test_an_object_file_is_refused():
    with pytest.raises(InputError, match="an object file"):
        small_image(type=1).read()


@given(st.dictionaries(st.integers(-900, 120), st.integers(0, 255), min_size=1, max_size=6))
def test_damaged_headers_give_an_image_within_the_file_or_an_input_error(changes):
    data = bytearray(HEALTHY)
    for position, value in changes.items():
        data[position] = value
    with suppress(InputError):
        sections = read_elf("app.elf", bytes(data)).sections
        assert all(s.file_offset + s.size <= len(data) for s in sections if s.initialised)
