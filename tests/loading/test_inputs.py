import os
import shutil

import pytest

from tests.support.maps import SAMPLES, sample_text
from tests.support.model_builder import chain
from tests.support.paths import FIRMWARE
from tflm_lint.core.errors import InputError
from tflm_lint.loading.inputs import read_inputs

MODEL = chain("RELU").build()
ARRAY = f"const unsigned char g_model[] = {{ {', '.join(map(str, MODEL))} }};\n"
IMAGE, ITS_MAP = FIRMWARE / "healthy.elf", FIRMWARE / "healthy.map"
ZIP_ENTRY = b"PK\3\4" + bytes(26)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def refusal(*paths):
    with pytest.raises(InputError) as caught:
        read_inputs(paths)
    return str(caught.value)


def kinds(inputs):
    return [(file.path, file.kind) for file in inputs.files]


def test_files_are_told_apart_by_content_in_any_order(folder):
    (folder / "a.elf").write_bytes(MODEL)
    (folder / "b.map").write_text(ARRAY)
    shutil.copy(IMAGE, "c")
    shutil.copy(ITS_MAP, "d.txt")

    inputs = read_inputs(["d.txt", "./a.elf", "b.map", "c"])

    assert kinds(inputs) == [
        ("./a.elf", "model"),
        ("b.map", "model"),
        ("c", "elf"),
        ("d.txt", "map"),
    ]
    assert [model.name for model in inputs.models] == ["./a.elf", "g_model"]
    assert (inputs.firmware.path, inputs.firmware.link_map.path) == ("c", "d.txt")


def test_a_file_given_twice_counts_once(folder):
    (folder / "m.tflite").write_bytes(MODEL)
    assert kinds(read_inputs(["m.tflite", folder / "m.tflite"])) == [("m.tflite", "model")]


def test_a_model_without_the_marker_is_read_as_tflm_reads_it(folder):
    (folder / "m.tflite").write_bytes(MODEL.replace(b"TFL3", bytes(4)))
    assert read_inputs(["m.tflite"]).models[0].model.subgraphs[0].operators[0].name == "RELU"


def test_arrays_of_one_name_are_named_apart(folder):
    for name in "a.cc", "b.cc":
        (folder / name).write_text(ARRAY)
    names = [model.name for model in read_inputs(["a.cc", "b.cc"]).models]
    assert names == ["g_model at a.cc:1", "g_model at b.cc:1"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_text_saved_on_windows_reads_the_same(folder, encoding):
    (folder / "m.cc").write_text("// größe\n" + ARRAY, encoding, newline="\r\n")
    (folder / "a.map").write_text(
        sample_text("lld").replace("src", "größe"), encoding, newline="\r\n"
    )

    inputs = read_inputs(["m.cc", "a.map"])

    assert inputs.models[0].model.data == MODEL
    assert inputs.firmware.sections == read_inputs([SAMPLES / "lld.map"]).firmware.sections


@pytest.mark.parametrize("name", ["app.map", "app.elf.map"])
def test_the_map_beside_an_image_is_used(name):
    shutil.copy(IMAGE, "app.elf")
    shutil.copy(ITS_MAP, name)
    inputs = read_inputs(["app.elf"])
    assert (kinds(inputs), inputs.notes) == ([("app.elf", "elf"), (name, "map")], ())


@pytest.mark.parametrize("given", [[], ["app.map"]], ids=["beside", "given"])
@pytest.mark.parametrize(
    "other", [FIRMWARE / "arena_oversized.map", SAMPLES / "iar.map"], ids=["gnu", "iar"]
)
def test_the_map_of_another_link_is_never_mixed_in(given, other):
    shutil.copy(IMAGE, "app.elf")
    shutil.copy(other, "app.map")

    inputs = read_inputs(["app.elf", *given])

    assert (inputs.firmware.link_map, kinds(inputs)) == (None, [("app.elf", "elf")])
    [note] = inputs.notes
    assert note.startswith("map not used: app.map is from another link than app.elf: ")


def test_a_broken_map_beside_an_image_does_not_stop_the_check(folder):
    shutil.copy(IMAGE, "app.elf")
    (folder / "app.map").touch()
    assert read_inputs(["app.elf"]).notes == ("map not used: app.map: the file is empty",)


def test_a_map_stands_in_for_the_image():
    firmware = read_inputs([SAMPLES / "gnu.map"]).firmware
    assert (firmware.data, firmware.architecture.machine) == (None, "arm")
    assert firmware.symbols_called("tensor_arena")[0].size == 20000


@pytest.mark.parametrize(
    "pair", [(IMAGE, FIRMWARE / "arena_oversized.elf"), (ITS_MAP, SAMPLES / "lld.map")]
)
def test_one_run_checks_one_firmware(pair):
    assert refusal(*pair).startswith(f"{pair[1]}: one run checks one firmware, and {pair[0]} is")


MISTAKES = {
    "empty": (b"", "the file is empty"),
    "a few bytes": (MODEL[:5], "truncated"),
    "cut model": (MODEL[:200], "cannot read the model: truncated or corrupt: it has 200 bytes"),
    "cut image": (b"\x7fELF\1\1\1\0", "truncated or corrupt ELF"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    "archive": (b"!<arch>\nconv.o/   ", "an archive of object files; pass the linked ELF"),
    "hex": (b":020000040800F2\r\n:00000001FF\r\n", "corrupt HEX image: it holds nothing"),
    "s-record": (b"S00600004844521B\n", "corrupt HEX image: it holds nothing"),
    "uf2": (b"UF2\nWQ]\x9e" + bytes(504), "UF2"),
    "bin": (
        b"\0\x80\0\x20\x99\1\0\x08" + MODEL,
        "or a flash image with a program; pass the linked",
    ),
    "h5": (b"\x89HDF\r\n\x1a\n" + bytes(9), "Keras (HDF5) model; convert it"),
    "keras": (ZIP_ENTRY + b"metadata.json", "a Keras model; convert it"),
    "pytorch": (ZIP_ENTRY + b"net/data.pkl", "PyTorch"),
    "zip": (ZIP_ENTRY + b"app.elf", "unpack it"),
    "onnx": (b"\x08\x07\x12\x07pytorch\x1a\0", "an ONNX model; convert it"),
    "saved model": (b"\x08\x01\x12\xd3\x9a\4\n\0", "SavedModel"),
    "utf-16": (ARRAY.encode("utf-16"), "save it as UTF-8"),
    "web page": (b"\n\n<!DOCTYPE html>\n", "download the raw file"),
    "header": (b"extern const unsigned char g_model[];\n", "the file that defines the array"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_file_gets_one_line_with_the_cause(folder, mistake):
    content, cause = MISTAKES[mistake]
    (folder / "input").write_bytes(content)
    [line] = refusal("input").splitlines()
    assert line.startswith("input: ")
    assert cause in line


def test_what_is_no_file(folder):
    (folder / "export").mkdir()
    assert refusal("app.elf") == "app.elf: No such file or directory"
    assert refusal("export") == "export: not a regular file"
    (folder / "export" / "saved_model.pb").touch()
    assert "SavedModel folder; convert it" in refusal("export")


def test_the_missing_image_of_a_failed_link_points_at_its_map():
    shutil.copy(ITS_MAP, "app.map")
    assert (
        refusal("app.elf") == "app.elf: no such file; if the link failed, pass app.map to see why"
    )


@pytest.mark.parametrize(
    ("head", "size", "limit"),
    [
        (b"\x7fELF", 2**30, "1 GiB limit for an ELF"),
        (MODEL, 2**28, "256 MiB limit for a model"),
    ],
    ids=["elf", "model"],
)
def test_a_file_past_its_limit_is_refused(folder, head, size, limit):
    (folder / "huge").write_bytes(head)
    os.truncate("huge", size + 1)
    assert limit in refusal("huge")
