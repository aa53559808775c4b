import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import MODELS, ROOT, needs_program

PROJECT = """\
cmake_minimum_required(VERSION 3.18)
project(app C)
include(tflm-lint.cmake)
add_executable(app main.c)
add_custom_target(flash COMMAND echo FLASHED DEPENDS app)
tflm_lint(app --arena-size {size})
"""


@needs_program("cmake", "make", "cc")
@pytest.mark.parametrize(("size", "builds"), [("16K", True), ("1K", False)])
@pytest.mark.parametrize("goal", ["all", "flash"])
def test_the_recipe_gates_the_build(tmp_path, size, builds, goal):
    model = ",".join(map(str, (MODELS / "case_mnist_int8.tflite").read_bytes()))
    (tmp_path / "main.c").write_text(
        f"_Alignas(16) const unsigned char g_model[] = {{{model}}};\n"
        "int main(int count, char **arguments) { return g_model[count]; }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(size=size))
    # A host program links no TFLM, so only its arena can be judged.
    (tmp_path / "tflm-lint.toml").write_text('[rules]\nop-not-registered = "off"\n')
    shutil.copy(ROOT / "examples" / "cmake" / "tflm-lint.cmake", tmp_path)
    search = f"-DCMAKE_PROGRAM_PATH={Path(sys.executable).parent}"
    subprocess.run(["cmake", "-B", "build", search], cwd=tmp_path, check=True, capture_output=True)
    result = subprocess.run(
        ["cmake", "--build", "build", "--target", goal],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (result.returncode == 0) == builds, result.stdout
    assert ("error[arena-too-small]" in result.stdout) != builds
    assert ("FLASHED" in result.stdout) == (builds and goal == "flash")
