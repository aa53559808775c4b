"""A name stays text in every format."""

import re
import shutil
from dataclasses import fields, is_dataclass, replace
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import click
import pytest
from markdown_it import MarkdownIt

from tests.support.command import run
from tests.support.paths import FIRMWARE, MODELS
from tflm_lint import check
from tflm_lint.commands.arena import explain_arena
from tflm_lint.output.formats import render_arena, render_check
from tflm_lint.report import Change, Frame, WaivedFinding

NAME = '<script>"a|b::c%0A{0}\n::error::x\x1b]0;y\x07 ##[z] `<i>` [l](//e) *e* _u_ ?\\'
USER_FIELDS = {
    *("name", "path", "message", "help", "label", "notes", "reason", "function", "origin"),
    *("source_line", "steps", "causes", "assumptions", "category", "operator", "source"),
}


def poisoned(value, is_user_text=False):
    """`value` with the name appended to all the text that can come from a user."""
    if is_dataclass(value) and type(value).__name__ != "Tool":
        names = [field.name for field in fields(value)]
        return replace(value, **{n: poisoned(getattr(value, n), n in USER_FIELDS) for n in names})
    if isinstance(value, tuple):
        return tuple(poisoned(item, is_user_text) for item in value)
    return value + NAME if is_user_text and isinstance(value, str) else value


@pytest.fixture(scope="module")
def reports():
    report = check(FIRMWARE / "arena_too_small.elf")
    finding = replace(report.findings[0], notes=("n",), call_path=(Frame("f", 8),))
    report = replace(
        report,
        findings=(finding,),
        waived=(WaivedFinding(finding, "why"),),
        changes=(Change("arena", "m", 1, 2, ("cause",)),),
        category="variant",
    )
    return report, poisoned(report)


def skeleton(markup):
    """The elements and attribute names of a page."""
    seen = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: seen.append((tag, [*dict(attributes)]))
    parser.feed(markup)
    return [entry for entry in seen if entry[0] != "code"]


def test_text(reports):
    hostile = click.unstyle(render_check("text", reports[1]))
    assert not re.search(r"[\x1b\x07]|^\s*::|##\[", hostile, re.MULTILINE)
    assert r"{0}\n::error::x\x1b" in hostile


def test_workflow_commands(reports):
    command, _ = render_check("github", reports[1]).splitlines()
    properties, message = re.fullmatch(r"::error (.*?)::(.*)", command).groups()
    names = [entry.partition("=")[0] for entry in properties.split(",")]
    assert names == ["file", "line", "col", "endColumn", "title"]
    assert "a|b::c%0A{0}\n::error::x" in unquote(message)
    assert "\x1b" not in command


def test_markdown(reports):
    markdown = MarkdownIt("gfm-like", {"linkify": False})
    clean, hostile = (markdown.render(render_check("markdown", report)) for report in reports)
    assert skeleton(hostile) == skeleton(clean)
    assert "&lt;script&gt;&quot;a|b::c%0A{0}" in hostile


def test_html(reports):
    clean, hostile = (render_check("html", report) for report in reports)
    assert skeleton(hostile) == skeleton(clean)
    assert "&lt;script&gt;" in hostile


def test_sarif(reports):
    log = render_check("sarif", reports[1])
    assert "a|b::c%0A{{0}}" in log
    assert "[l](//e)" not in log
    assert "%3Cscript%3E" in log


def test_the_arena_formats():
    clean = explain_arena(MODELS / "case_mnist_int8.tflite", None, "reference", *[None] * 5)
    own = replace(clean.registrations[0], add_call=None)
    clean = replace(clean, registrations=(own,))
    hostile = poisoned(clean)
    ElementTree.fromstring(render_arena("svg", hostile))
    assert skeleton(render_arena("svg", hostile)) == skeleton(render_arena("svg", clean))
    for name in ("text", "header"):
        rendered = click.unstyle(render_arena(name, hostile))
        assert rendered.count("\n") == render_arena(name, clean).count("\n")
        assert "\x1b" not in rendered
    assert "\\\n" not in render_arena("header", hostile)


def test_a_real_file_name_survives_json_and_error_lines(tmp_path):
    path = tmp_path / NAME.replace("/", "")
    assert len(run("check", path).err.splitlines()) == 1
    shutil.copy(MODELS / "case_mnist_int8.tflite", path)
    options = ["check", path, "--arena-size", "1K", "--format"]
    assert run(*options, "json").json["findings"][0]["model"] == str(path)
    assert "\n" not in run(*options, "gitlab").json[0]["description"]
