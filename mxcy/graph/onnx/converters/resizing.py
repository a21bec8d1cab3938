"""Resizing, one axis after the other: each new value is a weighted sum of a few old ones."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.converters.elementwise import clipped, rounded
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import along, constant, ints, known, taken, where, within_limit
from mxcy.ops.elementwise import as_type
from mxcy.ops.shape import distinct_axes

_ROUNDING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _sources(transformation: str, length: int, count: int, scale: float, region: np.ndarray) -> np.ndarray:
    """Return where each of `count` new values lies among the `length` old ones."""
    new, exact = np.arange(within_limit(count), dtype=np.float64), scale * length
    spread = new * (length - 1) / max(1, count - 1)
    half_pixel = (new + 0.5) / scale - 0.5
    cropped = region[0] * (length - 1) + spread * (region[1] - region[0])
    return {
        "align_corners": spread,
        "asymmetric": new / scale,
        "half_pixel": half_pixel,
        "half_pixel_symmetric": half_pixel + length / 2 * (1 - count / exact),
        "pytorch_half_pixel": half_pixel if count > 1 else np.zeros(count),
        "tf_crop_and_resize": cropped if count > 1 else np.full(count, region.mean() * (length - 1)),
        "tf_half_pixel_for_nn": (new + 0.5) / scale,
    }[transformation]


def _taps(sources: np.ndarray, mode: str, a: float, squeeze: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions around each source, and their weights. `squeeze` below 1 widens the filter."""
    reach = math.ceil({"linear": 1, "cubic": 2}[mode] / squeeze)
    within_limit(2 * reach * len(sources))
    places = np.floor(sources) + np.arange(1 - reach, reach + 1)[:, None]
    gaps = abs(places - sources) * squeeze
    if mode == "linear":
        return places, np.maximum(0, 1 - gaps)
    near, far = ((a + 2) * gaps - (a + 3)) * gaps**2 + 1, a * (((gaps - 5) * gaps + 8) * gaps - 4)
    return places, np.where(gaps <= 1, near, np.where(gaps < 2, far, 0))


@converts("Upsample", reads=(1,))
def upsample(x: Entry, scales: Any, mode: str = "nearest") -> Entry:
    older = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return resize(x, None, scales, version=11, mode=mode, **older)  # type: ignore[arg-type]


@converts("Resize", reads=(1, 2, 3))
def resize(
    x: Entry,
    roi: Entry | None = None,
    scales: Any = None,
    sizes: Entry | None = None,
    *,
    version: int,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Entry:
    if version == 10:
        return upsample(x, roi, mode)
    named, crops = distinct_axes(axes or range(x.ndim), x.ndim), coordinate_transformation_mode == "tf_crop_and_resize"
    lengths = np.array([x.shape[axis] for axis in named])
    regions = known(roi).astype(np.float64).reshape(2, -1).T if crops else np.tile([0.0, 1.0], (len(named), 1))
    if counts := ints(sizes):
        factors = np.array(counts) / lengths
        if keep_aspect_ratio_policy != "stretch":
            factors[:] = {"not_larger": min, "not_smaller": max}[keep_aspect_ratio_policy](factors)
            counts = [int(exact + 0.5) for exact in factors * lengths]
    else:
        counts = list(map(int, known(scales).astype(np.float32) * lengths.astype(np.float32)))
        factors = known(scales).astype(np.float64)
    result, outside = x if mode == "nearest" or x.dtype.kind == "f" else as_type(x, np.float32), []
    for axis, length, count, factor, region in zip(named, lengths, counts, factors, regions, strict=True):
        sources = _sources(coordinate_transformation_mode, length, count, factor, region) if count else np.zeros(0)
        if np.array_equal(sources, np.arange(length)):
            continue
        outside += [along(constant((sources < 0) | (sources > length - 1)), axis, x.ndim)] * crops
        if mode == "nearest" or not count:
            result = taken(result, _ROUNDING[nearest_mode](sources).clip(0, length - 1), axis)
            continue
        places, weights = _taps(sources, mode, cubic_coeff_a, min(1, factor) if antialias else 1)
        weights *= (places >= 0) & (places < length) if exclude_outside else 1
        weights /= np.where(weights.sum(0), weights.sum(0), 1)
        first, *rest = (
            taken(result, row, axis) * along(constant(shares, result.dtype), axis, x.ndim)
            for row, shares in zip(places.clip(0, length - 1), weights)
        )
        result = sum(rest, first)
    for mask in outside:
        result = where(mask, extrapolation_value, result)
    if result.dtype != x.dtype:
        result = clipped(rounded(result), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return as_type(result, x.dtype)
