import pytest

from tests.support.editing import Sources
from tflm_lint.source.tensor_access import accesses_in

SETUP = """TfLiteTensor* in = nullptr;
struct { TfLiteTensor* out; } self;
void setup() { in = interpreter->input(0); self.out = interpreter.output(1); }
"""


def accesses(tmp_path, body):
    sources = Sources(tmp_path, f"{SETUP}void loop(TfLiteTensor* other) {{\n{body}\n}}")
    found = accesses_in(sources.project, sources.files[0], sources.files)
    return [(each.role, each.number, each.type, each.is_converted) for each in found]


@pytest.mark.parametrize(
    ("body", "access"),
    [
        ("in->data.f[0] = x;", ("input", 0, "float32", False)),
        ("memcpy(in->data.f, x, 168 * sizeof(float));", ("input", 0, "float32", False)),
        ("Read(in->data.f, n);", ("input", 0, "float32", False)),
        ("float* y = self.out->data.f;", ("output", 1, "float32", False)),
        ("y = 2 * interpreter->output(i)->data.i16[0];", ("output", None, "int16", False)),
        (
            "auto* t = interpreter.output_tensor(0); y = *t->data.int8;",
            ("output", 0, "int8", False),
        ),
        ("interpreter.typed_input_tensor<float>(0)[1] = x;", ("input", 0, "float32", False)),
        ("tflite::GetTensorData<uint8_t>(in)[0] = x;", ("input", 0, "uint8", False)),
        ("int8_t y = self.out->data.uint8[0];", ("output", 1, "uint8", True)),
        ("in->data.uint8[i] = pixel ^ 0x80;", ("input", 0, "uint8", True)),
        ("if (in->type != kTfLiteInt8) return; in->data.f[0] = x;", ("input", 0, "float32", False)),
    ],
)
def test_an_access_is_traced_to_its_tensor(tmp_path, body, access):
    assert accesses(tmp_path, body) == [access]


@pytest.mark.parametrize(
    "body",
    [
        "// in->data.f[0] = x;",
        "other->data.f[0] = x;",
        "message.data.f = 1;",
        "memcpy(in->data.f, samples, in->bytes);",
        "auto* p = reinterpret_cast<int8_t*>(in->data.f); p = (int8_t*)in->data.f;",
        "if (in->type == kTfLiteFloat32) in->data.f[0] = x;",
        "switch (in->type) { case kTfLiteFloat32: in->data.f[0] = x; }",
        "if (in->type == kTfLiteInt8) { in->data.int8[0] = q; return; } in->data.f[0] = x;",
        "if (quantized) in->data.int8[0] = q; else in->data.f[0] = x;",
        "#if FLOAT_MODEL\nin->data.f[0] = x;\n#endif",
        "in = interpreter->output(0); in->data.f[0] = x;",
    ],
)
def test_what_may_be_right_is_left_alone(tmp_path, body):
    assert accesses(tmp_path, body) == []
