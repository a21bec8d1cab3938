"""Sorting, and the statistics that follow from an order. NaN counts as the largest value."""

import math
from typing import Any

import numpy as np

from mxcy.base import one_of
from mxcy.numpy._handles import apply
from mxcy.numpy._indexing import take
from mxcy.numpy._operands import INT64, Array, ArrayLike, Axes, along, as_array, as_real, converted, into, shaped
from mxcy.numpy._reductions import axes_of, reduced_shape
from mxcy.numpy._shapes import permuted
from mxcy.numpy._ufuncs import ceil, floor, isnan, rint, select_where
from mxcy.ops.ordering import ArgSort, Sort

__all__ = ["argsort", "median", "msort", "percentile", "quantile", "sort"]


def _to_sort(a: ArrayLike, axis: int | None, order: Any) -> tuple[Array, int]:
    if order is not None:
        raise ValueError("Arrays have no named fields, so order must be None.")
    return along(a, axis)


def sort(a: ArrayLike, axis: int | None = -1, kind: str | None = None, order: None = None) -> Array:
    """Return a copy that is sorted along `axis`, or flattened and sorted. Every `kind` of sort gives that result."""
    a, axis = _to_sort(a, axis, order)
    return apply(Sort(axis), a)


def argsort(a: ArrayLike, axis: int | None = -1, kind: str | None = None, order: None = None) -> Array:
    """Return the int64 positions that sort along `axis`. Equal values keep their order, whatever `kind`."""
    a, axis = _to_sort(a, axis, order)
    return apply(ArgSort(axis, True, INT64), a)


def msort(a: ArrayLike) -> Array:
    """`sort` along the first axis."""
    return sort(a, 0)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
    method: str | None = None,
) -> Array:
    """Return the values below which the shares `q` lie. The axes of `q` come first, and `a` is never overwritten.

    `interpolation`, or by its newer name `method`, is "linear", "lower", "higher", "nearest" or "midpoint".
    """
    method = one_of("interpolation", method or interpolation, ("linear", "lower", "higher", "nearest", "midpoint"))
    a, shares = as_real(a), np.asarray(q, np.float64)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"A quantile must be between 0 and 1, not {shares}.")
    axes = axes_of(a, axis)
    others = [at for at in range(a.ndim) if at not in axes]
    count = math.prod(a.shape[at] for at in axes)
    ranked = sort(permuted(a, (*axes, *others)).reshape(count, -1), 0)
    places = as_array(shares.ravel() * (count - 1), a.ctx)
    if method in ("linear", "midpoint"):
        below, above = (take(ranked, rounded(places), 0) for rounded in (floor, ceil))
        weights = converted(places - floor(places), a.dtype)[:, None] if method == "linear" else 0.5
        found = select_where(below == above, below, below + (above - below) * weights)
    else:
        found = take(ranked, {"lower": floor, "higher": ceil, "nearest": rint}[method](places), 0)
    found = select_where(isnan(ranked[-1]), math.nan, found)
    return into(out, shaped(found, shares.shape + reduced_shape(a.shape, axes, keepdims)))


def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
    method: str | None = None,
) -> Array:
    """Like `quantile`, with `q` in per cent."""
    return quantile(a, np.asarray(q, np.float64) / 100, axis, out, overwrite_input, interpolation, keepdims, method)


def median(
    a: ArrayLike, axis: Axes = None, out: Array | None = None, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    """Return the middle value along `axis`, or the mean of the two in the middle."""
    return quantile(a, 0.5, axis, out, overwrite_input, keepdims=keepdims)
