import os
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from tests.support.elf_builder import ALLOC, EXECUTE, FLASH, ElfBuilder
from tests.support.loading import read_image
from tflm_lint.linked.namespace import tflm_name
from tflm_lint.linked.tflm import LinkedTflm
from tflm_lint.runtime.revisions.dates import Period
from tflm_lint.runtime.revisions.signs import SIGNS

KEEPS_VIRTUALS = "GreedyMemoryPlanner::PrintMemoryPlan()"
REFUSAL = "FullyConnected per-channel quantization not yet supported. Please set"


def age_of(members=(), messages=(), path="app.elf", namespace="tflite"):
    text = "\0".join(messages).encode() + bytes(8)
    builder = ElfBuilder().section(".text", FLASH, text, ALLOC | EXECUTE)
    for member in members:
        builder.symbol(f"{namespace}::{member}", FLASH, 4, "function")
    return LinkedTflm(builder.read(path)).age


def days(age):
    return "..".join(str(day or "") for day in age.period)


@pytest.mark.parametrize(
    ("members", "messages", "period"),
    [
        ([], [], ".."),
        (["MicroGraph::InvokeSubgraph(int)"], [], "2021-05-13..2023-09-11"),
        (["MicroGraph::InvokeSubgraph(int)", KEEPS_VIRTUALS], [], "2021-05-13..2023-05-26"),
        (["MicroContext::A()", "SimpleMemoryAllocator::B()"], [], "2022-01-08..2022-07-07"),
        (
            [],
            ["Failed to resize buffer.", "(number %df) failed to prepare"],
            "2022-03-08..2025-08-22",
        ),
        ([], ["fully_connected.cc"], "..2024-05-29"),
        ([], ["fully_connected.cc", REFUSAL], "2024-05-29..2024-09-27"),
        ([], ["fully_connected.cc", "per_channel_quantization_size"], "2024-09-27.."),
    ],
)
def test_the_period_is_what_all_the_signs_allow(members, messages, period):
    assert days(age_of(members, messages)) == period


def test_the_evidence_names_the_sign_at_each_end():
    assert age_of(["MicroContext::A()", "SimpleMemoryAllocator::B()"]).evidence == (
        "since 2022-01-08 (it has the class MicroContext)",
        "before 2022-07-07 (it has the class SimpleMemoryAllocator)",
    )


def test_an_old_kernel_in_a_fork_does_not_outrank_the_interpreter():
    age = age_of(["AllOpsResolver::A()"], ["fully_connected.cc", "request exceeds limit"])
    assert days(age) == "2026-02-11.."


def test_the_namespace_micro_is_newer_than_the_modelled_revision():
    age = age_of(["MicroInterpreter::Invoke()"], namespace="tflite::micro")
    assert days(age) == "2026-08-21.."


def test_no_sign_has_an_empty_period():
    assert not [sign for sign in SIGNS if sign.period.is_empty or sign.period == Period()]


@pytest.mark.parametrize(
    ("day", "answer"), [(1, True), (10, True), (11, None), (19, None), (20, False)]
)
def test_a_period_has_a_change_lacks_it_or_may_have_it(day, answer):
    assert Period(date(2024, 5, 10), date(2024, 5, 20)).is_since(date(2024, 5, day)) is answer


@pytest.mark.parametrize(
    "namespace", ["tflite", "tflite::micro", "tflite_micro", "vendor::tflite", "acme", "a::b"]
)
@pytest.mark.parametrize(
    "member", ["MicroInterpreter::Invoke", "RecordingMicroAllocator::Create", "MicroGraph::X"]
)
def test_any_namespace_gives_the_same_member(namespace, member):
    assert tflm_name(f"{namespace}::{member}()") == member


@pytest.mark.parametrize(
    "name", ["app::MicroInterpreterWrapper::Run()", "Run(tflite::Model const*)", "my_tflite_model"]
)
def test_an_application_name_is_not_taken_for_tflm(name):
    assert tflm_name(name) is None


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("mbed_k66f_gesture_a.elf", "..2020-07-01"),
        ("stm32l432_sine_debug.elf", "2020-05-01..2021-05-11"),
        ("rp2040_hello_world.elf", "2023-09-11..2024-12-10"),
    ],
)
def test_published_images_are_dated_also_when_stripped(name, period):
    path = Path(os.environ.get("TFLM_LINT_IMAGES", "")) / name
    if not path.exists():
        pytest.skip("TFLM_LINT_IMAGES names no folder of real firmware images")
    image = read_image(path)
    age, stripped = LinkedTflm(image).age, LinkedTflm(replace(image, symbols=())).age
    assert days(age) == period
    assert not (age.period & stripped.period).is_empty
