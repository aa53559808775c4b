"""The whole output of the command. `pytest --snapshot-update` rewrites it: read what changes."""

import json

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.support.command import run
from tests.support.paths import ROOT
from tflm_lint import __version__
from tflm_lint.rules.catalogue import all_rules

IMAGES = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("fixtures/*/*.elf"))
FIRMWARE = "fixtures/firmware"
MODEL = "fixtures/models/case_cnn32_int8.tflite"
BOARD = "--target nucleo-f411re"

COMMANDS = {
    "map_alone": f"check {FIRMWARE}/healthy.map",
    "map_of_failed_link": f"check {FIRMWARE}/region_overflow.map",
    "no_replay": f"check {FIRMWARE}/arena_too_small.elf --no-replay",
    "no_replay_two_models": f"check {FIRMWARE}/two_models.elf --no-replay",
    "folded_path": f"check {FIRMWARE}/stack_overflow.elf",
    "folded_stacks": "check fixtures/stack/tasks_m4f_os.elf",
    "note": f"check {FIRMWARE}/arena_oversized.elf",
    "quiet": f"check {FIRMWARE}/arena_too_small.elf --quiet",
    "strict": f"check {FIRMWARE}/lto.elf --strict",
    "stale_model": f"check {FIRMWARE}/healthy.elf {MODEL}",
    "wrong_board": f"check {FIRMWARE}/healthy.elf --target pico",
    "baseline": f"check {FIRMWARE}/two_models.elf --baseline tests/released/0.1/baseline.json",
    "model_alone": f"check {MODEL}",
    "model_and_board": f"check {MODEL} {BOARD} --arena-size 8K",
    "no_model_in_source": f"check {FIRMWARE}/src/apps/healthy.cc",
    "arena_on_every_library": f"arena {MODEL}",
    "explain": "explain",
    "targets": "targets pico",
    **{
        f"arena_as_{name}": f"arena {MODEL} {BOARD} --format {name}"
        for name in ("text", "json", "header", "svg")
    },
    **{
        f"{image}_as_{name}": f"check {FIRMWARE}/{image}.elf {BOARD} --format {name}"
        for image in ("healthy", "arena_too_small", "stack_overflow")
        for name in ("json", "sarif", "markdown", "github", "gitlab", "html")
    },
}


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture
def expected(snapshot, monkeypatch):
    monkeypatch.chdir(ROOT)
    return snapshot.use_extension(TextFile)


def transcript(command):
    result = run(*command.split())
    text = f"$ tflm-lint {command}\n{result.out}{result.err}exit {result.code}\n"
    # SARIF repeats each rule's page, which `rules/` already pins.
    for rule in all_rules().values():
        text = text.replace(json.dumps(rule.manual), '"PAGE"')
    return text.replace(__version__, "VERSION")


@pytest.mark.parametrize("image", IMAGES, ids=lambda path: "-".join(path[:-4].split("/")[1:]))
def test_image(image, expected):
    assert transcript(f"check {image} --verbose") == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_command(name, expected):
    assert transcript(COMMANDS[name]) == expected
