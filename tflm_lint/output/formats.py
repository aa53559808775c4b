"""The output formats. Each is a module with a `render` function, loaded when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tflm_lint.arena_report import ArenaReport
    from tflm_lint.report import Report
    from tflm_lint.shrink.report import ShrinkReport

CHECK_FORMATS = {
    "text": "text",
    "json": "json_report",
    "sarif": "sarif",
    "github": "github",
    "gitlab": "gitlab",
    "markdown": "markdown",
    "html": "signoff",
}
ARENA_FORMATS = {"text": "arena_text", "json": "json_report", "header": "header", "svg": "svg"}
SHRINK_FORMATS = {"text": "shrink_text", "json": "json_report"}


def render_check(
    name: str, report: "Report", detail: str = "normal", width: int | None = None
) -> str:
    """Text comes with colour codes, which the caller strips unless it writes to a terminal.

    `detail` is "quiet", "normal" or "verbose". It and the terminal's `width` shape only text.
    """
    return _render(CHECK_FORMATS[name], report, *((detail, width) if name == "text" else ()))


def render_arena(name: str, report: "ArenaReport") -> str:
    return _render(ARENA_FORMATS[name], report)


def render_shrink(name: str, report: "ShrinkReport") -> str:
    return _render(SHRINK_FORMATS[name], report)


def _render(module: str, *arguments: object) -> str:
    return str(import_module(f"tflm_lint.output.{module}").render(*arguments))
