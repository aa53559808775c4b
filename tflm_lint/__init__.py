"""Check that a TensorFlow Lite Micro model will load and run, before anyone flashes a board."""

from importlib import import_module
from typing import TYPE_CHECKING

from tflm_lint.core.errors import InputError
from tflm_lint.core.version import __version__

if TYPE_CHECKING:
    from tflm_lint.commands.check import check
    from tflm_lint.report import Finding, Report

__all__ = ["Finding", "InputError", "Report", "__version__", "check"]

# Loaded on first use, so that `tflm-lint --version` and `--help` start at once.
_HOMES = {"check": "commands.check", "Finding": "report", "Report": "report"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
