"""Pooling over regions, one region at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.sampling import Regional, ROIAlign, ROIAlignGradient, ROIPooling

MOST_POINTS = 1 << 16


def _regions(op: Regional, rois: np.ndarray, examples: int) -> Iterator[tuple[int, int, Any, Any]]:
    """Yield each used region's position and example, and its bounds in pixels along the height and the width."""
    wide = rois.astype(np.promote_types(rois.dtype, np.float32))
    for position, (example, bounds) in enumerate(zip(wide[:, 0].tolist(), (wide[:, 1:] * op.spatial_scale).tolist())):
        if not example < examples or not all(abs(bound) < 2**31 for bound in bounds):
            raise MXNetError(f"the region {rois[position].tolist()} is not in one of the {examples} images.")
        if example >= 0:
            yield position, int(example), bounds[1::2], bounds[::2]


def _whole_bins(bounds: list[float], count: int, length: int) -> list[tuple[int, int]]:
    first, last = (int(math.copysign(abs(bound) + 0.5, bound)) for bound in bounds)
    # In float32, as in MXNet: its rounding decides some of the edges.
    edges = np.arange(count + 1, dtype=np.float32) * (np.float32(max(last - first + 1, 1)) / np.float32(count))
    starts, ends = (np.clip(each.astype(int) + first, 0, length).tolist() for each in (np.floor(edges), np.ceil(edges)))
    return list(zip(starts, ends[1:]))


@numpy_kernel(ROIPooling)
def roi_pooling(op: ROIPooling, data: np.ndarray, rois: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    examples, channels, height, width = data.shape
    places = np.full_like(data, -1, np.int64, shape=(len(rois), channels, *op.pooled_size))
    for position, example, down, across in _regions(op, rois, examples):
        planes = (example * channels + np.arange(channels, like=data)) * height
        columns = _whole_bins(across, op.pooled_size[1], width)
        for i, (top, bottom) in enumerate(_whole_bins(down, op.pooled_size[0], height)):
            for j, (left, right) in enumerate(columns):
                if (values := data[example, :, top:bottom, left:right]).size:
                    row, column = divmod(values.reshape(channels, -1).argmax(1), right - left)
                    places[position, :, i, j] = (planes + top + row) * width + left + column
    return np.where(places < 0, 0, data.ravel()[places] if data.size else 0), places


def _bin_weights(op: ROIAlign, bounds: list[float], count: int, length: int, like: Any) -> tuple[slice, np.ndarray]:
    """Return the pixels that a region reads along one axis, and each one's weight in each of `count` bins."""
    start, extent = bounds[0] - 0.5 * op.aligned, bounds[1] - bounds[0]
    extent = extent if op.aligned else max(extent, 1)
    samples = op.sample_ratio if op.sample_ratio > 0 else max(1, math.ceil(np.float32(extent / count)))
    if extent < 0 or count * samples > MOST_POINTS:
        raise MXNetError(f"a region from {bounds[0]} to {bounds[1]} is reversed, or has over {MOST_POINTS} points.")
    first, end = min(max(math.floor(start), 0), length - 1), min(max(math.ceil(start + extent), 0) + 1, length)
    points = start + (np.arange(count * samples, like=like)[:, None] + 0.5) * (extent / count / samples)
    nearness = np.maximum(1 - np.abs(np.clip(points, 0, length - 1) - np.arange(first, end, like=like)), 0)
    weights = (nearness * ((points >= -1) & (points <= length))).reshape(count, samples, -1).mean(1)
    return slice(first, end), weights.astype(np.promote_types(like.dtype, np.float32))


def _aligned_regions(op: ROIAlign, rois: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[int, Any, Any, Any]]:
    """Yield each region's position, the index of its pixels, and the weights along the height and the width."""
    for position, example, *bounds in _regions(op, rois, shape[0]):
        (rows, down), (columns, across) = (_bin_weights(op, *x, rois) for x in zip(bounds, op.pooled_size, shape[2:]))
        yield position, (example, slice(None), rows, columns), down, across


@numpy_kernel(ROIAlign)
def roi_align(op: ROIAlign, data: np.ndarray, rois: np.ndarray) -> np.ndarray:
    out = np.zeros_like(data, shape=(len(rois), op.channels(data.shape[1]), *op.pooled_size))
    for position, region, down, across in _aligned_regions(op, rois, data.shape):
        if op.position_sensitive:
            pixels = data[region].reshape(*out.shape[1:], down.shape[1], across.shape[1])
            out[position] = np.einsum("ih,cijhw,jw->cij", down, pixels, across)
        else:
            out[position] = down @ data[region] @ across.T
    return out


@numpy_kernel(ROIAlignGradient)
def roi_align_gradient(op: ROIAlignGradient, grad: np.ndarray, rois: np.ndarray) -> np.ndarray:
    out = np.zeros_like(grad, np.promote_types(grad.dtype, np.float32), shape=op.shape)
    for position, region, down, across in _aligned_regions(op.align, rois, op.shape):
        if op.align.position_sensitive:
            out[region] += np.einsum("ih,cij,jw->cijhw", down, grad[position], across).reshape(out[region].shape)
        else:
            out[region] += down.T @ grad[position] @ across
    return out
