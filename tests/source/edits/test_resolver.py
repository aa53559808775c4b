import pytest

from tests.support.editing import Sources, sides
from tflm_lint.source.edits.patch import NoEditError
from tflm_lint.source.edits.resolver import choose_resolver, resolvers
from tflm_lint.source.interpreters import constructions

HELD = {"CONV_2D": "AddConv2D", "SOFTMAX": "AddSoftmax"}
LOCAL = "static tflite::MicroMutableOpResolver<<2|3>> ops;"
RUN = "static tflite::MicroInterpreter interpreter(model, ops, arena, kSize);"
PLAIN = "ops.AddSoftmax();\n  ops.AddConv2D();"


def setup(adds, declaration=LOCAL, run=RUN):
    return f"void setup() {{\n  {declaration}\n  {adds}\n  {run}\n}}\n"


def with_mean(sources, held=HELD, capacity=2):
    candidates = resolvers(sources.project, constructions(sources.project, sources.files, "setup"))
    source = choose_resolver(sources.constants, candidates, sources.files, held)
    patches = source.with_operator("MEAN", "AddMean"), source.enlarged(capacity, 1)
    return sources.edited(*filter(None, patches))


CHECKED = 'if (ops.Add{0}() != kTfLiteOk) {{\n    Log("no {0}");\n    return;\n  }}'
STATUS = "status = ops.Add{0}();\n  if (status) return;"
EDITS = {
    "plain": setup(f"{PLAIN}<|\n  ops.AddMean();>"),
    "commented": setup(f"{PLAIN}  // features<|\n  ops.AddMean();>"),
    "one line": setup("ops.AddSoftmax(); ops.AddConv2D();<| ops.AddMean();> int x;"),
    "checked": setup(
        f"{CHECKED.format('Softmax')}\n  {CHECKED.format('Conv2D')}<|\n  {CHECKED.format('Mean')}>"
    ),
    "status": setup(
        f"TfLiteStatus {STATUS.format('Softmax')}\n  {STATUS.format('Conv2D')}"
        f"<|\n  {STATUS.format('Mean')}>"
    ),
    "message in capitals": setup(
        'ops.AddSoftmax();\n  Check(ops.AddConv2D(), "Could not add CONV 2D");'
        '<|\n  Check(ops.AddMean(), "Could not add MEAN");>'
    ),
    "chained": setup("if (ops.AddSoftmax() or ops.AddConv2D()) return;<|\n  ops.AddMean();>"),
    "not beside an optional one": setup(
        "ops.AddSoftmax();<|\n  ops.AddMean();>\n#ifdef CNN\n  ops.AddConv2D();\n#endif"
    ),
    "nor a conditional one": setup(
        "ops.AddSoftmax();<|\n  ops.AddMean();>\n  if (cnn) ops.AddConv2D();"
    ),
    "filled once": setup("if (!ready) {\n  " + PLAIN + "<|\n  ops.AddMean();>\n  }"),
    "capacity in a constant": "const int kOps = <2|3>;\n"
    + setup(f"{PLAIN}<|\n  ops.AddMean();>", "tflite::MicroMutableOpResolver<kOps> ops;"),
    "alias and helper": "using Ops = tflite::MicroMutableOpResolver<<2|3>>;\n"
    "TfLiteStatus Register(Ops& r) {\n  ENSURE(r.AddSoftmax());\n  ENSURE(r.AddConv2D());"
    "<|\n  ENSURE(r.AddMean());>\n  return kTfLiteOk;\n}\n"
    + setup("Register(ops);", "static Ops ops;"),
    "helper that repeats the type": "void Fill(tflite::MicroMutableOpResolver<<2|3>>* r) {\n"
    "  r->AddSoftmax();\n  r->AddConv2D();<|\n  r->AddMean();>\n}\n" + setup("Fill(&ops);"),
    "member pointer": "struct S { tflite::MicroMutableOpResolver<<2|3>>* ops; } *s;\n"
    + setup(
        "s->ops->AddSoftmax();\n  s->ops->AddConv2D();<|\n  s->ops->AddMean();>",
        "s->ops = new tflite::MicroMutableOpResolver<<2|3>>();",
        "s->run = new tflite::MicroInterpreter(model, *(s->ops), arena, kSize);",
    ),
    "of 2020": setup(
        "ops.AddBuiltin(tflite::BuiltinOperator_SOFTMAX, micro::Register_SOFTMAX());\n"
        "  ops.AddBuiltin(tflite::BuiltinOperator_CONV_2D, micro::Register_CONV_2D());"
        "<|\n  ops.AddBuiltin(tflite::BuiltinOperator_MEAN,\n      micro::Register_MEAN());>",
        "static tflite::MicroOpResolver<<2|3>> ops;",
    ),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("form", EDITS)
def test_an_operator_is_added_as_the_others_are(tmp_path, form, newline):
    before, after = (text.replace("\n", newline) for text in sides(EDITS[form]))
    assert with_mean(Sources(tmp_path, before)) == {"main.cc": after}


def test_a_sorted_list_stays_sorted_and_room_that_is_there_is_used(tmp_path):
    adds = "ops.AddAdd();\n  ops.AddConv2D();<|\n  ops.AddMean();>\n  ops.AddSoftmax();"
    before, after = sides(setup(adds, "tflite::MicroMutableOpResolver<8> ops;"))
    assert with_mean(Sources(tmp_path, before), capacity=8) == {"main.cc": after}


@pytest.mark.parametrize(
    ("main", "reason"),
    [
        (setup(f"{PLAIN} ops.AddMean();"), "the source adds it at main.cc:4"),
        (setup("ops.AddSoftmax();"), "not as the image has it"),
        (setup(PLAIN, "tflite::MicroMutableOpResolver<9> ops;"), "not as the image has it"),
        (setup(f"{PLAIN} AddMore(ops);"), "what `AddMore` does"),
        (setup("", "MAKE_RESOLVER"), "does not show which one resolver"),
    ],
)
def test_no_edit_unless_it_is_safe(tmp_path, main, reason):
    with pytest.raises(NoEditError, match=reason):
        with_mean(Sources(tmp_path, sides(main)[0]))


def test_no_call_that_this_tflm_lacks(tmp_path):
    header = {"lib/micro_mutable_op_resolver.h": "int AddConv2D(); int AddSoftmax();"}
    with pytest.raises(NoEditError, match="has no `AddMean`"):
        with_mean(Sources(tmp_path, sides(setup(PLAIN))[0], **header))
