"""A pull request, played in a scratch repository with a real compiler."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.command import run
from tests.support.paths import ROOT, needs_program
from tests.support.repository import commit_all

IMAGE = "fixtures/firmware/healthy.elf"
MAIN = Path("fixtures/firmware/src/apps/healthy.cc")
MODEL = Path("fixtures/firmware/src/models/digits.cc")


def build_and_check(*options):
    subprocess.run([sys.executable, "fixtures/build.py", "healthy"], check=True)
    outputs = ["--output=sarif=gate.sarif", "--output=markdown=summary.md"]
    code = run("check", IMAGE, "--target=nucleo-f411re", *outputs, *options).code
    return code, json.loads(Path("gate.sarif").read_text())["runs"][0]["results"]


@needs_program("git", "arm-none-eabi-g++")
def test_a_larger_model_fails_until_the_printed_fix_is_applied(tmp_path, monkeypatch):
    project = tmp_path / "my project"
    shutil.copytree(ROOT / "fixtures", project / "fixtures", ignore=shutil.ignore_patterns("*.elf"))
    monkeypatch.chdir(project)
    commit_all(project, "Start")
    assert build_and_check("--output=json=baseline.json") == (0, [])

    MODEL.write_text(MODEL.read_text().replace("case_mnist_int8", "case_cnn32_int8"))
    commit_all(project, "Retrain")
    code, results = build_and_check("--baseline=baseline.json")
    assert code == 1
    assert {result["ruleId"] for result in results} == {
        "arena-too-small",
        "memory-regression",
        "model-interface-changed",
    }
    assert "changes only the model" in Path("summary.md").read_text()
    location = results[0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == MAIN.as_posix()
    lines, line = MAIN.read_text().splitlines(), location["region"]["startLine"] - 1
    assert "tensor_arena[9 * 1024]" in lines[line]

    run("check", IMAGE, "--target=nucleo-f411re", "--fix")
    commit_all(project, "Enlarge the arena")
    assert build_and_check("--strict") == (0, [])
