# ruff: noqa: E501
import pytest

from tests.support.editing import Sources, sides
from tflm_lint.source.edits.arena import ArenaSource, resize_template
from tflm_lint.source.edits.patch import NoEditError
from tflm_lint.source.edits.sizes import respelled

OLD, NEW = 6144, 9216
ARRAY = "uint8_t arena[kSize];\n"
CONSTANT = "constexpr int kSize = 6 * 1024;\n"


def setup(size="kSize", arena="arena", before=""):
    call = f"static tflite::MicroInterpreter interpreter(model, resolver, {arena}, {size});"
    return f"void setup() {{\n  {before}\n  {call}\n}}\n"


def resized(sources, new=NEW, held=OLD, told=OLD):
    source = ArenaSource(sources.constants, sources.files)
    buffer = source.named(sources.variable("arena"), held, False)
    return sources.edited(source.resized(buffer, told, new))


def unnamed(sources, is_allocated=True):
    source = ArenaSource(sources.constants, sources.files)
    return sources.edited(source.resized(source.unnamed(OLD, is_allocated), OLD, NEW))


# In each, the text before the bar becomes the text after it, and nothing else changes.
EDITS = {
    "constant": f"constexpr int kSize = <6|9> * 1024;  // 6 KiB\n{ARRAY}{setup()}",
    "unit first": f"const size_t kSize = 1024 * <6|9>;\n{ARRAY}{setup()}",
    "hexadecimal": f"static const unsigned kSize{{<0x1800u|0x2400u>}};\n{ARRAY}{setup()}",
    "shift": f"#define kSize (<3 << 11|9216>)\n{ARRAY}{setup()}",
    "macro": f"#ifndef kSize\n#define kSize \\\n <6144|9216> /* B */\n#endif\n{ARRAY}{setup()}",
    "enum": f"enum {{ kOther = 6144, kSize = <6144|9216> }};\n{ARRAY}{setup()}",
    "kibibytes": f"const int kKib = <6|9>;\nconst int kSize = kKib * 1024;\n{ARRAY}{setup()}",
    "named unit": f"#define KB 1024\nconst int kSize = <6|9> * KB;\nchar b[KB];\n{ARRAY}{setup()}",
    "sum": "#if S3\nconst int kMore = 2048;\n#else\nconst int kMore = 0;\n#endif\n"
    f"const int kSize = <4|7> * 1024 + kMore;\n{ARRAY}{setup()}",
    "branch": "#ifdef BIG\n#define kSize 20000\n#else\n#define kSize <6144|9216>\n#endif\n"
    + ARRAY
    + setup(),
    "dead branch": f"#if 0\nint kSize = 6144;\n#endif\nconst int kSize = <6144|9216>;\n{ARRAY}{setup()}",
    "two literals": f"uint8_t arena[<6144|9216>];\n{setup('<6|9> * 1024')}",
    "sizeof": f"uint8_t arena[<6144|9216>];\n{setup('sizeof arena')}",
    "constant of sizeof": f"uint8_t arena[<6144|9216>];\nconst int kSize = sizeof(arena);\n{setup()}",
    "words": f"uint32_t arena[<1536|2304>];\n{setup('sizeof(arena)', '(uint8_t*)arena')}",
    "std::array": f"std::array<uint8_t, <6|9> * 1024> arena;\n{setup('arena.size()', 'arena.data()')}",
    "attributes": "const int kSize = <6144|9216>;\nEXT_RAM_BSS_ATTR static uint8_t arena[kSize]"
    f' ALIGN(16) __attribute__((section(".a")));\n{setup()}',
    "macro after the type": f"const int kSize = <6144|9216>;\nuint8_t DMAMEM arena[kSize];\n{setup()}",
    "printed": "const int kSize = <6144|9216>;\n"
    + ARRAY
    + setup(before='MicroPrintf("%d", kSize); memset(arena, 0, kSize);'),
    "copied into": "uint8_t arena[<6144|9216>];\n"
    + setup("sizeof(arena)", before="memcpy(arena, frame, 6144); Capture(arena, 6144);"),
    "through a wrapper": "uint8_t arena[<6144|9216>];\nRunner runner(model, arena, <6144|9216>);",
    "through a pointer": f"uint8_t arena[<6144|9216>];\nuint8_t* p = arena;\n{setup('<6144|9216>', 'p')}",
    "namespaces": "namespace a { const int kSize = 6144; }\nnamespace b {\n"
    f"const int kSize = <6144|9216>;\n{ARRAY}{setup()}}}",
    "shadowed": f"const int kSize = <6144|9216>;\n{ARRAY}{setup()}void f(int kSize) {{ g(kSize); }}",
    "member initialiser": "const int kSize = <6144|9216>;\n"
    + ARRAY
    + "struct A { A() : run_(m, r, arena, kSize) {} tflite::MicroInterpreter run_; };",
    "other encodings": f"\xef\xbb\xbf// gr\xf6\xdfe\r\nconst int kSize = <6144|9216>;\r\n{ARRAY}{setup()}",
}


@pytest.mark.parametrize("form", EDITS)
def test_only_the_defining_number_changes(tmp_path, form):
    before, after = sides(EDITS[form])
    assert resized(Sources(tmp_path, before)) == {"main.cc": after}


def test_a_macro_in_a_header_and_not_that_of_another_program(tmp_path):
    macro = "#define kSize (6 * 1024)\n"
    others = {"inc/size.h": macro, "b/size.h": macro, "b/b.cc": '#include "size.h"\nchar b[kSize];'}
    sources = Sources(tmp_path, f'#include "inc/size.h"\n{ARRAY}{setup()}', **others)
    assert resized(sources) == {"inc/size.h": "#define kSize (9 * 1024)\n"}


def test_a_size_from_the_build(tmp_path):
    main = f"uint8_t arena[ARENA];\n{setup('ARENA')}"
    sources = Sources(tmp_path, main, **{"platformio.ini": "; -DARENA=1\nflags = -DARENA=6144 -Os"})
    assert resized(sources) == {"platformio.ini": "; -DARENA=1\nflags = -DARENA=9216 -Os"}


def test_slack_for_aligning_by_hand_is_kept(tmp_path):
    main = f"{CONSTANT}uint8_t arena[kSize + 16];\n{setup()}"
    assert resized(Sources(tmp_path, main), held=OLD + 16) == {
        "main.cc": main.replace("6 *", "9 *")
    }


def test_an_array_that_is_shorter_than_the_interpreter_is_told(tmp_path):
    main = f"{CONSTANT}uint8_t arena[4096];\n{setup()}"
    after = main.replace("4096", "6144")
    assert resized(Sources(tmp_path, main), new=OLD, held=4096) == {"main.cc": after}


@pytest.mark.parametrize(
    ("main", "reason"),
    [
        (f"const int kSize = 9216;\n{ARRAY}{setup()}", "not as the image has it"),
        (f"{CONSTANT}{ARRAY}int16_t audio[kSize];\n{setup()}", "`kSize` is also used at main.cc:3"),
        (f"{CONSTANT}{ARRAY}#define HALF (kSize / 2)\n{setup()}", "also used at main.cc:3"),
        (f"{CONSTANT}{ARRAY}static_assert(kSize < 8000);\n{setup()}", "also used at main.cc:3"),
        (f"#if A\n{CONSTANT}#else\n{CONSTANT}#endif\n{ARRAY}{setup()}", "no single definition"),
        (CONSTANT + ARRAY + setup(before='snprintf(text, kSize, "a");'), "also used at main.cc:4"),
        (CONSTANT + ARRAY + setup(before="log_init(kSize);"), "also used at main.cc:4"),
        (CONSTANT + ARRAY + setup() + setup("Size()"), "what size is passed"),
        (ARRAY + setup(), "not a constant that the source defines"),
        (f"const int kSize = kSize;\n{ARRAY}{setup()}", "not a constant that the source defines"),
        (f"{CONSTANT}{ARRAY}{setup('Size()')}", "what size is passed"),
    ],
)
def test_no_edit_unless_it_is_safe(tmp_path, main, reason):
    with pytest.raises(NoEditError, match=reason):
        resized(Sources(tmp_path, main))


def test_a_constant_that_another_file_shares(tmp_path):
    others = {"size.h": CONSTANT, "log.cc": '#include "size.h"\nchar line[kSize];'}
    with pytest.raises(NoEditError, match=r"also used at log\.cc:2"):
        resized(Sources(tmp_path, f'#include "size.h"\n{ARRAY}{setup()}', **others))


def test_a_type_that_is_too_narrow(tmp_path):
    with pytest.raises(NoEditError, match="cannot hold 70656"):
        resized(Sources(tmp_path, f"const uint16_t kSize = 6144;\n{ARRAY}{setup()}"), new=70656)


def test_an_arena_that_serves_as_another_buffer_grows_and_does_not_shrink(tmp_path):
    main = f"{CONSTANT}{ARRAY}{setup(before='DecodeJpeg(arena);')}"
    assert resized(Sources(tmp_path, main))
    with pytest.raises(NoEditError, match=r"`arena` is also used at main\.cc:4"):
        resized(Sources(tmp_path, main), new=2048)


@pytest.mark.parametrize(
    "allocation",
    [
        "arena = (uint8_t*) malloc(kSize * sizeof(uint8_t));",
        "arena = new (std::nothrow) uint8_t[kSize];",
        "arena = static_cast<uint8_t*>(heap_caps_aligned_alloc(16, kSize, MALLOC_CAP_8BIT));",
        "arena = ps_malloc(kSize); if (!arena) arena = calloc(1, kSize);",
    ],
)
def test_an_arena_on_the_heap(tmp_path, allocation):
    main = (
        f"{CONSTANT}uint8_t *arena, *frame;\n{setup(before=allocation + 'frame = malloc(6144);')}"
    )
    assert unnamed(Sources(tmp_path, main)) == {"main.cc": main.replace("6 *", "9 *")}


def test_a_member_that_a_function_in_another_file_is_given(tmp_path):
    main = """#include "run.h"
struct { char history[6144]; uint8_t memory[6 * 1024]; } self;
int main() { Log(self.history, 6144); Run(self.memory, sizeof(self.memory)); }"""
    others = {
        "run.h": "void Run(uint8_t* p, size_t n);",
        "run.cc": "void Run(uint8_t* p, size_t n) { new tflite::MicroInterpreter(m, r, p, n); }",
    }
    after = main.replace("6 *", "9 *")
    assert unnamed(Sources(tmp_path, main, **others), False) == {"main.cc": after}


def test_a_wrapper_whose_template_takes_the_size(tmp_path):
    main = "#define ARENA_SIZE 6144\nEloquent::TF::Sequential<4, ARENA_SIZE> tf;"
    sources = Sources(tmp_path, main)
    patch = resize_template(sources.constants, sources.variable("tf"), OLD, NEW)
    assert patch.description == "set `ARENA_SIZE` to `9216` in main.cc"


@pytest.mark.parametrize(
    ("text", "value", "spelled"),
    [("0x00000400", 2560, "0x00000A00"), ("0xc00", 2560, "0xa00"), ("4K", 8192, "8K"),
     ("4K", 4352, "4352"), ("128*4", 1024, "256*4"), ("6 * 1024", 7000, "7000"), ("2'000UL", 3072, "3072UL")],
)  # fmt: skip
def test_a_number_keeps_its_style(text, value, spelled):
    assert respelled(text, value) == spelled
