"""Bounded reads and whole-or-nothing writes."""

import os
import stat
from pathlib import Path

from tflm_lint.core.errors import InputError
from tflm_lint.core.sizes import GIB, MIB

# These lead to a regular file when they are redirected, and that must not be replaced.
_STREAMS = (Path("/dev/stdout"), Path("/dev/stderr"))


def read_bytes(path: Path, limit: int, what: str) -> bytes:
    """The file's content, refused before reading when it is past `limit`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not a regular file")
        if status.st_size > limit:
            spelled = f"{limit // MIB} MiB" if limit < GIB else f"{limit // GIB} GiB"
            raise InputError(f"{path}: larger than the {spelled} limit for {what}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path, limit: int, what: str) -> str:
    try:
        return read_bytes(path, limit, what).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8"
        ) from error


def replace_file(path: Path, text: str) -> None:
    """Write `path` whole, or leave what was there. A device or a pipe is simply written to."""
    content = text.encode(errors="backslashreplace")
    try:
        if (
            path.is_relative_to("/dev/fd")
            or path in _STREAMS
            or (path.exists() and not path.is_file())
        ):
            with path.open("ab") as stream:
                stream.write(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


def _replace(destination: Path, content: bytes) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft = destination.with_name(f".tflm-lint.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)
