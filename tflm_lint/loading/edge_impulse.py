"""The models in a library that Edge Impulse has exported, as a folder or as a zip."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path, PurePosixPath

from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_bytes
from tflm_lint.core.sizes import MIB
from tflm_lint.model.source import ExportedArena, ModelSource
from tflm_lint.report import Location
from tflm_lint.source.c_array import read_arrays

_FOLDER = "tflite-model"
# An Arduino library keeps it under `src`, and an unpacked zip may add a folder above that.
_PLACES = (_FOLDER, f"*/{_FOLDER}", f"*/src/{_FOLDER}")
_SUFFIXES = (".h", ".cpp", ".tflite")
_LIMIT = 256 * MIB
_NO_FLATBUFFER = "the EON compiler turned this model into code; export it without EON"

_COMPILED = re.compile(r"(\w+)_compiled")
# Where there are two, the first is for one vendor's boards only.
_COMPILED_ARENA = re.compile(r"^constexpr int kTensorArenaSize = (\d{1,10});", re.MULTILINE)
_ARENA = re.compile(
    r"^[ \t]*(?:#define\s+EI_CLASSIFIER_TFLITE\w*_ARENA_SIZE\s+|const size_t \w+_arena_size\s*=\s*)"
    r"(\d{1,10})\b",
    re.MULTILINE,
)
_WEIGHTS = re.compile(r"\b(?:u?int(\d\d?)_t|float) tensor_data\d+\[((?:\d{1,9}\*?){1,8})\]")

Files = dict[str, bytes]


def files_in_folder(name: str) -> Files:
    """Empty for a folder that is no such library."""
    top = Path(name)
    folders = [top] if top.resolve().name == _FOLDER else [f for p in _PLACES for f in top.glob(p)]
    paths = (path for folder in folders[:1] for path in sorted(folder.glob("*")))
    return {
        path.as_posix(): read_bytes(path, _LIMIT, "a model's source")
        for path in paths
        if path.suffix.lower() in _SUFFIXES
    }


def files_in_zip(name: str, data: bytes) -> Files:
    """Empty for an archive that is no such library."""
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            members = [each for each in archive.infolist() if _is_model_file(each.filename)]
            if sum(member.file_size for member in members) > _LIMIT:
                raise InputError(f"{name}: its models unpack to more than the 256 MiB limit")
            return {f"{name}/{member.filename}": archive.read(member) for member in members}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError) as error:
        if _FOLDER.encode() not in data:
            return {}
        raise InputError(f"{name}: the archive cannot be unpacked: {error}") from error


def _is_model_file(member: str) -> bool:
    path = PurePosixPath(member.replace("\\", "/"))
    is_metadata = path.name.startswith("._")  # of macOS
    return path.parent.name == _FOLDER and path.suffix.lower() in _SUFFIXES and not is_metadata


def sources_of(files: Files) -> Iterator[ModelSource]:
    """The models that are spelled out in source. A `.tflite` file that is included is not read."""
    for path, data in files.items():
        if path.lower().endswith(".tflite"):
            continue
        text = data.decode("utf-8-sig", errors="replace")
        compiled = _COMPILED.fullmatch(PurePosixPath(path).stem)
        if compiled and (arena := _last(_COMPILED_ARENA, path, text)):
            sizes = (
                int(bits or 32) // 8 * math.prod(map(int, filter(None, shape.split("*"))))
                for bits, shape in _WEIGHTS.findall(text)
            )
            source = ModelSource(compiled[1], None, sum(sizes), None, path=path, is_compiled=True)
            yield replace(source, problem=_NO_FLATBUFFER, exported_arena=arena)
        elif not compiled:
            yield from read_arrays(path, text)


def with_arena(source: ModelSource, files: Files) -> ModelSource:
    """The size is in the header that is named like the model's file."""
    header = str(PurePosixPath(source.path or "").with_suffix(".h"))
    text = next((d for p, d in files.items() if str(PurePosixPath(p)) == header), b"")
    arena = _last(_ARENA, header, text.decode(errors="replace"))
    return replace(source, exported_arena=source.exported_arena or arena)


def _last(pattern: re.Pattern[str], path: str, text: str) -> ExportedArena | None:
    for match in reversed(list(pattern.finditer(text))):
        return ExportedArena(int(match[1]), Location(path, text.count("\n", 0, match.start()) + 1))
    return None
