"""Runs the search of `tflm-lint shrink` on a model."""

from fractions import Fraction

from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate
from tflm_lint.shrink.search import Goal, shrink


def shrunk(model, kernels="cmsis-nn-dsp", percent=20):
    runtime = Runtime(kernels)
    allocation = simulate(model, runtime).allocation
    return shrink(model, allocation, runtime, Goal(Fraction(percent, 100)))


def minimum(model, kernels="cmsis-nn-dsp"):
    return simulate(model, Runtime(kernels)).allocation.minimum


def kinds(result):
    return {rewrite.kind for rewrite in result.best.rewrites}
