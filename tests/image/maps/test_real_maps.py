"""Real maps, against the linker's own totals and against the images that they describe."""

import re

import pytest

from tests.support.paths import CORPUS, FIRMWARE, REAL_IMAGES, needs_real_images, needs_shared
from tflm_lint.loading.inputs import read_inputs


def corpus(linker):
    paths = sorted((CORPUS / "maps").glob(f"{linker}_*.map"))
    return pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])


def read(path):
    return read_inputs([path]).firmware, path.read_text()


def total(sections):
    return sum(section.size for section in sections)


@needs_shared
@corpus("gnu")
def test_gnu_sections_are_those_that_the_map_places_in_its_regions(path):
    firmware, text = read(path)
    regions = firmware.link_map.regions
    table = re.findall(r"(?m)^([\w.]+)\s+(0x\w+) +(0x\w+)", text[text.index("Linker script") :])
    rows = [(name, int(address, 16), int(size, 16)) for name, address, size in table]
    expected = [
        (name, address, size)
        for name, address, size in rows
        if size and name != "tbss" and (address or name == "rom_start")
    ]
    assert [(s.name, s.address, s.size) for s in firmware.sections] == expected
    for section in firmware.sections:
        assert any(
            r.origin <= section.address and section.end <= r.origin + r.size for r in regions
        )
    assert 0 < total(firmware.link_map.contributions) <= total(firmware.sections)


@needs_shared
@corpus("lld")
def test_lld_sections_are_those_that_the_map_gives_an_address(path):
    firmware, text = read(path)
    table = re.findall(r"(?m)^ *([1-9a-f]\w*) +\w+ +([1-9a-f]\w*) +\d+ (\S+)$", text)
    expected = [(name, int(address, 16), int(size, 16)) for address, size, name in table]
    assert [(s.name, s.address, s.size) for s in firmware.sections] == expected


@needs_shared
@corpus("armlink")
def test_armlink_totals(path):
    firmware, text = read(path)
    totals = {
        kind: int(size) for kind, size in re.findall(r"Total (\w+) +Size \(.*?\) +(\d+)", text)
    }
    assert total(s for s in firmware.sections if not s.writable) == totals["RO"]
    assert total(s for s in firmware.sections if s.writable) == totals["RW"]
    assert total(s for s in firmware.sections if s.initialised) == totals["ROM"]


@needs_shared
@corpus("iar")
def test_iar_totals(path):
    firmware, text = read(path)
    totals = {"readonly": 0, "readwrite": 0}
    for size, access in re.findall(r"([\d ']+) bytes of (readonly|readwrite)", text):
        totals[access] += int(re.sub(r"\D", "", size))
    assert total(s for s in firmware.sections if s.writable) == totals["readwrite"]
    assert total(s for s in firmware.sections if not s.writable) == totals["readonly"]


def assert_map_shows_what_the_image_holds(path):
    def memory(sections):
        return {(s.address, s.size, s.initialised, s.load_address) for s in sections}

    firmware = read_inputs([path]).firmware
    assert memory(firmware.link_map.sections) == memory(firmware.sections)
    for symbol in firmware.link_map.symbols:
        real = firmware.symbol(symbol.name)
        is_object = real and real.kind == "object" and real.address == symbol.address
        # The script may define a symbol anew, as ESP-IDF's do for ROM, and that gives it no size.
        if is_object and real.size and symbol.kind != "other":
            assert real.size <= symbol.size if symbol.size_is_bound else real.size == symbol.size


def test_a_fixture_map_agrees_with_its_image():
    assert_map_shows_what_the_image_holds(FIRMWARE / "healthy.elf")


@needs_real_images
def test_real_maps_agree_with_their_images():
    images = [path for path in REAL_IMAGES.glob("*.elf") if path.with_suffix(".map").exists()]
    assert images
    for path in images:
        assert_map_shows_what_the_image_holds(path)
