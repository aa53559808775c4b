import subprocess

import pytest

from tests.support.command import run
from tests.support.paths import MODELS, needs_program

MODEL = MODELS / "op_add_int8.tflite"


@pytest.mark.parametrize("name", ["kws.cc", "kws.c", "kws.h"])
def test_the_array_is_the_model_and_raises_no_finding(tmp_path, name):
    assert run("embed", MODEL, "-o", tmp_path / name, "--name", "g_kws").code == 0
    report, original = (run("check", f, "--format", "json").json for f in (tmp_path / name, MODEL))
    model = report["deployments"][0]["model"]
    assert (model["name"], model["sha256"]) == ("g_kws", original["inputs"][0]["sha256"])
    statuses = {result["rule"]: result["status"] for result in report["rules"]}
    assert {statuses[f"model-{rule}"] for rule in ("in-ram", "misaligned", "invalid")} == {"passed"}


@needs_program("gcc", "g++")
@pytest.mark.parametrize("user", ["main.c", "main.cc"])
@pytest.mark.parametrize("name", ["kws.cc", "kws.c", "kws.h"])
def test_c_and_cpp_can_each_use_it(tmp_path, name, user):
    run("embed", MODEL, "-o", tmp_path / name)
    test = f"(size_t)g_model % 16 || g_model_len != {MODEL.stat().st_size} || g_model[4] != 'T'"
    (tmp_path / user).write_text(
        f'#include <stddef.h>\n#include "kws.h"\nint main() {{ return {test}; }}\n'
    )
    sources = [file for file in (user, name) if not file.endswith(".h")]
    subprocess.run(
        ["gcc", "-Wall", "-Wextra", "-pedantic", "-Werror", *sources], cwd=tmp_path, check=True
    )
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


def test_a_header_of_the_users_is_kept(tmp_path):
    header = tmp_path / "model.h"
    header.write_text(text := "// Mine.\nextern const unsigned char g_model[];\n")
    assert run("embed", MODEL, "-o", tmp_path / "model.cc").code == 0
    refused = run("embed", MODEL, "-o", tmp_path / "model.cc", "--name", "g_other")
    assert (refused.code, header.read_text()) == (2, text)
    assert "g_other" not in (tmp_path / "model.cc").read_text()


@pytest.mark.parametrize(
    ("model", "output", "name", "cause"),
    [
        (MODEL, "m.cc", "a-b", "not a name"),
        (MODEL, "m.cc", "class", "not a name"),
        (MODEL, "m.txt", "g", "must end in"),
        (MODEL, 'a"b.cc', "g", "#include cannot name"),
        (MODELS / "arena.tsv", "m.cc", "g", "neither"),
    ],
)
def test_bad_input_leaves_the_output_as_it_was(tmp_path, model, output, name, cause):
    (tmp_path / output).write_text("old")
    result = run("embed", model, "-o", tmp_path / output, "--name", name)
    assert (result.code, cause in result.err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
