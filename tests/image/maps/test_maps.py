import re

import pytest

from tests.support.maps import LINKERS, sample_map, sample_text
from tflm_lint.core.errors import InputError
from tflm_lint.image.firmware import LinkRegion
from tflm_lint.image.maps import read_map
from tflm_lint.image.maps.section_names import symbol_in
from tflm_lint.image.names import short_name

every_linker = pytest.mark.parametrize("linker", LINKERS)


def symbols(link_map):
    return {short_name(symbol.name): symbol for symbol in link_map.symbols}


def layout(link_map):
    """Each section's name, address, load address, size, and flags as w, x and i."""
    return [
        (
            s.name,
            s.address,
            s.load_address,
            s.size,
            "w" * s.writable + "x" * s.executable + "i" * s.initialised,
        )
        for s in link_map.sections
    ]


@every_linker
def test_the_arena_the_model_and_the_kernels_are_listed(linker):
    link_map = sample_map(linker)
    found = symbols(link_map)
    assert (link_map.linker, link_map.machine) == (linker, "arm")
    assert (found["tensor_arena"].size, found["tensor_arena"].kind) == (20000, "object")
    assert (found["g_model"].size, found["g_model"].size_is_bound) == (3000, False)
    kernel = found["Register_SOFTMAX"]
    assert (kernel.address, kernel.size, kernel.kind) == (0x08000000, 28, "function")
    assert not {"Register_CONV_2D", "old_arena"} & found.keys()


@every_linker
def test_windows_line_ends_and_trailing_spaces_change_nothing(linker):
    assert sample_map(linker, {"\n": "  \r\n"}) == sample_map(linker)


@every_linker
@pytest.mark.parametrize("share", [0.15, 0.4, 0.6, 0.75])
def test_a_truncated_map_is_refused(linker, share):
    text = sample_text(linker)
    with pytest.raises(InputError, match=r"^app\.map: truncated linker map"):
        read_map("app.map", text[: int(len(text) * share)])


def test_gnu_sections_get_the_flags_of_their_content():
    assert layout(sample_map("gnu")) == [
        (".text", 0x08000000, 0x08000000, 0x60, "xi"),
        (".rodata", 0x08000060, 0x08000060, 0xBE0, "i"),
        (".data", 0x20000000, 0x08000C40, 4, "wi"),
        (".ccm", 0x10000000, 0x08000C44, 0x190, "wi"),
        (".dma", 0x20000004, 0x20000004, 0x2C, "w"),
        (".bss", 0x20000030, 0x20000030, 0x4E60, "w"),
        ("._user_heap_stack", 0x20004E90, 0x20004E90, 0x400, "w"),
    ]


@pytest.mark.parametrize(("region", "flags"), [("QSPI", "i"), ("PSRAM", "w")])
def test_a_made_up_section_that_is_not_copied_goes_by_its_region(region, flags):
    edits = {"CCM  ": region, "0x00004000": "0x4000 xrw", "0x190 load address 0x08000c44": "0x190"}
    assert (".ccm", 0x10000000, 0x10000000, 0x190, flags) in layout(sample_map("gnu", edits))


def test_gnu_regions():
    assert sample_map("gnu").regions == (
        LinkRegion("FLASH", 0x08000000, 0x10000, "xr"),
        LinkRegion("RAM", 0x20000000, 0x8000, "xrw"),
        LinkRegion("CCM", 0x10000000, 0x4000),
    )


def test_gnu_symbols():
    link_map = sample_map("gnu")
    assert {s.name: s.address for s in link_map.symbols if not s.size} == {
        "_estack": 0x20008000,
        "_Min_Stack_Size": 0x400,
        "_sdata": 0x20000000,
        "_end": 0x20004E90,
    }
    assert {s.name: (s.size, s.size_is_bound) for s in link_map.symbols if s.size} == {
        "_ZN6tflite16Register_SOFTMAXEv": (0x1C, False),
        "main": (0x34, False),
        "hot_path": (0x10, False),
        "g_model": (3000, False),
        "counter": (4, False),
        "fast": (0x190, True),
        "_ZN12_GLOBAL__N_112tensor_arenaE": (20000, False),
        "rx_buffer": (0x30, True),
        "tx_buffer": (0x10, True),
    }


def test_gnu_contributions_keep_their_paths_and_never_overlap():
    parts = {part.name: part for part in sample_map("gnu").contributions}
    assert (
        parts[".text._ZN6tflite16Register_SOFTMAXEv"].origin == r"C:\My Libs\libtflm.a(softmax.o)"
    )
    assert parts[".rodata.main.str1.4"].size == 0x10


def test_gnu_in_another_language_and_with_wide_addresses():
    translated = {
        "Archive member included": "Membre d'archive inclu",
        "Memory Configuration": "内存配置",
        " load address": "  加载地址",
        "size before relaxing": "taille avant relaxe",
    }
    wide = re.sub(r"0x(?=\w{8}\b)", "0x00000000", sample_text("gnu"))
    assert sample_map("gnu", translated) == read_map("app.map", wide) == sample_map("gnu")


def test_gnu_flash_may_start_at_zero():
    names = [s.name for s in sample_map("gnu", {"0x0800": "0x0000"}).sections]
    assert names == [s.name for s in sample_map("gnu").sections]


def test_lld_sections_and_script_symbols():
    link_map = sample_map("lld")
    assert layout(link_map) == [
        (".text", 0x08000000, 0x08000000, 0xC08, "xi"),
        (".data", 0x20000000, 0x08000C08, 4, "wi"),
        (".bss", 0x20000010, 0x20000010, 20000, "w"),
        (".dma", 0x20004E30, 0x20004E30, 0x2C, "w"),
        ("._user_heap_stack", 0x20004E60, 0x20004E60, 0x400, "w"),
    ]
    # The value of `_estack` is not printed, and is not made up.
    assert {s.name: s.address for s in link_map.symbols if not s.size} == {
        "_Min_Stack_Size": 1024,
        "_sdata": 0x20000000,
        "_end": 0x20004E30,
    }


def test_armlink_counts_compressed_data_at_its_size_on_each_side():
    link_map = sample_map("armlink")
    assert layout(link_map) == [
        ("ER_IROM1", 0x08000000, 0x08000000, 0xC08, "xi"),
        ("RW_IRAM1 (compressed)", 0x08000C08, 0x08000C08, 0x20, "i"),
        ("RW_IRAM1", 0x20000000, 0x20000000, 0x200, "wi"),
        ("RW_IRAM1", 0x20000200, 0x20000200, 20000, "w"),
        ("ARM_LIB_STACK", 0x20007C00, 0x20007C00, 0x400, "w"),
    ]
    assert link_map.regions == (
        LinkRegion("LR_IROM1", 0x08000000, 0x10000),
        LinkRegion("RW_IRAM1", 0x20000000, 0x7C00),
    )


def test_older_armlink_prints_no_load_addresses():
    text = re.sub(r"Exec base: (\w+), Load base: \w+", r"Base: \1", sample_text("armlink"))
    text = re.sub(r"(?m)^( +0x\w{8}) +(?:0x\w{8}|-|COMPRESSED)(?= +0x)", r"\1", text)
    assert read_map("app.map", text) == sample_map("armlink")
    plain = read_map("app.map", text.replace(", COMPRESSED[0x00000020]", ""))
    assert ("RW_IRAM1", 0x20000000, 0x08000C08, 0x200, "wi") in layout(plain)


def test_a_failed_armlink_map_gives_what_the_program_needs():
    text = re.sub(r"(?s)Image Symbol Table.*anon\$\$obj\.o\n", "", sample_text("armlink"))
    with pytest.raises(InputError, match=r"link failed.* 3,112 B of flash and 21,536 B of RAM"):
        read_map("app.map", text)


def test_iar_sections_and_regions():
    link_map = sample_map("iar")
    assert layout(link_map) == [
        ("P1", 0x08000000, 0x08000000, 0xC0C, "xi"),
        ("P2", 0x20000000, 0x20000000, 4, "wi"),
        ("P2", 0x20000010, 0x20000010, 20000, "w"),
        ("CSTACK", 0x20004E30, 0x20004E30, 0x400, "w"),
    ]
    assert link_map.regions == (
        LinkRegion("P1", 0x08000000, 0x10000),
        LinkRegion("P2", 0x20000000, 0x8000),
        LinkRegion("P2.2", 0x10000000, 0x4000),
    )
    assert symbols(link_map)["CSTACK$$Limit"].address == 0x20005230


def test_what_iar_could_not_place_runs_past_its_range():
    message = """Error[Lp011]: section placement failed
        unable to allocate space for sections/blocks with a total estimated
        minimum size of 0x3'000 bytes (max align 0x8) in
        <[0x2000'0000-0x2000'7fff]> (total uncommitted space 0x2dd0).
Errors: 1"""
    unplaced = sample_map("iar", {"Errors: none": message}).sections[-1]
    assert (unplaced.end - 0x20008000, unplaced.writable) == (0x3000 - 0x2DD0, True)
    with pytest.raises(InputError, match="the link failed"):
        sample_map("iar", {"Errors: none": "Errors: 1"})


@pytest.mark.parametrize(
    ("section", "symbol"),
    [
        (".bss._ZL12tensor_arena", "_ZL12tensor_arena"),
        (".sbss.arena.0", "arena.0"),
        (".bss.NoInit.activation_buf", "activation_buf"),
        (".bss.noinit_arena", "noinit_arena"),
        (".data.rel.ro.local.table", "table"),
        (".data.relay", "relay"),
        ("i.main", "main"),
        (".bss.NoInit", None),
        (".data.rel.ro", None),
        (".text.unlikely", None),
        (".rodata.str1.4", None),
        (".rodata.cst8", None),
        (".bss..L_MergedGlobals", None),
    ],
)
def test_the_symbol_that_a_section_name_spells(section, symbol):
    assert symbol_in(section) == symbol
