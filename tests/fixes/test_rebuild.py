"""Each fixable rule: find the fault, apply `--fix`, build again, and find the image clean."""

import pytest

from tests.support.command import write_config
from tests.support.paths import MODELS
from tests.support.rebuilding import Project, build_library, needs_compiler

pytestmark = needs_compiler

SIZE_IN_A_CONSTANT = """#include "app.h"

constexpr int kTensorArenaSize = 6 * 1024;
static uint8_t tensor_arena[kTensorArenaSize] __attribute__((section(".bss.arena")));

int main() {
  static tflite::MicroMutableOpResolver<3> micro_op_resolver;
  micro_op_resolver.AddConv2D();
  micro_op_resolver.AddReshape();
  micro_op_resolver.AddFullyConnected();
  static tflite::MicroInterpreter interpreter(tflite::GetModel(g_model), micro_op_resolver,
                                              tensor_arena, kTensorArenaSize);
  return Classify(interpreter);
}
"""
THREE_FAULTS = ["arena-misaligned", "arena-too-small", "op-not-registered"]
IN_ORDER = "-fno-toplevel-reorder"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("library"))


@pytest.fixture
def project(tmp_path, library):
    return Project(tmp_path, library)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def mend(project, rules, *options, **build):
    project.build(**build)
    assert project.rules_broken(*options) == rules
    before = project.contents()
    code = project.check(*options).code
    assert project.check("--fix", *options).code == code
    once = project.contents()
    assert once != before
    project.check("--fix", *options)
    assert project.contents() == once
    project.build(**build)
    assert project.rules_broken() == []


@pytest.mark.parametrize(
    ("app", "rule", "build"),
    [
        ("arena_too_small", "arena-too-small", {}),
        ("arena_in_class", "arena-too-small", {}),
        ("malloc_arena_too_small", "arena-too-small", {}),
        ("arena_margin_low", "arena-margin-low", {}),
        ("arena_oversized", "arena-oversized", {}),
        ("arena_misaligned", "arena-misaligned", {"flags": IN_ORDER}),
        ("arena_on_stack", "arena-misplaced", {"stack": "16K"}),
        ("op_not_registered", "op-not-registered", {}),
        ("resolver_too_small", "op-not-registered", {}),
    ],
)
def test_a_fixture(project, app, rule, build):
    project.use(app)
    mend(project, [rule], **build)


def test_scratch_missing(project):
    project.use("scratch_missing")
    project.embed("net_1_07_int8")
    mend(project, ["scratch-missing"])


def test_a_size_in_a_constant(project):
    project.main.write_text(SIZE_IN_A_CONSTANT)
    mend(project, THREE_FAULTS)
    assert project.main.read_text() == (
        SIZE_IN_A_CONSTANT.replace("6 * 1024", "9 * 1024")
        .replace("static uint8_t", "alignas(16) static uint8_t")
        .replace("<3>", "<4>")
        .replace("Connected();\n", "Connected();\n  micro_op_resolver.AddMaxPool2D();\n")
    )


def test_a_macro_in_a_header_with_windows_line_ends_and_code_page(project):
    header = project.main.with_name("sizes.h")
    header.write_bytes(b"// Gr\xf6\xdfe\r\n#define ARENA_SIZE (6 * 1024)  /* enough? */\r\n")
    main = SIZE_IN_A_CONSTANT.replace(
        "constexpr int kTensorArenaSize = 6 * 1024;", '#include "sizes.h"'
    )
    project.main.write_text(main.replace("kTensorArenaSize", "ARENA_SIZE"), newline="\r\n")
    mend(project, THREE_FAULTS)
    assert (
        header.read_bytes() == b"// Gr\xf6\xdfe\r\n#define ARENA_SIZE (9 * 1024)  /* enough? */\r\n"
    )
    assert b"\n" not in project.main.read_bytes().replace(b"\r\n", b"")


def test_a_sketch(project):
    sketch = project.main.with_name("digits.ino")
    sketch.write_text(SIZE_IN_A_CONSTANT)
    project.main.write_text('#include "digits.ino"\n')
    mend(project, THREE_FAULTS)


def test_the_array_that_xxd_writes(project):
    project.use("healthy")
    edit(project.model, '#include "model.h"', "char version = 1;")
    edit(project.model, "alignas(16) const unsigned char", "unsigned char")
    project.model.with_suffix(".h").unlink()
    edit(project.main, "int main() {", "extern char version;\nint main() { ++version;")
    mend(project, ["model-in-ram", "model-misaligned"], flags=IN_ORDER)


def test_a_stale_model(project):
    project.use("healthy")
    new = MODELS / "case_cnn32_int8.tflite"
    project.build()
    rules = project.rules_broken(new)
    assert "model-stale" in rules
    mend(project, rules, new)
    assert project.rules_broken(new) == []


def test_no_size_is_proposed_that_would_not_link(project):
    project.use("arena_too_small")
    project.build(ram="12K")
    before = project.contents()
    result = project.check("--fix", "--format", "json")
    [finding] = [f for f in result.json["findings"] if f["rule"] == "arena-too-small"]
    assert finding["fix"] is None
    assert "more than RAM has room for" in finding["help"]
    assert project.contents() == before


@pytest.mark.parametrize(
    "gone", [("resolver",), ("arena",), ("interpreter",), ("resolver", "arena", "interpreter")]
)
def test_objects_that_are_gone_before_invoke(project, gone):
    storage = {
        part: "" if part in gone else "static " for part in ("resolver", "arena", "interpreter")
    }
    project.main.write_text(f"""#include "app.h"
#define HOT
static tflite::MicroInterpreter* volatile interpreter;

[[gnu::noinline]] static void setup() {{
  alignas(16) {storage["arena"]}uint8_t tensor_arena[9 * 1024];
  HOT {storage["resolver"]}DigitResolver resolver;
  AddDigitOperators(resolver);
  {storage["interpreter"]}tflite::MicroInterpreter instance(
      tflite::GetModel(g_model), resolver, tensor_arena, sizeof(tensor_arena));
  interpreter = &instance;
  interpreter->AllocateTensors();
}}

int main() {{
  setup();
  for (;;) interpreter->Invoke();
}}
""")
    build = {"flags": "-Wno-dangling-pointer", "stack": "16K"}
    project.build(**build)
    rules = project.rules_broken()
    assert "dangling-object" in rules
    mend(project, rules, **build)


def test_of_two_statics_with_one_name_the_arena_is_edited(project):
    project.use("arena_too_small")
    other = (
        "static volatile char tensor_arena[6 * 1024];\nchar Peek() { return tensor_arena[1]; }\n"
    )
    project.model.write_text(project.model.read_text() + other)
    edit(project.main, "int main() {", "char Peek();\nint main() { Peek();")
    mend(project, ["arena-too-small"])
    assert project.model.read_text().endswith(other)


def test_a_float_written_to_an_int8_input(project):
    project.use("healthy")
    edit(project.sources / "tflm" / "tflm.h", "int8_t* int8;", "float* f;\n  int8_t* int8;")
    edit(project.sources / "apps" / "app.h", "input->data.int8[i]", "input->data.f[i]")
    project.build()
    [finding] = project.check("--format", "json").json["findings"]
    assert (finding["rule"], finding["level"]) == ("tensor-type-mismatch", "warning")
    assert finding["message"] == "the input of g_model is int8, and the source takes it as float32"
    assert finding["location"]["path"] == "fixtures/firmware/src/apps/app.h"


def test_what_if_makes_the_source_ready_for_the_model(project):
    project.use("healthy")
    new = MODELS / "case_wake_word_int8.tflite"
    rules = ["arena-too-small", "model-interface-changed", "op-not-registered"]
    mend(project, rules, "--what-if", new)
    assert project.rules_broken(new) == []


def test_an_arena_on_the_stack_grows_only_as_a_static(project):
    project.use("arena_on_stack")
    edit(project.main, "9 * 1024", "6 * 1024")
    config = write_config(project.folder, '[rules]\narena-misplaced = "off"')
    mend(project, ["arena-too-small"], "--config", config, stack="10K")


def test_a_task(project):
    project.use("task")
    edit(project.main, '#include "app.h"', '#include "app.h"\n#define TASK_WORDS 512')
    mend(project, ["stack-overflow"])


def test_the_main_stack_in_the_linker_script(project):
    project.use("healthy")
    edit(project.sources / "board" / "stm32f411.ld", "= STACK_SIZE;", "= 0x100;")
    mend(project, ["stack-margin-low"])


def test_an_arena_that_overflows_the_stack_becomes_static(project):
    project.use("arena_on_stack")
    mend(project, ["arena-misplaced", "stack-margin-low"])


def test_an_arena_and_a_stack_share_the_ram_that_is_free(project):
    project.use("arena_too_small")
    edit(project.sources / "board" / "stm32f411.ld", "= STACK_SIZE;", "= 0x100;")
    project.build(ram="10400")
    assert "stack-margin-low" in project.rules_broken()
    project.check("--fix")
    project.build(ram="10400")
    assert "arena-too-small" not in project.rules_broken()
