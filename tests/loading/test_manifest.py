import json
import shutil

import pytest

from tests.support.command import findings, run
from tests.support.paths import MODELS
from tflm_lint import check

MODEL = MODELS / "case_cnn32_int8.tflite"


def manifest(folder, size, **changes):
    shutil.copy(MODEL, folder / "word.tflite")
    content = {"model": "./word.tflite", "version": 2, "micro": {"tensor_arena_size": size}}
    path = folder / "word.json"
    path.write_text(json.dumps(content | changes, indent=2), "utf-8-sig", newline="\r\n")
    return path


def need(version):
    return check(MODEL, kernels="esp-nn-s3", esp_nn=version).deployments[0].need.minimum


def test_an_arena_sized_on_one_esp_nn_is_judged_on_each(tmp_path):
    (lesser, old), (greater, new) = sorted((need(v), v) for v in ("1.1.2", "1.2.3"))
    assert lesser + 16 < greater
    path = manifest(tmp_path, lesser + 16)
    assert check(path, esp_nn=old).passed
    report = check(path, esp_nn=new)
    (finding,) = [f for f in report.findings if f.level == "error"]
    assert (finding.location.path.endswith("word.json"), finding.location.line) == (True, 5)
    assert '"tensor_arena_size": ' in finding.help
    assert f"{greater:,} B" in report.notes[0].partition("is too small")[2]
    assert f"{lesser:,} B" in report.notes[0].partition("holds")[2]
    assert [file.kind for file in report.inputs] == ["manifest", "model"]


def test_the_target_chooses_the_kernels(tmp_path):
    path = manifest(tmp_path, 4096)
    report = check(path, tmp_path / "word.tflite", target="esp32")
    assert [d.kernels for d in report.deployments] == ["esp-nn"]
    assert findings(report, "arena-too-small")


def test_version_1_has_esphomes_size(tmp_path):
    path = manifest(tmp_path, 0, version=1, micro={}, model="https://example.org/m/word.tflite")
    assert check(path).deployments[0].arena.size == 45_672


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"micro": {}}, "tensor_arena_size must be a number"),
        ({"micro": {"tensor_arena_size": -1}}, "tensor_arena_size must be a number"),
        ({"model": "other.tflite"}, "its model is missing"),
        ({"model": "word.json"}, "is no .tflite file"),
        ({"model": 3}, "not a microWakeWord manifest"),
    ],
)
def test_a_bad_manifest_is_named(tmp_path, changes, cause):
    result = run("check", manifest(tmp_path, 4096, **changes))
    assert (result.code, cause in result.err) == (2, True)
