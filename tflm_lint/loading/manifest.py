"""A microWakeWord manifest, from which ESPHome takes a model and the size of its arena."""

import json
import os
import re
from pathlib import Path

from tflm_lint.config import DeclaredDeployment
from tflm_lint.core.errors import InputError
from tflm_lint.report import Location

SIZE_KEY = "tensor_arena_size"
_SIZE_IN_VERSION_1 = 45_672  # such a manifest names none, and ESPHome gives it this


def is_json(text: str) -> bool:
    return re.match(r'\s*\{\s*"', text) is not None


def read_manifest(path: str, text: str) -> DeclaredDeployment:
    """The model's path is relative to the working directory."""
    try:
        manifest = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    model, micro = manifest.get("model"), manifest.get("micro")
    if not (isinstance(model, str) and isinstance(micro, dict)) or "\0" in model:
        hint = "; pass a report with --baseline" if "schema" in manifest else ""
        raise InputError(f"{path}: not a microWakeWord manifest, with `model` and `micro`{hint}")
    size = micro.get(SIZE_KEY, _SIZE_IN_VERSION_1 if manifest.get("version") == 1 else None)
    if not re.fullmatch(r"[0-9]{1,10}", str(size)):
        raise InputError(f"{path}: micro.{SIZE_KEY} must be a number of bytes")
    # A manifest that is published may give its model's address, and the file is saved beside it.
    name = model.rpartition("/")[2] if "://" in model else model.replace("\\", "/")
    file = Path(os.path.normpath(Path(path).parent / name))
    if not os.path.lexists(file):
        raise InputError(f"{path}: its model is missing: save it as {file}")
    line = text.count("\n", 0, max(0, text.find(f'"{SIZE_KEY}"'))) + 1
    return DeclaredDeployment(
        Location(path, line), model=file.as_posix(), arena_size=int(str(size))
    )
