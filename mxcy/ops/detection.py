"""Boxes for object detection: overlaps, suppression, the anchors of SSD, and the proposals of Faster R-CNN.

A box is (left, top, right, bottom) in the format "corner", and (x, y, width, height) in "center".
"""

import math
from typing import Literal

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import Floats
from mxcy.ops.composite import Composite, counting, shaped
from mxcy.ops.elementwise import Where, full_like
from mxcy.ops.indexing import Take
from mxcy.ops.inference import UNKNOWN, Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Operator, Stepwise, Value, register
from mxcy.ops.slicing import Concat, SliceAxis

Format = Literal["corner", "center"]


class OnBoxes(Stepwise):
    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)


def _require_count(op: Operator, name: str, count: int | None = None) -> None:
    values = op.attributes[name]
    if len(values) != count if count else not values or min(values) <= 0:
        raise MXNetError(f"{name} must hold {count or 'positive'} numbers, and is {values}.")


@register("_contrib_box_iou")
class BoxIou(OnBoxes):
    """Return the intersection over the union of each box in `lhs` with each in `rhs`. Boxes lie along the last axis."""

    inputs = ("lhs", "rhs")
    format: Format = "corner"

    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        for boxes in (lhs, rhs):
            boxes.require(*boxes[:-1], 4)
        out.require(*(lhs[:-1] + rhs[:-1] or (1,)))


class Suppressing(Operator):
    overlap_thresh: float = 0.5
    valid_thresh: float = 0.0
    topk: int = -1
    coord_start: int = 2
    score_index: int = 1
    id_index: int = -1
    background_id: int = -1
    force_suppress: bool = False
    in_format: Format = "corner"
    out_format: Format = "corner"


class Survivors(Suppressing, Stepwise):
    """For each list of rows, the positions of those that `box_nms` keeps, and then -1."""

    name = "_survivors"

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*data[:-1])

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.int64)


@register("_contrib_box_nms", "_contrib_box_non_maximum_suppression")
class BoxNms(Composite, Suppressing):
    """Sort rows by falling score, drop each whose box overlaps a better one by more than `overlap_thresh`, and fill up
    with rows of -1.

    A row lies along the last axis, with its box from `coord_start`, its score at `score_index`, and its class, if any,
    at `id_index`. Only the best `topk` rows with a score above `valid_thresh` and a class other than `background_id`
    take part. Boxes of different classes leave each other alone, unless `force_suppress` is set.
    """

    def shapes(self, data: Shape, out: Shape) -> None:
        same_shape(data, out)
        last = max(self.coord_start + 3, self.score_index, self.id_index)
        if len(data) < 2 or min(self.coord_start, self.score_index) < 0 or last >= data[-1]:
            raise MXNetError(f"the shape {data[:]} has no rows with a box, a score and a class at the given places.")

    def dtypes(self, data: Type, out: Type) -> None:
        same_type(data, out)
        require_real(out)

    def compose(self, data: Value) -> Value:
        lists, (count, width) = math.prod(data.shape[:-2]), data.shape[-2:]
        if not data.size:
            return data
        kept = Survivors(**self.attributes)(shaped(data, (lists, count, width)))
        positions = shaped(kept + shaped(counting(data, 0, lists), (lists, 1)) * count, (kept.size,))
        rows = Take()(shaped(data, (kept.size, width)), positions)
        if self.in_format != self.out_format:
            cuts = (0, self.coord_start, self.coord_start + 2, self.coord_start + 4, width)
            before, first, second, after = (SliceAxis(1, *cuts[at : at + 2])(rows) for at in range(4))
            to_center = self.out_format == "center"
            box = ((first + second) / 2, second - first) if to_center else (first - second / 2, first + second / 2)
            rows = Concat()(before, *box, after)
        return shaped(Where()(shaped(kept >= 0, (kept.size,)), rows, full_like(rows, -1)), data.shape)


@register("_contrib_MultiBoxPrior")
class MultiBoxPrior(OnBoxes):
    """Return anchors around each place of the feature map `data`, as shares of the image, in the shape (1, anchors, 4).

    Each place has all `sizes` at the first ratio, and then the first size at the other `ratios` of width to height.
    `steps` are the distances of the places, and `offsets` their centres within a step, both as (y, x).
    """

    sizes: Floats = (1.0,)
    ratios: Floats = (1.0,)
    clip: bool = False
    steps: Floats = (-1.0, -1.0)
    offsets: Floats = (0.5, 0.5)

    def check(self) -> None:
        for name, count in (("sizes", None), ("ratios", None), ("steps", 2), ("offsets", 2)):
            _require_count(self, name, count)

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(1, data[2] * data[3] * (len(self.sizes) + len(self.ratios) - 1), 4)


@register("_contrib_MultiBoxTarget")
class MultiBoxTarget(OnBoxes):
    """Match anchors with the objects in `label`, whose rows are (class, box) and end at the first class of -1.

    Return each anchor's offsets to its object over `variances`, a mask of the matched ones, and its class plus 1, with
    0 for the background. Each object gets its best anchor, and each other anchor its best object if they overlap by
    more than `overlap_threshold`. With a `negative_mining_ratio`, only that many anchors for each match, and at least
    `minimum_negative_samples`, are background: those that `cls_pred` gets most wrong among the ones that overlap less
    than `negative_mining_thresh`. The rest, and all in an image with no objects, get `ignore_label`.
    """

    inputs = ("anchor", "label", "cls_pred")
    overlap_threshold: float = 0.5
    ignore_label: float = -1.0
    negative_mining_ratio: float = -1.0
    negative_mining_thresh: float = 0.5
    minimum_negative_samples: int = 0
    variances: Floats = (0.1, 0.1, 0.2, 0.2)

    def check(self) -> None:
        _require_count(self, "variances", 4)

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("loc_target", "loc_mask", "cls_target")

    def shapes(self, anchor: Shape, label: Shape, scores: Shape, offsets: Shape, mask: Shape, classes: Shape) -> None:
        anchor.require(1, UNKNOWN, 4)
        label.require(UNKNOWN, UNKNOWN, UNKNOWN)
        scores.require(label[0], UNKNOWN, anchor[1])
        classes.require(scores[0], scores[2])
        offsets.require(scores[0], scores[2] * 4)
        same_shape(offsets, mask)
        if label[2] < 5:
            raise MXNetError(f"a row of label holds a class and a box, and the shape is {label[:]}.")


@register("_contrib_MultiBoxDetection")
class MultiBoxDetection(OnBoxes):
    """Turn predictions for anchors into rows of (class, score, box), by falling score. Classes skip `background_id`.

    Anchors whose best class scores below `threshold` give rows of -1 at the end. A row gets the class -1 if it is not
    among the best `nms_topk`, or overlaps a better one by `nms_threshold` that has its class or, with
    `force_suppress`, any. With an `nms_threshold` outside (0, 1], rows are neither sorted nor suppressed.
    """

    inputs = ("cls_prob", "loc_pred", "anchor")
    clip: bool = True
    threshold: float = 0.01
    background_id: int = 0
    nms_threshold: float = 0.5
    force_suppress: bool = False
    variances: Floats = (0.1, 0.1, 0.2, 0.2)
    nms_topk: int = -1

    def check(self) -> None:
        _require_count(self, "variances", 4)

    def shapes(self, scores: Shape, offsets: Shape, anchor: Shape, out: Shape) -> None:
        anchor.require(1, UNKNOWN, 4)
        scores.require(UNKNOWN, UNKNOWN, anchor[1])
        offsets.require(scores[0], scores[2] * 4)
        out.require(scores[0], scores[2], 6)
        if scores[1] < 2 or not 0 <= self.background_id < scores[1]:
            raise MXNetError(f"the shape {scores[:]} needs the background {self.background_id}, and another class.")


@register("_contrib_MultiProposal")
class MultiProposal(OnBoxes):
    """Return `rpn_post_nms_top_n` rows of (image, box) for each image, and with `output_score` their scores too.

    Anchors of each of `ratios` and `scales` lie `feature_stride` pixels apart. `bbox_pred` moves them, by their corners
    with `iou_loss`. The second half of `cls_prob` scores them. `im_info` holds each image's height, width and scale.
    Boxes with a side below `rpn_min_size` score -1. Of the best `rpn_pre_nms_top_n`, those that overlap a better one
    by more than `threshold` are dropped. If too few remain, they are repeated.
    """

    inputs = ("cls_prob", "bbox_pred", "im_info")
    rpn_pre_nms_top_n: int = 6000
    rpn_post_nms_top_n: int = 300
    threshold: float = 0.7
    rpn_min_size: int = 16
    scales: Floats = (4.0, 8.0, 16.0, 32.0)
    ratios: Floats = (0.5, 1.0, 2.0)
    feature_stride: int = 16
    output_score: bool = False
    iou_loss: bool = False

    def check(self) -> None:
        _require_count(self, "scales")
        _require_count(self, "ratios")
        if min(self.rpn_post_nms_top_n, self.feature_stride) < 1:
            raise MXNetError("rpn_post_nms_top_n and feature_stride must be positive.")

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output", "score")

    @property
    def visible_outputs(self) -> int:
        return 1 + self.output_score

    def shapes(self, scores: Shape, moves: Shape, images: Shape, out: Shape, out_scores: Shape) -> None:
        anchors = len(self.scales) * len(self.ratios)
        scores.require(UNKNOWN, 2 * anchors, UNKNOWN, UNKNOWN)
        moves.require(scores[0], 4 * anchors, *scores[2:])
        images.require(scores[0], 3)
        out.require(scores[0] * self.rpn_post_nms_top_n, 5)
        out_scores.require(out[0], 1)
        if scores[2] * scores[3] == 0:
            raise MXNetError(f"the shape {scores[:]} has no places for anchors.")


@register("_contrib_Proposal")
class Proposal(MultiProposal):
    """`MultiProposal`, under the name that MXNet keeps for a single image."""
