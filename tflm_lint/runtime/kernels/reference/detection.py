"""The post-processing of single-shot object detectors."""

from tflm_lint.runtime.kernels.checks import Arity, Rank, Require, Types
from tflm_lint.runtime.kernels.kernel import Kernel
from tflm_lint.runtime.kernels.node import Node


def _prepare(node: Node) -> None:
    boxes = node.shape("i0", 3)[1]
    _, scored_boxes, scores_per_box = node.shape("i1", 3)
    classes, detections = node.option("num_classes"), node.option("max_detections")
    word_per_box = 4 * boxes
    # Eleven buffers, whichever kind of suppression the options choose.
    node.scratch(
        boxes,
        4 * word_per_box,
        4 * scored_boxes * scores_per_box,
        *(word_per_box * count for count in (1, 1, detections, detections, 1, detections)),
        word_per_box * max(classes, detections),
        word_per_box * min(boxes, detections),
    )


def _scores_every_box(node: Node) -> bool:
    batches, boxes, coordinates = node.shape("i0", 3)
    with_or_without_background = [
        (1, boxes, node.option("num_classes") + extra) for extra in (0, 1)
    ]
    return batches == 1 and coordinates >= 4 and node["i1"].shape in with_or_without_background


def _has_overlap_threshold(node: Node) -> bool:
    threshold = node.operator.options.get("nms_iou_threshold")
    return isinstance(threshold, int | float) and 0 < threshold <= 1


KERNELS = (
    Kernel(
        "TFLite_Detection_PostProcess",
        added_as="DetectionPostprocess",
        data=112,
        opens="i0 i1 i2",
        accepts=(
            Arity(3, 4),
            Rank("i0 i1", 3, 3),
            Rank("i2", 2, 2),
            Types(
                "i0 i1",
                "FLOAT32",
                stage="invoke",
                remedy="quantize with a current converter, which puts DEQUANTIZE before it",
            ),
            Require(
                "needs a batch of 1, and a score for each box and class",
                _scores_every_box,
                stage="invoke",
            ),
            Require(
                "needs an nms_iou_threshold above 0 and at most 1",
                _has_overlap_threshold,
                stage="invoke",
            ),
        ),
        prepare=_prepare,
        is_custom=True,
        registered_as="DETECTION_POSTPROCESS",
    ),
)
