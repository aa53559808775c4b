"""The files of one run, told apart by their content."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from tflm_lint.config import DeclaredDeployment
from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_bytes
from tflm_lint.core.sizes import GIB, MIB
from tflm_lint.image.firmware import Architecture, Firmware, LinkMap, OtherLinkError
from tflm_lint.loading import file_types
from tflm_lint.loading.manifest import is_json, read_manifest
from tflm_lint.loading.partition_table import with_partition
from tflm_lint.loading.unpack import with_initial_data
from tflm_lint.model.graph import ModelError
from tflm_lint.model.reader import has_marker, read_model, starts_like_model
from tflm_lint.model.source import ModelSource, named_apart
from tflm_lint.report import Input

_ELF_MAGIC = b"\x7fELF"
_ZIP_MAGIC = b"PK\x03\x04"
_ELF_LIMIT = GIB, "an ELF image"
_OTHER_LIMIT = 256 * MIB, "a model, a C array or a map"

_Build = TypeVar("_Build", Firmware, LinkMap)


class Inputs(NamedTuple):
    """Everything that one run has read."""

    firmware: Firmware | None
    models: tuple[ModelSource, ...]
    files: tuple[Input, ...]
    notes: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()  # maps, given or beside the image, that were set aside
    manifests: tuple[DeclaredDeployment, ...] = ()


class _File(NamedTuple):
    """One file, as an image, a map or models."""

    record: Input
    image: Firmware | None = None
    link_map: LinkMap | None = None
    models: tuple[ModelSource, ...] = ()
    manifest: DeclaredDeployment | None = None


def read_inputs(
    paths: Sequence[str | Path], default_models: Sequence[str] = (), unpack: bool = False
) -> Inputs:
    """`default_models` are read too, unless one of `paths` is a model. `unpack` emulates code."""
    files = [_read(path) for path in _distinct(paths)]
    manifests = tuple(file.manifest for file in files if file.manifest)
    named = [manifest.model or "" for manifest in manifests]
    if not (named or any(file.models for file in files)):
        named = list(default_models)
    for manifest in manifests:
        if not has_marker(_content(manifest.model or "")):
            raise InputError(f"{manifest.location.path}: {manifest.model} is no .tflite file")
    files += [_read(path) for path in _distinct([*paths, *named])[len(files) :]]
    found = [model for file in files for model in file.models]
    models = named_apart(
        found, lambda m: m.array and f"{m.name} at {m.path}:{m.array.location.line}"
    )
    image = _only([file.image for file in files if file.image])
    if image is None:
        if alone := _only([file.link_map for file in files if file.link_map]):
            built = Architecture(alone.machine)
            image = Firmware(alone.path, built, alone.sections, alone.symbols, link_map=alone)
        return Inputs(image, models, tuple(file.record for file in files), manifests=manifests)
    image, chosen, notes = _with_map(image, [file for file in files if file.link_map])
    used = [file for file in files if not file.link_map] + ([chosen] if chosen else [])
    image = with_initial_data(image) if unpack else image
    image, tables = with_partition(image)
    given = (file.record.path for file in files if file.link_map)
    unused = (*given, *map(str, _maps_beside(Path(image.path))))
    return Inputs(
        image, models, (*(file.record for file in used), *tables), tuple(notes), unused, manifests
    )


def _read(path: str) -> _File:
    if Path(path).is_dir() and (library := _library(path, None)):
        return library
    data = _content(path)
    digest = hashlib.sha256(data).hexdigest()
    if data.startswith(_ZIP_MAGIC) and (library := _library(path, data)):
        return library
    if data.startswith(_ELF_MAGIC):
        from tflm_lint.image.elf import read_elf

        return _File(Input(path, "elf", digest), image=read_elf(path, data))
    # TFLM does not look for the marker, and some tools leave it out.
    if has_marker(data) or starts_like_model(data):
        return _File(Input(path, "model", digest), models=(_model_file(path, data, digest),))

    from tflm_lint.image.flash.formats import read_flash_image

    if image := read_flash_image(path, data):
        return _File(Input(path, "flash", digest), image=image)
    if mistake := file_types.mistaken_type(data):
        raise InputError(f"{path}: {mistake}")
    # Paths and comments come in any code page, and nothing that is read depends on them.
    return _read_text(path, data.decode("utf-8-sig", errors="replace"), digest)


def _library(path: str, archive: bytes | None) -> _File | None:
    """An Edge Impulse library, as a folder or as a zip."""
    from tflm_lint.loading import edge_impulse

    files = (
        edge_impulse.files_in_zip(path, archive) if archive else edge_impulse.files_in_folder(path)
    )
    if not files:
        return None
    models = list(edge_impulse.sources_of(files)) or [
        _model_file(name, data, hashlib.sha256(data).hexdigest())
        for name, data in files.items()
        if name.lower().endswith(".tflite")
    ]
    if not models:
        raise InputError(
            f"{path}: an Edge Impulse library with no model in its tflite-model folder"
        )
    digest = hashlib.sha256(archive or b"".join(files.values())).hexdigest()
    sized = tuple(edge_impulse.with_arena(model, files) for model in models)
    return _File(Input(path, "model", digest), models=sized)


def _read_text(path: str, text: str, digest: str) -> _File:
    from tflm_lint.image.maps import is_map, read_map

    if is_json(text):
        return _File(Input(path, "manifest", digest), manifest=read_manifest(path, text))
    if is_map(text):
        return _File(Input(path, "map", digest), link_map=read_map(path, text))

    from tflm_lint.source.c_array import read_arrays

    if models := read_arrays(path, text):
        return _File(Input(path, "model", digest), models=models)
    raise InputError(
        f"{path}: neither a linker map nor C source with a model's bytes in an array; "
        "pass the file that defines the array, the .tflite model or the ELF image"
    )


def _distinct(paths: Sequence[str | Path]) -> list[str]:
    """Each file once, as it was first spelled."""
    spellings: dict[str, str] = {}
    for path in paths:
        spellings.setdefault(os.path.realpath(path), str(path))
    return list(spellings.values())


def _content(name: str) -> bytes:
    path = Path(name)
    try:
        if (path / "saved_model.pb").exists():
            raise InputError(f"{name}: {file_types.SAVED_MODEL_FOLDER}")
        if not path.exists() and (maps := _maps_beside(path)):
            raise InputError(f"{name}: no such file; if the link failed, pass {maps[0]} to see why")
        data = read_bytes(path, *(_ELF_LIMIT if _is_elf(path) else _OTHER_LIMIT))
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    if not data:
        raise InputError(f"{name}: the file is empty")
    return data


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_ELF_MAGIC)) == _ELF_MAGIC


def _model_file(path: str, data: bytes, digest: str) -> ModelSource:
    try:
        return ModelSource(path, read_model(data), len(data), digest, path=path)
    except ModelError as error:
        if "\ufffd".encode() in data or (data.endswith(b"\r\n") and data.isascii()):
            raise InputError(f"{path}: a model {file_types.DAMAGED_AS_TEXT}") from error
        raise InputError(f"{path}: cannot read the model: {error}") from error


def _only(builds: Sequence[_Build]) -> _Build | None:
    if len(builds) > 1:
        raise InputError(
            f"{builds[1].path}: one run checks one firmware, and {builds[0].path} is given too; "
            "run the check once for each"
        )
    return builds[0] if builds else None


def _with_map(image: Firmware, given: Sequence[_File]) -> tuple[Firmware, _File | None, list[str]]:
    """Adds the map of the image's own link, given or else beside it. Notes say why no other."""
    joined, chosen, notes = image, None, []
    known = {file.record.path: file for file in given}
    for path in _distinct([*known, *_maps_beside(Path(image.path))]):
        if chosen and path not in known:
            break
        try:
            file = known.get(path) or _read(path)
            with_map = _joined(image, file.link_map)
            joined, chosen = (joined, chosen) if chosen else (with_map, file)
        except InputError as error:
            notes.append(f"map not used: {error}")
        except OtherLinkError as error:
            notes.append(f"map not used: {path} is from another link than {image.path}: {error}")
    # Without its map a flash image shows little, and whoever passed one expects a full check.
    if image.flash and given and not chosen:
        raise InputError(f"{notes[0].partition(': ')[2]}; build both again")
    if image.flash and not chosen:
        notes.append(f"{image.path} is {image.flash}; pass its linker map too, for a full check")
    return joined, chosen, notes


def _joined(image: Firmware, link_map: LinkMap | None) -> Firmware:
    from tflm_lint.image.maps.same_link import difference

    if link_map is None:
        raise OtherLinkError("it is no linker map")
    if image.flash:
        from tflm_lint.loading.flash_with_map import join

        return join(image.path, image.flash, link_map)
    if cause := difference(image, link_map):
        raise OtherLinkError(cause)
    return replace(image, link_map=link_map)


def _maps_beside(image: Path) -> list[Path]:
    names = dict.fromkeys((f"{image.stem}.map", f"{image.name}.map", f"{image.stem}.elf.map"))
    return [path for name in names if (path := image.parent / name).is_file()]
