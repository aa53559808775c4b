from dataclasses import replace

import pytest

from tests.support.loading import fixture_model
from tflm_lint.model.interface import Interface, differences, interface_of
from tflm_lint.report import TensorSummary

IMAGE = TensorSummary("x", "int8", (1, 28, 28, 1), 1 / 255, -128)
SCORES = TensorSummary("y", "int8", (1, 10), 0.05, 27)


def test_the_interface_of_a_quantized_model():
    [image], [scores] = interface_of(fixture_model("case_mnist_int8"))
    assert image == replace(IMAGE, scale=pytest.approx(0.0039194, rel=1e-4))
    assert (scores.type, scores.shape, scores.zero_point) == ("int8", (1, 10), 27)


def test_a_float_tensor_has_no_scale():
    [tensor] = interface_of(fixture_model("op_abs_f32")).inputs
    assert (tensor.type, tensor.scale, tensor.zero_point) == ("float32", None, None)


@pytest.mark.parametrize(
    ("inputs", "outputs", "texts"),
    [
        ([replace(IMAGE, name="z", scale=1.09 / 255)], [replace(SCORES, scale=1.0)], []),
        (
            [replace(IMAGE, scale=2 / 255, zero_point=0)],
            [SCORES],
            ["the input stands for -1 to 0.996, and stood for 0 to 1"],
        ),
        (
            [replace(IMAGE, type="uint8")],
            [replace(SCORES, shape=(1, 4))],
            [
                "the input is uint8, and was int8",
                "the output has the shape [1, 4], and had [1, 10]",
            ],
        ),
        ([IMAGE], [SCORES, SCORES], ["the number of outputs is 2, and was 1"]),
    ],
)
def test_differences(inputs, outputs, texts):
    found = differences(Interface((IMAGE,), (SCORES,)), Interface(inputs, outputs))
    assert [difference.text for difference in found] == texts
