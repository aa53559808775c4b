"""JSON, for scripts and as a baseline."""

import json
import re
from collections.abc import Callable
from typing import Any

from tflm_lint.report import plain

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def render(report: object) -> str:
    return dumps(plain(report))


def dumps(value: object, default: Callable[[Any], Any] | None = None) -> str:
    """JSON that any parser reads, and that is safe to print in a CI log."""
    text = json.dumps(value, default=default, indent=2)
    if r"\ud" in text:
        # A file name that is not UTF-8 leaves half a surrogate pair, which strict parsers refuse.
        raw = json.dumps(value, default=default, ensure_ascii=False)
        spelt = _SURROGATE.sub(lambda half: rf"\\u{ord(half[0]):04x}", raw)
        text = json.dumps(json.loads(spelt), indent=2)
    # CI runners obey `##[` anywhere in a line. The escape reads back as the same text.
    return text.replace("##[", r"##\u005b") + "\n"
