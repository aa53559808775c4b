"""The one error that users are meant to see."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class InputError(Exception):
    """The tool cannot do its job. The message is one line that names the file and the cause."""


def parse_option(flag: str, value: str | int | None, parse: Callable[[str], T]) -> T | None:
    """`value` as `parse` reads it, with a complaint that names the flag."""
    try:
        return None if value is None else parse(str(value))
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error
