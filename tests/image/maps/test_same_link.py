from dataclasses import replace

import pytest

from tests.support.maps import sample_map
from tflm_lint.image.firmware import Architecture, Firmware
from tflm_lint.image.maps.same_link import difference


def image_of(linker):
    link_map = sample_map(linker)
    return Firmware("app.elf", Architecture("arm"), link_map.sections, link_map.symbols)


@pytest.mark.parametrize(
    ("linker", "edits", "cause"),
    [
        ("gnu", {"0x4e60": "0x4e70"}, "it has no .bss of 20,064 B at 0x20000030"),
        ("gnu", {"0x20008000": "0x20010000"}, "it has _estack at another address, 0x20010000"),
        ("iar", {"0x800'0050": "0x800'0054"}, "it has g_model at another address, 0x08000054"),
        (
            "armlink",
            {" 20000 ": " 19990 "},
            "it gives _ZN12_GLOBAL__N_112tensor_arenaE another size, 19,990 B",
        ),
    ],
)
def test_the_first_difference_is_named(linker, edits, cause):
    assert difference(image_of(linker), sample_map(linker)) is None
    assert difference(image_of(linker), sample_map(linker, edits)) == cause


def test_a_stripped_image_is_matched_by_its_sections_where_the_map_lists_them():
    assert difference(replace(image_of("lld"), symbols=()), sample_map("lld")) is None
    stripped = replace(image_of("iar"), symbols=())
    assert difference(stripped, sample_map("iar")) == "the two have no symbol in common"
