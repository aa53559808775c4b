"""Real firmware against what is known of it. `TFLM_LINT_IMAGES` names the folder of images."""

import re

import pytest

from tests.support.command import run
from tests.support.loading import read_image, read_table
from tests.support.paths import CORPUS, REAL_IMAGES, needs_real_images
from tests.support.replaying import replayed

pytestmark = needs_real_images

TABLE = CORPUS / "firmware.tsv"
ROWS = read_table(TABLE) if TABLE.exists() else []
MORE_ROWS = read_table(CORPUS / "images.tsv") if TABLE.exists() else []
JUDGE_THE_MODEL = ("op-", "model-", "arena-", "scratch-", "shape-", "resource-", "abi-")


def present(row):
    if not (REAL_IMAGES / row["name"]).exists():
        pytest.skip(f"{row['name']} is not in {REAL_IMAGES}")
    return row


@pytest.fixture(params=ROWS, ids=lambda row: row["name"])
def row(request):
    return present(request.param)


def report_of(row, *options):
    return run("check", REAL_IMAGES / row["name"], "--format", "json", *options).json


def expected_errors(row):
    return {rule for rule in row["findings"].split() if rule.startswith("op-")}


@pytest.mark.parametrize("options", [(), ("--no-replay",)], ids=["replay", "static"])
def test_the_known_facts_are_found_and_no_error_is_invented(row, options):
    report = report_of(row, *options)
    (deployment,) = report["deployments"]
    assert deployment["model"]["size"] == int(row["model_size"])
    assert deployment["arena"]["size"] == int(row["arena_size"])
    # Without replay an old runtime's need is an estimate, by which no arena is called oversized.
    listed = set(row["findings"].split()) - ({"arena-oversized"} if options else set())
    assert listed <= {finding["rule"] for finding in report["findings"]}
    errors = {finding["rule"] for finding in report["findings"] if finding["level"] == "error"}
    assert {rule for rule in errors if rule.startswith(JUDGE_THE_MODEL)} == expected_errors(row)


def test_arm_and_risc_v_images_are_replayed_to_the_known_minimum(row):
    firmware = read_image(REAL_IMAGES / row["name"])
    result = replayed(firmware)
    if firmware.architecture.machine not in ("arm", "riscv"):
        assert result.skipped
        return
    (interpreter,) = result.interpreters
    assert interpreter.embedded.allocates == (not expected_errors(row))
    if row["minimum"]:
        need = report_of(row)["deployments"][0]["need"]
        assert (need["minimum"], need["basis"]) == (int(row["minimum"]), "replayed")


def sizes(cell):
    return sorted(int(size) for size in cell.split("+") if size)


def true_errors(row):
    """A pattern for the rules that the table's note says must fail."""
    if row["note"].startswith("No TFLM"):
        return ["model-not-found"]
    patterns = ["stack-overflow"] if row["storage"] == "stack" else []
    return patterns + (["op-.*"] if re.search("is full|wants version", row["note"]) else [])


@pytest.mark.parametrize("row", MORE_ROWS, ids=lambda row: row["name"])
def test_flash_images_and_other_sdks_give_the_listed_facts_and_no_false_error(row):
    report = report_of(present(row))
    errors = {finding["rule"] for finding in report["findings"] if finding["level"] == "error"}
    for pattern in true_errors(row):
        assert any(re.fullmatch(pattern, rule) for rule in errors)
    assert not {r for r in errors if not any(re.fullmatch(p, r) for p in true_errors(row))}
    for rule in re.findall(r"([a-z-]+) must fire", row["note"]):
        assert rule in {finding["rule"] for finding in report["findings"]}
    if not row["model_size"]:
        return
    deployments = report["deployments"]
    assert sorted(d["model"]["size"] for d in deployments) == sizes(row["model_size"])
    assert errors or all(d["need"]["minimum"] for d in deployments)
    if row["map"] or row["name"].endswith(".elf"):
        assert sorted(d["arena"]["size"] for d in deployments) == sizes(row["arena_size"])
        assert {d["arena"]["storage"] for d in deployments} == {row["storage"]}
    if row["map"]:
        assert {d["need"]["basis"] for d in deployments} == {"replayed"}
        statuses = {result["rule"]: result["status"] for result in report["rules"]}
        assert statuses["op-not-registered"] == statuses["op-unsupported"] == "passed"
        assert any(stack["worst_case"] and stack["size"] for stack in report["stacks"])
