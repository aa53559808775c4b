import pytest

from tests.support.editing import Sources, sides
from tflm_lint.source.edits import qualifiers
from tflm_lint.source.edits.patch import NoEditError


@pytest.mark.parametrize(
    "text",
    [
        "// Keep it.\n<|alignas(16) >static uint8_t a[8];",
        'int x;\n  <|alignas(16) >__attribute__((section(".a")))\n  uint8_t a[8];',
        "#include <b.h>\n<|alignas(16) >DMAMEM uint8_t a[8];",
        "<|alignas(16) >const unsigned char a[] DATA_ALIGN_ATTRIBUTE = {1};",
        "alignas(<8|16>) extern const char a[];\nalignas(<8|16>) const char a[] = {1};",
        "const char a[] __attribute__((aligned(<4|16>), used)) = {1};",
        'extern "C" <|alignas(16) >const char a[] = {1};',
        "struct S {\n public:\n  <|alignas(16) >uint8_t a[8];\n};",
        "void f() { <|alignas(16) >static uint8_t a[8]; }",
    ],
)
def test_alignment(tmp_path, text):
    before, after = sides(text)
    sources = Sources(tmp_path, before)
    patch = qualifiers.aligned(sources.project, sources.variable("a"))
    assert sources.edited(patch) == {"main.cc": after}


@pytest.mark.parametrize(
    ("path", "keyword"), [("a.c", "_Alignas(16)"), ("a.h", "__attribute__((aligned(16)))")]
)
def test_alignment_in_c(tmp_path, path, keyword):
    sources = Sources(tmp_path, **{path: "char a[8];", "user.c": '#include "a.h"'})
    patch = qualifiers.aligned(sources.project, sources.variable("a", path))
    assert sources.edited(patch) == {path: f"{keyword} char a[8];"}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("alignas(16) char a[8];", "not as the image has it"),
        ("alignas(kAlign) char a[8];", "not a plain number"),
        ("char a[8], b[8];", "shares its declaration"),
        ("#if A\nconst char a[] = {\n#else\nchar a[] = {\n#endif\n1};", "an `#if` splits"),
    ],
)
def test_no_alignment_unless_it_is_safe(tmp_path, text, reason):
    sources = Sources(tmp_path, text)
    with pytest.raises(NoEditError, match=reason):
        qualifiers.aligned(sources.project, sources.variable("a"))


def constant(tmp_path, main, **others):
    sources = Sources(tmp_path, main, **others)
    return sources.edited(qualifiers.made_const(sources.project, sources.variable("m")))


def test_const_goes_into_the_header_too_and_not_into_another_program(tmp_path):
    header, array = "extern unsigned char m[];", '#include "m.h"\nunsigned char m[] = {1};'
    user = '#include "m.h"\nvoid f() { tflite::GetModel(m); const void* p = m; }'
    others = {"m.h": header, "user.cc": user, "b/m.h": header, "b/m.cc": array}
    assert constant(tmp_path, array, **others) == {
        "main.cc": '#include "m.h"\nconst unsigned char m[] = {1};',
        "m.h": "extern const unsigned char m[];",
    }


def test_const_keeps_the_array_visible_to_other_files(tmp_path):
    edited = constant(tmp_path, "alignas(16) char m[] = {1};", **{"b.cc": "extern char m[];"})
    assert edited == {
        "main.cc": "alignas(16) extern const char m[] = {1};",
        "b.cc": "extern const char m[];",
    }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("char m[] = {1};\nvoid f() { m[0] = 2; }", "may write"),
        ("char m[] = {1};\nvoid f() { memcpy(m, update, 1); }", "may write"),
        ("char m[] = {1};\nvoid Load(char* p);\nvoid f() { Load(m); }", "may write"),
        ("char m[] = {1};\nchar* p = m;", "may write"),
        ("DRAM_ATTR char m[] = {1};", "on purpose"),
        ('char m[] __attribute__((section(".dtcm"))) = {1};', "on purpose"),
    ],
)
def test_no_const_unless_it_is_safe(tmp_path, text, reason):
    with pytest.raises(NoEditError, match=reason):
        constant(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("void f(int n) { char a[n]; }", "not a constant"),
        ("void f() { for (;;) { R a; } }", "in a loop"),
        ("void f() { char a[8]; }\nvoid g() { Start(f); Start(f); }", "more than once"),
        ("void f() { static R a; }", "not as the image has it"),
        ("void f() { R a; }\nvoid g() { f(); f(); }", "more than once"),
        ("void f() { R a; }\nvoid g() { while (1) f(); }", "more than once"),
    ],
)
def test_no_static_unless_it_is_safe(tmp_path, text, reason):
    sources = Sources(tmp_path, text)
    with pytest.raises(NoEditError, match=reason):
        qualifiers.made_static(sources.constants, sources.variable("a"))
