import pytest

from tests.support.model_builder import chain
from tflm_lint.shrink.verify import MismatchError, verify

ARENA = 4096


@pytest.mark.usefixtures("wheel")
class TestInTheWheel:
    def test_a_model_equals_itself(self):
        model = chain("TANH").read()
        assert verify(model, model, ARENA).status == "identical"

    def test_a_difference_is_refused(self):
        with pytest.raises(MismatchError, match="gives other outputs"):
            verify(chain("TANH").read(), chain("LOGISTIC").read(), ARENA)

    def test_a_difference_that_the_last_softmax_hides_is_refused(self):
        one, other = (chain(name, "SOFTMAX").read() for name in ("ABS", "NEG"))  # beta is 0
        with pytest.raises(MismatchError, match="gives other outputs"):
            verify(one, other, ARENA)

    def test_a_result_that_does_not_run_is_refused(self):
        with pytest.raises(MismatchError, match="fails in TFLM's wheel"):
            verify(chain("TANH").read(), chain("GELU").read(), ARENA)

    def test_an_original_that_does_not_run_proves_nothing(self):
        model = chain("GELU").read()
        assert verify(model, model, ARENA).status == "not-run"


def test_without_the_wheel_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    model = chain("TANH").read()
    verification = verify(model, model, ARENA)
    assert verification.status == "not-run"
    assert "tflm-lint[verify]" in verification.detail
