"""Reading and writing at positions: `x[key]`, `take`, diagonals, triangles and `where`."""

import math
from typing import Any

import numpy as np

from mxcy._core import logbook
from mxcy._core.dispatch import is_recording
from mxcy.base import host_values
from mxcy.dense import NDArray, indexing
from mxcy.numpy._creation import arange, tri
from mxcy.numpy._handles import adopt, apply, as_nd
from mxcy.numpy._operands import (
    BOOL,
    INT64,
    Array,
    ArrayLike,
    along,
    as_array,
    converted,
    filled,
    from_host,
    into,
    normalize_axis_tuple,
    shaped,
)
from mxcy.numpy._shapes import broadcast_arrays, permuted, ravel, stack
from mxcy.numpy._ufuncs import select_where
from mxcy.ops.binary import is_number
from mxcy.ops.diagonals import Diag
from mxcy.ops.indexing import Ravel, Take

__all__ = [
    "diag",
    "diagflat",
    "diagonal",
    "nonzero",
    "take",
    "take_along_axis",
    "trace",
    "tril",
    "triu",
    "unravel_index",
    "where",
]

_WHOLE = slice(None)


def _is_one_position(item: Any) -> bool:
    return type(item) is int or getattr(item, "shape", None) == ()


def _must_stay(item: Any) -> bool:
    """Whether the host should not read these positions: that would wait for a GPU, or fix them in a compiled graph."""
    is_positions = isinstance(item, NDArray) and item._spec.dtype != BOOL
    return is_positions and (item._spec.ctx.device_type == "gpu" or logbook.current() is not None)


def _is_mask_of(array: Array, key: Any) -> bool:
    """Whether `key` is an array of bools for the first axes of `array`."""
    return isinstance(key, NDArray) and key._spec.dtype == BOOL and key.shape == array.shape[: key.ndim]


def get(array: Array, key: Any) -> Array:
    """Return `array[key]`: a view if the values are one run of memory, and else a copy."""
    if _is_mask_of(array, key):
        rows = shaped(array, (key.size, *array.shape[key.ndim :]))
        return apply(Take(), rows, from_host(np.flatnonzero(host_values(key, "Indexing")), array.ctx))
    items = key if type(key) is tuple else (key,)
    if type(key) is not int and type(key) is not slice and any(map(_must_stay, items)):
        return _gather(array, items)
    result = adopt(NDArray.__getitem__(array, key))
    if result._spec.shape == (1,) and sum(map(_is_one_position, items)) == array.ndim:
        return shaped(result, (1,) * sum(item is None for item in items))
    return result


def _without_masks(items: tuple[Any, ...], array: Array) -> list[Any]:
    """Return a key with one item for each axis, and None for each new one. Positions are arrays beside `array`."""
    given = [x if x is None or x is ... or isinstance(x, slice) else as_array(x, array.ctx) for x in items]
    counts = [
        x.ndim if isinstance(x, NDArray) and x.dtype == BOOL else int(x is not None and x is not ...) for x in given
    ]
    if sum(counts) > array.ndim or sum(x is ... for x in given) > 1:
        raise IndexError(f"The index names more axes than the shape {array.shape} has.")
    found: list[Any] = []
    for item in given:
        if item is ...:
            found += [_WHOLE] * (array.ndim - sum(counts))
        elif not isinstance(item, NDArray):
            found.append(item)
        elif item.dtype != BOOL:
            found.append(as_array(item).as_in_ctx(array.ctx))
        else:
            axis = sum(each is not None for each in found)
            if item.shape != array.shape[axis : axis + item.ndim]:
                raise IndexError(f"A mask of the shape {item.shape} does not fit {array.shape} from axis {axis} on.")
            found += [each.as_in_ctx(array.ctx) for each in nonzero(item)]
    return found


def _checked(points: Array, lengths: tuple[int, ...]) -> Array:
    """Return the flat positions of the points along the first axis. One outside `lengths` is an error when read."""
    return shaped(apply(Ravel(lengths), points), points.shape[1:])


def _gather(array: Array, items: tuple[Any, ...]) -> Array:
    """Index with operators alone."""
    key = _without_masks(items, array)
    axes = [at for at, item in enumerate(key) if isinstance(item, NDArray)]
    array = get(array, tuple([_WHOLE if at in axes else item for at, item in enumerate(key)]))
    try:
        points = stack(broadcast_arrays(*(converted(key[at], INT64) for at in axes)))
    except ValueError:
        raise IndexError(f"Index arrays of the shapes {[key[at].shape for at in axes]} do not broadcast.") from None
    lengths = tuple([array.shape[at] for at in axes])
    # The new axes stand where the index arrays do if those are neighbours, and else in front.
    spots = [at for at, item in enumerate(items) if not (item is None or item is ... or isinstance(item, slice))]
    first = axes[0] if spots[-1] - spots[0] < len(spots) else 0
    others = [at for at in range(array.ndim) if at not in axes]
    array = permuted(array, others[:first] + axes + others[first:])
    lines = shaped(array, (*array.shape[:first], math.prod(lengths), *array.shape[first + len(axes) :]))
    return apply(Take(first), lines, _checked(points, lengths))


def put(array: Array, key: Any, value: ArrayLike) -> None:
    """Do `array[key] = value`."""
    if _is_mask_of(array, key) and key.ctx == array.ctx and is_number(value):
        mask = shaped(key, key.shape + (1,) * (array.ndim - key.ndim))
        into(array, select_where(mask, filled((), value, array.dtype, array.ctx), array))
    elif is_recording():
        indexing.put(array, key, value)
    else:
        as_nd(array)[key] = as_nd(value)


def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None, mode: str = "raise", out: Array = None) -> Array:
    """Return the items at `indices` along `axis`, or of the flattened array.

    An index outside the axis is an error, or by `mode` is brought inside with "wrap" or "clip".
    """
    a, axis = along(a, axis)
    indices = as_array(indices, a.ctx)
    if mode == "raise":
        indices, mode = _checked(shaped(indices, (1, *indices.shape)), a.shape[axis : axis + 1]), "clip"
    return into(out, apply(Take(axis, mode), a, indices))


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None) -> Array:
    """Return from each line along `axis` the values at that line's `indices`, as `argsort` gives them."""
    arr, axis = along(arr, axis)
    indices = as_array(indices, arr.ctx)
    if indices.ndim != arr.ndim:
        raise ValueError(f"The shapes {arr.shape} and {indices.shape} must have the same number of axes.")
    lines = (arange(length, dtype=INT64, ctx=arr.ctx) for length in arr.shape)
    key = [shaped(line, (line.size, *(1,) * (arr.ndim - at - 1))) for at, line in enumerate(lines)]
    return _gather(arr, (*key[:axis], indices, *key[axis + 1 :]))


def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    """Return, for each axis, the positions of the values that are not zero."""
    a = as_array(a)
    return tuple([from_host(each, a.ctx) for each in np.atleast_1d(host_values(a, "nonzero")).nonzero()])


def where(condition: ArrayLike, x: ArrayLike = None, y: ArrayLike = None) -> Any:
    """Take `x` where `condition` holds, and `y` elsewhere. Without those two, return `nonzero(condition)`."""
    if (x is None) != (y is None):
        raise ValueError("where takes both x and y, or neither.")
    return nonzero(condition) if x is None else select_where(condition, x, y)


def unravel_index(indices: ArrayLike, shape: Any, order: str = "C") -> tuple[Array, ...]:
    """Return, for each axis of `shape`, the coordinates of flat positions."""
    given = as_array(indices)
    found = np.unravel_index(host_values(given, "unravel_index").astype(INT64), shape, order)  # type: ignore[call-overload]
    return tuple([from_host(np.asarray(each, given.dtype), given.ctx) for each in found])


# Diagonals and triangles


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a diagonal of the matrices in two axes, as the last axis. A positive `offset` is above the main one."""
    a = as_array(a)
    rows, columns = axes = normalize_axis_tuple((axis1, axis2), a.ndim)
    if not -a.shape[rows] < offset < a.shape[columns]:
        return filled((*(n for at, n in enumerate(a.shape) if at not in axes), 0), 0, a.dtype, a.ctx)
    return apply(Diag(offset, rows, columns), a)


def diagflat(array: ArrayLike, k: int = 0) -> Array:
    """Return a square matrix with the flattened values on diagonal `k`."""
    return apply(Diag(k), ravel(array))


def diag(array: ArrayLike, k: int = 0) -> Array:
    """Return diagonal `k` of a matrix, or a square matrix with a vector on that diagonal."""
    array = as_array(array)
    if array.ndim not in (1, 2):
        raise ValueError(f"diag takes a vector or a matrix, not the shape {array.shape}.")
    return diagflat(array, k) if array.ndim == 1 else diagonal(array, k)


def trace(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, out: Array | None = None) -> Array:
    """Return the sum of each `diagonal`."""
    return diagonal(a, offset, axis1, axis2).sum(-1, out=out)


def _on_and_below(m: Array, k: int) -> Array:
    return tri(m.shape[-2:][0], m.shape[-1], k, BOOL, m.ctx)


def tril(m: ArrayLike, k: int = 0) -> Array:
    """Return a copy of the matrices with zeros above diagonal `k`."""
    m = as_array(m)
    return select_where(_on_and_below(m, k), m, False)


def triu(m: ArrayLike, k: int = 0) -> Array:
    """Return a copy of the matrices with zeros below diagonal `k`."""
    m = as_array(m)
    return select_where(_on_and_below(m, k - 1), False, m)
