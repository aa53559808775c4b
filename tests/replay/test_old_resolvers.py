"""Until mid-2020 a resolver held each version of an operator apart, and filled up in silence."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.command import findings
from tests.support.paths import FIRMWARE
from tflm_lint import check
from tflm_lint.analysis import firmware_facts
from tflm_lint.linked.construction import Resolver

# The model has CONV_2D 3, MAX_POOL_2D 2, RESHAPE 1 and FULLY_CONNECTED 4.
OTHERS = {("MAX_POOL_2D", 2), ("RESHAPE", 1), ("FULLY_CONNECTED", 4)}


def problems(monkeypatch, versions, **fields):
    resolver = Resolver(
        frozenset(name for name, _ in versions),
        versions=frozenset(versions),
        slots_used=len(versions),
        **fields,
    )
    real = firmware_facts.find_interpreters

    def with_resolver(*arguments):
        (found,), skipped = real(*arguments)
        construction = replace(found.construction, resolver=resolver)
        return [replace(found, construction=construction, own=None)], skipped

    monkeypatch.setattr(firmware_facts, "find_interpreters", with_resolver)
    found = findings(check(FIRMWARE / "healthy.elf"), "op-not-registered")
    return [f"{finding.message}; {finding.help}" for finding in found]


def test_the_right_versions_pass(monkeypatch):
    assert problems(monkeypatch, {*OTHERS, ("CONV_2D", 3)}, capacity=4, slots_wanted=4) == []


def test_another_version_is_named_with_the_slots_that_the_range_takes(monkeypatch):
    (text,) = problems(monkeypatch, {*OTHERS, ("CONV_2D", 1)}, capacity=4, slots_wanted=4)
    assert "uses version 3 of CONV_2D, and the firmware registers only version 1" in text
    assert "pass `1, 3`" in text
    assert "`<6>`" in text


def test_a_version_that_found_no_slot_needs_only_a_larger_resolver(monkeypatch):
    fields = {"capacity": 4, "slots_wanted": 6, "refused": frozenset(["CONV_2D"])}
    (text,) = problems(monkeypatch, {*OTHERS, ("CONV_2D", 1)}, **fields)
    assert text.endswith(
        "is full; raise the resolver's capacity to `<6>` (each version takes a slot)"
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("b", "MicroOpResolver<5> is full, and has no room for RESHAPE"),
        ("c", "uses version 2 of CONV_2D, and the firmware registers only version 1"),
    ],
)
def test_published_images_get_their_true_cause(name, cause):
    path = Path(os.environ.get("TFLM_LINT_IMAGES", "")) / f"mbed_k66f_noreshape_{name}.elf"
    if not path.exists():
        pytest.skip("TFLM_LINT_IMAGES names no folder of real firmware images")
    assert cause in findings(check(path), "op-not-registered")[0].message
