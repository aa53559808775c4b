import re

import pytest

from scripts.rule_pages import FOLDER, pages
from tflm_lint.rules.catalogue import all_rules


def test_the_pages_are_current():
    written = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.md")}
    assert written == pages(), "run `python -m scripts.rule_pages`"


@pytest.mark.parametrize("name", all_rules())
def test_a_page_says_what_why_and_how(name):
    headings = re.findall(r"^## (.+)", all_rules()[name].manual, re.MULTILINE)
    assert headings == ["What it does", "Why it matters", "What a pass rests on", "Example"]
