import subprocess
import zlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.loading import read_image
from tests.support.paths import FIRMWARE, needs_program
from tflm_lint.image.dwarf.declarations import Declarations
from tflm_lint.report import Location

ARENA = "_ZL12tensor_arena"
SOURCE = """#include "model.h"
namespace {
char arena[64];
}
const char model[] = {1, 2};
struct App { char* Run(); };
char* App::Run() {
  static char scratch[32];
  return model[0] ? arena : scratch;
}
"""


def arena_of(image):
    return Declarations(image).of(image.symbol(ARENA))


HEALTHY = read_image(FIRMWARE / "healthy.elf")


@pytest.mark.parametrize("name", ["healthy", "clang", "lto", "rv32"])
def test_a_variable_is_found_whoever_compiled_it(name):
    found = arena_of(read_image(FIRMWARE / f"{name}.elf"))
    lines = (FIRMWARE / "src" / "apps" / "healthy.cc").read_text().splitlines()
    assert found.path.endswith("apps/healthy.cc")
    assert "tensor_arena[" in lines[found.line - 1]


def test_another_name_at_the_same_address_is_not_taken_for_it():
    assert Declarations(HEALTHY).of(HEALTHY.symbol(ARENA)._replace(name="alias")) is None


@pytest.mark.parametrize(("prefix", "flagged"), [(".debug_", True), (".zdebug_", False)])
def test_compressed_sections_are_read(prefix, flagged):
    data, places = HEALTHY.data, {}
    for name, (offset, size, _) in HEALTHY.debug_sections.items():
        packed = bytes(12) + zlib.compress(HEALTHY.data[offset : offset + size])
        places[name.replace(".debug_", prefix)] = len(data), len(packed), flagged
        data += packed
    assert arena_of(replace(HEALTHY, data=data, debug_sections=places)) == arena_of(HEALTHY)


@given(
    st.sampled_from([".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges"]),
    st.dictionaries(st.floats(0, 0.999), st.integers(0, 255), min_size=1, max_size=40),
)
def test_corrupt_debug_information_gives_a_line_or_nothing(section, changes):
    data = bytearray(HEALTHY.data)
    offset, size, _ = HEALTHY.debug_sections[section]
    for share, value in changes.items():
        data[offset + int(share * size)] = value
    declarations = Declarations(replace(HEALTHY, data=bytes(data)))
    assert all(found.line >= 1 for found in filter(None, map(declarations.of, HEALTHY.symbols)))


@pytest.mark.parametrize("version", [2, 3, 4, 5])
@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param(["arm-none-eabi-g++"], marks=needs_program("arm-none-eabi-g++")),
        pytest.param(
            ["clang++", "--target=armv7m-none-eabi", "-fuse-ld=lld", "-fno-exceptions"],
            marks=needs_program("clang++", "ld.lld"),
        ),
    ],
    ids=["gcc", "clang"],
)
def test_every_version_names_the_definitions(tmp_path, compiler, version):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "model.h").write_text("extern const char model[];\n")
    (tmp_path / "src" / "app.cc").write_text(SOURCE)
    flags = [f"-gdwarf-{version}", f"-fdebug-prefix-map={tmp_path}=C:\\build\\..\\app", "-mthumb"]
    link = ["-nostdlib", "-Wl,-e,0", "src/app.cc", "-o", "app.elf"]
    subprocess.run([*compiler, *flags, *link], cwd=tmp_path, check=True)
    image = read_image(tmp_path / "app.elf")
    lines = {"arena": 3, "model": 5, "App::Run": 7, "scratch": 8}
    found = {name: Declarations(image).of(image.symbols_called(name)[0]) for name in lines}
    assert found == {name: Location("C:/app/src/app.cc", line) for name, line in lines.items()}
