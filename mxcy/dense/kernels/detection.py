"""The box operators. Suppression and matching are greedy, so they loop over the boxes that they keep."""

from typing import Any

import numpy as np

from mxcy.dense.kernels.adapters import computing_type, numpy_kernel
from mxcy.ops.detection import BoxIou, MultiBoxDetection, MultiBoxPrior, MultiBoxTarget, MultiProposal, Survivors

# An anchor that overlaps an object by no more than this cannot be its best one.
_LEAST_OVERLAP = 1e-6


def _wide(values: np.ndarray) -> np.ndarray:
    return values.astype(computing_type(values.dtype), copy=False)


def _corners(centers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centers - sizes / 2, centers + sizes / 2], -1)


def _as_corners(boxes: np.ndarray, format: str) -> np.ndarray:
    return _wide(boxes) if format == "corner" else _corners(_wide(boxes[..., :2]), _wide(boxes[..., 2:]))


def _centers_and_sizes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def _overlaps(lhs: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Return the intersection over the union, for boxes that broadcast."""
    sides = np.maximum(np.minimum(lhs[..., 2:], rhs[..., 2:]) - np.maximum(lhs[..., :2], rhs[..., :2]), 0)
    shared = sides[..., 0] * sides[..., 1]
    left, right = ((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]) for boxes in (lhs, rhs))
    return np.where(shared > 0, shared / (left + right - shared), 0)


def _best(scores: np.ndarray, count: int = -1) -> np.ndarray:
    """Return the positions of the `count` best scores, or of all if that is not positive. Ties keep their order."""
    return np.argsort(-scores, kind="stable")[: count if count > 0 else None]


def _suppress(boxes: np.ndarray, limit: float, classes: Any = None, most: int = -1, inclusive: bool = False) -> Any:
    """Return the positions of the boxes that no earlier kept box of their class overlaps by more than `limit`."""
    kept: list[int] = []
    waiting = np.arange(len(boxes))
    while waiting.size and len(kept) != most:
        first, waiting = waiting[0], waiting[1:]
        kept.append(first)
        overlaps = _overlaps(boxes[first], boxes[waiting])
        covered = overlaps >= limit if inclusive else overlaps > limit
        waiting = waiting[~(covered if classes is None else covered & (classes[waiting] == classes[first]))]
    return np.array(kept, np.int64)


@numpy_kernel(BoxIou)
def box_iou(op: BoxIou, lhs: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    left = _as_corners(lhs, op.format).reshape(*lhs.shape[:-1], *(1,) * (rhs.ndim - 1), 4)
    return _overlaps(left, _as_corners(rhs, op.format))


@numpy_kernel(Survivors)
def survivors(op: Survivors, data: np.ndarray) -> np.ndarray:
    result = np.full(data.shape[:2], -1)
    for rows, kept in zip(_wide(data), result):
        scores, classes = rows[:, op.score_index], np.trunc(rows[:, op.id_index]) if op.id_index >= 0 else None
        valid = np.flatnonzero((scores > op.valid_thresh) & (classes is None or classes != op.background_id))
        order = valid[_best(scores[valid], op.topk)]
        boxes = _as_corners(rows[order, op.coord_start : op.coord_start + 4], op.in_format)
        chosen = _suppress(boxes, op.overlap_thresh, None if classes is None or op.force_suppress else classes[order])
        kept[: chosen.size] = order[chosen]
    return result


@numpy_kernel(MultiBoxPrior)
def multibox_prior(op: MultiBoxPrior, data: np.ndarray) -> np.ndarray:
    height, width = data.shape[2:4]
    if not height * width:
        return np.empty((1, 0, 4))
    steps = op.steps if min(op.steps) > 0 else (1 / height, 1 / width)
    rows, columns = ((np.arange(n, like=data) + at) * step for n, at, step in zip((height, width), op.offsets, steps))
    centers = np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 1, 2)
    kinds = [(size, op.ratios[0]) for size in op.sizes] + [(op.sizes[0], ratio) for ratio in op.ratios[1:]]
    sizes = np.array([(size * height / width * ratio**0.5, size / ratio**0.5) for size, ratio in kinds], like=data)
    boxes = _corners(centers, sizes).reshape(1, -1, 4)
    return boxes.clip(0, 1) if op.clip else boxes


def _matches(overlaps: np.ndarray, threshold: float) -> np.ndarray:
    """Return each anchor's object, or -1, given the overlaps of (anchors, objects)."""
    matched = np.where((overlaps.max(1) > threshold) & (threshold > 0), overlaps.argmax(1), -1)
    unclaimed = overlaps.copy()
    for _ in range(overlaps.shape[1]):
        anchor, target = np.unravel_index(unclaimed.argmax(), unclaimed.shape)
        if not unclaimed[anchor, target] > _LEAST_OVERLAP:
            break
        matched[anchor] = target
        unclaimed[anchor], unclaimed[:, target] = -1, -1
    return matched


@numpy_kernel(MultiBoxTarget)
def multibox_target(op: MultiBoxTarget, anchor: np.ndarray, label: np.ndarray, scores: np.ndarray) -> Any:
    anchors = _wide(anchor[0])
    offsets, mask = np.zeros((2, len(label), *anchors.shape), anchors.dtype)
    classes = np.full(offsets.shape[:2], op.ignore_label)
    for image, rows in enumerate(_wide(label)):
        objects = rows[np.logical_and.accumulate(rows[:, 0] != -1)]
        if not objects.size or not anchors.size:
            continue
        overlaps = _overlaps(anchors[:, None], objects[:, 1:5])
        matched = _matches(overlaps, op.overlap_threshold)
        positive, background = np.flatnonzero(matched >= 0), np.flatnonzero(matched < 0)
        if op.negative_mining_ratio > 0:
            background = background[overlaps[background].max(1) < op.negative_mining_thresh]
            logits = _wide(scores[image])[:, background]
            weights = np.exp(logits - logits.max(0))
            count = max(int(min(positive.size * op.negative_mining_ratio, len(anchors))), op.minimum_negative_samples)
            background = background[_best(-weights[0] / weights.sum(0))[:count]]
        targets = objects[matched[positive]]
        (centers, sizes), (goals, extents) = map(_centers_and_sizes, (anchors[positive], targets[:, 1:5]))
        offsets[image, positive] = np.hstack([(goals - centers) / sizes, np.log(extents / sizes)]) / op.variances
        mask[image, positive] = 1
        classes[image, background], classes[image, positive] = 0, targets[:, 0] + 1
    return offsets.reshape(len(label), anchors.size), mask.reshape(len(label), anchors.size), classes


@numpy_kernel(MultiBoxDetection)
def multibox_detection(op: MultiBoxDetection, scores: np.ndarray, offsets: np.ndarray, anchor: np.ndarray) -> Any:
    centers, sizes = _centers_and_sizes(_wide(anchor[0]))
    moves = _wide(offsets).reshape(len(scores), len(centers), 4) * np.array(op.variances, centers.dtype)
    boxes = _corners(centers + moves[..., :2] * sizes, np.exp(moves[..., 2:]) * sizes)
    objects = np.delete(_wide(scores), op.background_id, 1)
    found = np.dstack([objects.argmax(1).astype(boxes.dtype), objects.max(1), boxes.clip(0, 1) if op.clip else boxes])
    result = np.full_like(found, -1)
    for rows, out in zip(found, result):
        rows = rows[rows[:, 1] >= op.threshold]
        if 0 < op.nms_threshold <= 1:
            rows = rows[_best(rows[:, 1])]
            best = rows[: op.nms_topk if op.nms_topk > 0 else None]
            kept = _suppress(best[:, 2:], op.nms_threshold, None if op.force_suppress else best[:, 0], inclusive=True)
            rows[np.isin(np.arange(len(rows)), kept, invert=True), 0] = -1
        out[: len(rows)] = rows
    return result


@numpy_kernel(MultiProposal)
def proposal(op: MultiProposal, scores: np.ndarray, moves: np.ndarray, images: np.ndarray) -> Any:
    """Boxes here name their first and last pixels, so each side is one longer than the difference."""
    stride, count, dtype = op.feature_stride, op.rpn_post_nms_top_n, computing_type(scores.dtype)
    ratios = np.array(op.ratios)
    widths = np.floor(np.sqrt(np.floor(stride * stride / ratios)) + 0.5)
    shapes = np.stack([widths, np.floor(widths * ratios + 0.5)], -1)
    sizes = (shapes[:, None] * np.array(op.scales)[:, None]).reshape(-1, 2).astype(dtype)
    height, width = scores.shape[2:]
    places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)[:, :, None].astype(dtype)
    centers = places * stride + (stride - 1) / 2
    result = np.empty((len(images), count, 6), dtype)
    for number, image in enumerate(_wide(images)):
        move = _wide(moves[number]).transpose(1, 2, 0).reshape(height, width, -1, 4)
        if op.iou_loss:
            boxes = _corners(centers, sizes - 1) + move
        else:
            boxes = _corners(centers + move[..., :2] * sizes, np.exp(move[..., 2:]) * sizes - 1)
        limits, least = image[1::-1], op.rpn_min_size * image[2]
        boxes = np.maximum(np.minimum(boxes, np.tile(limits - 1, 2)), 0)
        small = (boxes[..., 2:] - boxes[..., :2] + 1 < least).any(-1)
        boxes[small] += np.array([-1, -1, 1, 1], dtype) * (least / 2)
        beyond = (places >= np.trunc(limits / stride)).any(-1)
        score = np.where(small | beyond, -1, scores[number, len(sizes) :].transpose(1, 2, 0)).ravel()
        order, boxes = _best(score, op.rpn_pre_nms_top_n), boxes.reshape(-1, 4)
        kept = _suppress(boxes[order] + np.array([0, 0, 1, 1], dtype), op.threshold, most=count)
        chosen = np.resize(order[kept], count)
        result[number] = np.column_stack([np.full(count, number), boxes[chosen], score[chosen]])
    return result[..., :5].reshape(-1, 5), result[..., 5:].reshape(-1, 1)
