import json
from dataclasses import replace
from functools import cache

import jsonschema
import pytest

from tests.support.command import run
from tests.support.paths import CORPUS, MODELS, ROOT, needs_shared
from tflm_lint import check
from tflm_lint.output.formats import render_check
from tflm_lint.report import Location

IMAGES = {f"{p.parent.name}/{p.stem}": p for p in sorted((ROOT / "fixtures").rglob("*.elf"))}


@cache
def sarif_of(name):
    return run("check", IMAGES[name], "--format", "sarif", "--source-root", ROOT).json


@needs_shared
def test_every_fixture_is_valid_against_the_official_schema():
    schema = json.loads((CORPUS / "sarif-schema-2.1.0.json").read_bytes())
    validator = jsonschema.validators.validator_for(schema)(schema)
    assert [
        error.message for name in IMAGES for error in validator.iter_errors(sarif_of(name))
    ] == []


@pytest.mark.parametrize("name", IMAGES)
def test_githubs_rules(name):
    (log,) = sarif_of(name)["runs"]
    assert log["automationDetails"]["id"].endswith("/")
    rules = log["tool"]["driver"]["rules"]
    for rule in rules:
        assert rule["shortDescription"]["text"]
        assert rule["help"]["text"]
        assert 0 < len(rule["fullDescription"]["text"]) <= 1024
        assert "properties" not in rule
    for result in log["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert result["level"] in ("error", "warning", "note")
        assert result["message"]["text"]
        (location,) = (entry["physicalLocation"] for entry in result["locations"])
        assert set(location["region"]) == {"startLine", "startColumn", "endLine", "endColumn"}
        assert location["artifactLocation"]["uri"].startswith("fixtures/")
        assert (ROOT / location["artifactLocation"]["uri"]).is_file()


def test_a_result_points_at_the_arenas_name():
    (result,) = sarif_of("firmware/arena_too_small")["runs"][0]["results"]
    location = result["locations"][0]["physicalLocation"]
    region = location["region"]
    lines = (ROOT / location["artifactLocation"]["uri"]).read_text().splitlines()
    line = lines[region["startLine"] - 1]
    assert line[region["startColumn"] - 1 : region["endColumn"] - 1] == "tensor_arena"


def test_a_stack_finding_has_its_path_as_a_code_flow():
    results = [r for name in IMAGES for r in sarif_of(name)["runs"][0]["results"]]
    overflow = next(result for result in results if result["ruleId"] == "stack-overflow")
    steps = overflow["codeFlows"][0]["threadFlows"][0]["locations"]
    assert len(steps) > 1
    assert all(step["location"]["message"]["text"].endswith(" B") for step in steps)


def test_variants_have_their_own_category():
    model = MODELS / "case_mnist_int8.tflite"
    (log,) = run("check", model, "--format", "sarif", "--category", "rev-b").json["runs"]
    assert log["automationDetails"]["id"] == "tflm-lint/rev-b/"


@pytest.mark.parametrize(
    ("path", "base"), [("/home/a b/main.cc", "file:///"), ("C:/home/a b/main.cc", "file:///C:/")]
)
def test_a_source_outside_the_repository_still_has_a_relative_uri(path, base):
    report = check(IMAGES["firmware/arena_too_small"])
    report = replace(report, findings=(replace(report.findings[0], location=Location(path)),))
    (log,) = json.loads(render_check("sarif", report))["runs"]
    artifact = log["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]
    assert artifact["uri"] == "home/a%20b/main.cc"
    assert log["originalUriBaseIds"][artifact["uriBaseId"]] == {"uri": base}
