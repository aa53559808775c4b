# ruff: noqa: E501
import pytest

from tests.support.editing import Sources
from tests.support.model_builder import chain
from tflm_lint.model.reader import read_model
from tflm_lint.source.edits.model_array import embed_again
from tflm_lint.source.edits.patch import NoEditError
from tflm_lint.source.embedding import ListStyle

OLD, NEW = chain("RELU").build(), chain("RELU", "TANH").build()
XXD = ListStyle()


def embedded(tmp_path, files):
    sources = Sources(tmp_path, **files)
    array = sources.variable("g_model")
    return sources.edited(embed_again(sources.constants, array, read_model(OLD), NEW, "new.tflite"))


def text(template, data, style=XXD):
    return template.replace("BYTES", style.listed(data)).replace("SIZE", str(len(data)))


@pytest.mark.parametrize(
    ("template", "style"),
    [
        ("// Kept.\nunsigned char g_model[] = {\n  BYTES\n};\nunsigned int g_model_len = SIZE;\n", XXD),
        ("const char g_model[SIZE] PROGMEM = {\r\n\tBYTES,\r\n};", ListStyle("0x{:02X}", ", ", 16, ",\r\n\t")),
        ("const uint8_t g_model[] = {BYTES};", ListStyle("{}", ",", 9999)),
        ("const char g_model[] = {\n  BYTES};\nint converted_tflite_len = SIZE;", XXD),
        ("const char g_model[] = {\n  BYTES};\nconst int g_model_len = sizeof(g_model);", XXD),
        ("constexpr std::array<uint8_t, SIZE> g_model{{\n  BYTES}};", XXD),
        ("#if A\nconst char g_model[] = {\n#else\nchar g_model[] = {\n#endif\n  BYTES\n};", XXD),
    ],
)  # fmt: skip
def test_the_bytes_and_the_length_change_and_the_style_stays(tmp_path, template, style):
    edited = embedded(tmp_path, {"main.cc": text(template, OLD, style)})
    assert edited == {"main.cc": text(template, NEW, style)}


def test_a_length_in_the_header_and_bytes_in_a_file_of_their_own(tmp_path):
    main = '#include "m.h"\nconst char g_model[] = {\n#include "m.inc"\n};'
    templates = {"m.h": "constexpr int g_model_size = SIZE;", "m.inc": "  BYTES\n"}
    files = {name: text(template, OLD) for name, template in templates.items()}
    after = {name: text(template, NEW) for name, template in templates.items()}
    assert embedded(tmp_path, {"main.cc": main, **files}) == after


@pytest.mark.parametrize(
    ("main", "reason"),
    [
        (text("char g_model[] = {BYTES};", NEW), "not as the image has it"),
        (text("char g_model[9000] = {BYTES};", OLD), "is not its length"),
        (text("char g_model[] = {BYTES};", OLD).replace(",", ", /* a */", 1), "comments"),
        ('char g_model[] = "TFL3";', "not a plain list"),
    ],
)
def test_no_edit_unless_it_is_safe(tmp_path, main, reason):
    with pytest.raises(NoEditError, match=reason):
        embedded(tmp_path, {"main.cc": main})
