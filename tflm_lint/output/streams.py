"""Standard output and standard error, either of which may be full, closed or slow."""

import os
import sys
from contextlib import suppress
from typing import TextIO

import click

from tflm_lint.core.errors import InputError
from tflm_lint.output.printable import printable


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def terminal_width() -> int | None:
    """None where output goes to a file or a pipe."""
    import shutil

    return shutil.get_terminal_size().columns if is_terminal(sys.stdout) else None


def show(text: str) -> None:
    """Print all of `text`, or fail. It is coloured only on a terminal, and always UTF-8."""
    coloured = is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")
    _write((text if coloured else click.unstyle(text)).encode())


def show_diff(diff: bytes) -> None:
    """A program gets the files' own bytes, and a terminal gets harmless ones."""
    if is_terminal(sys.stdout):
        lines = (line.decode(errors="replace").expandtabs(4) for line in diff.splitlines())
        diff = "".join(f"{printable(line)}\n" for line in lines).encode()
    _write(diff)


def _write(content: bytes) -> None:
    if sys.stdout is None:
        return
    rest = memoryview(content)
    try:
        # An unbuffered stream may take only a part, and reports the error at the next write.
        while rest:
            rest = rest[sys.stdout.buffer.write(rest) or 0 :]
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout)
        # A reader such as `head` may leave early, which changes neither the verdict nor the files.
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"standard output: cannot write: {error.strerror}") from error


def complain(*lines: str) -> None:
    """Write to standard error. If that fails there is nobody to tell, and the exit code stands."""
    try:
        for line in lines:
            click.echo(printable(line), err=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """What stays in the buffer would fail again at exit, and change the exit code."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
