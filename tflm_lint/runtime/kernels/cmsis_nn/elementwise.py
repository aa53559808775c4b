"""Kernels that need no scratch, and differ little from the reference ones."""

from dataclasses import replace

from tflm_lint.runtime.kernels.checks import Rank, Symmetric, Types
from tflm_lint.runtime.kernels.cmsis_nn import defects
from tflm_lint.runtime.kernels.reference import pad_transpose, pairwise, softmax

_ADD = pairwise.ADD.also_checking(
    Types("i0 i1 o0", "FLOAT32", "INT8", "INT16", "INT32"), Symmetric("i0 i1 o0", when="INT16")
)

KERNELS = (
    _ADD.with_variants("INT8", "INT16"),
    pairwise.MUL.with_variants("INT8", "INT16"),
    *(
        kernel.also_checking(Rank("i0 i1 o0", 0, 4, stage="invoke"))
        .also_miscomputing(defects.EXTREME_OF_ROWS)
        .with_variants("INT8")
        for kernel in (pairwise.MAXIMUM, pairwise.MINIMUM)
    ),
    pad_transpose.PAD.also_miscomputing(defects.PAD_OF_RANK_5).with_variants("INT8"),
    pad_transpose.PADV2.also_miscomputing(defects.PAD_OF_RANK_5),
    pad_transpose.TRANSPOSE.also_miscomputing(defects.TRANSPOSE_OF_RANK_5).with_variants("INT8"),
    replace(softmax.SOFTMAX, data=64).with_variants(
        "INT16", INT8=("i0 o0", "INT8"), INT8_INT16=("i0 o0", "INT8 INT16")
    ),
)
