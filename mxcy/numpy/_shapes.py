"""Giving arrays another shape or order, repeating them, joining them and cutting them apart.

A change of shape alone gives a view. All else gives a copy, since an array's values are always contiguous.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mxcy._core import array as storage
from mxcy.dense import NDArray
from mxcy.numpy._handles import apply
from mxcy.numpy._operands import (
    Array,
    ArrayLike,
    Axes,
    Lengths,
    along,
    as_array,
    as_arrays,
    check_order,
    filled,
    into,
    lengths_of,
    normalize_axis_index,
    normalize_axis_tuple,
    promoted,
    shaped,
)
from mxcy.ops.elementwise import Stretch
from mxcy.ops.indexing import Take
from mxcy.ops.rearranging import Pad
from mxcy.ops.shape import Repeat, Reverse, SwapAxis, Tile, Transpose
from mxcy.ops.slicing import Concat, SliceAxis, SliceChannel, Stack

__all__ = [
    "append",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_to",
    "column_stack",
    "concatenate",
    "delete",
    "dsplit",
    "dstack",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "hstack",
    "insert",
    "may_share_memory",
    "moveaxis",
    "ndim",
    "pad",
    "ravel",
    "repeat",
    "reshape",
    "resize",
    "roll",
    "rollaxis",
    "rot90",
    "row_stack",
    "shape",
    "shares_memory",
    "size",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "tile",
    "transpose",
    "vsplit",
    "vstack",
]


def shape(a: ArrayLike) -> tuple[int, ...]:
    """Return the length of each axis."""
    return a.shape if isinstance(a, NDArray) else np.shape(a)


def ndim(a: ArrayLike) -> int:
    """Return the number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: int | None = None) -> int:
    """Return the number of values, or the length of `axis`."""
    return math.prod(shape(a)) if axis is None else shape(a)[axis]


def shares_memory(a: Array, b: Array, max_work: int | None = None) -> bool:
    """Whether writing one array would change the other. The answer is exact, whatever `max_work`."""
    return isinstance(a, NDArray) and isinstance(b, NDArray) and storage.shares_memory(a, b)


may_share_memory = shares_memory


# Shapes


@functools.lru_cache(maxsize=4096)
def _completed(size: int, given: tuple[int, ...]) -> tuple[int, ...]:
    lengths = lengths_of(given)
    known = math.prod(length for length in lengths if length != -1)
    if lengths.count(-1) == 1 and known > 0:
        lengths = tuple(size // known if length == -1 else length for length in lengths)
    if min(lengths, default=0) < 0 or math.prod(lengths) != size:
        raise ValueError(f"An array of {size} values cannot take the shape {given}.")
    return lengths


def reshape(a: ArrayLike, newshape: Lengths, order: str = "C", out: Array | None = None) -> Array:
    """Return a view in another shape, of which one length may be -1. With `order="F"` it is a copy, by columns."""
    a, lengths = as_array(a), newshape if type(newshape) is tuple else lengths_of(newshape)
    if order == "F":
        return into(out, transpose(reshape(transpose(a), lengths[::-1])))
    check_order(order)
    return into(out, shaped(a, _completed(a._spec.size, lengths)))


def ravel(x: ArrayLike, order: str = "C") -> Array:
    """Return the values along one axis."""
    return reshape(x, (size(x),), order)


@functools.lru_cache(maxsize=4096)
def _expanded(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[int, ...]:
    count = len(shape) + len(axes)
    added, lengths = normalize_axis_tuple(axes, count), iter(shape)
    return tuple([1 if at in added else next(lengths) for at in range(count)])


def expand_dims(a: ArrayLike, axis: int | Sequence[int]) -> Array:
    """Add axes of the length 1, at the positions `axis` of the result."""
    a = as_array(a)
    return shaped(a, _expanded(a._spec.shape, lengths_of(axis)))


def squeeze(a: ArrayLike, axis: Axes = None, out: Array | None = None) -> Array:
    """Drop the axes `axis`, or all axes of the length 1."""
    a = as_array(a)
    dropped = [at for at, n in enumerate(a.shape) if n == 1] if axis is None else normalize_axis_tuple(axis, a.ndim)
    if any(a.shape[at] != 1 for at in dropped):
        raise ValueError(f"Only axes of the length 1 can be dropped, and not axis {axis} of the shape {a.shape}.")
    return into(out, shaped(a, tuple([n for at, n in enumerate(a.shape) if at not in dropped])))


def _at_least(count: int, value: ArrayLike) -> Array:
    array = as_array(value)
    lengths = (1,) * (min(count, 2) - array.ndim) + array.shape
    return shaped(array, lengths + (1,) * (count - len(lengths)))


def _one_or_all(arrays: list[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


def atleast_1d(*arys: ArrayLike) -> Any:
    """Return each array with at least one axis."""
    return _one_or_all([_at_least(1, each) for each in arys])


def atleast_2d(*arys: ArrayLike) -> Any:
    """Return each array with at least two axes. A vector becomes a row."""
    return _one_or_all([_at_least(2, each) for each in arys])


def atleast_3d(*arys: ArrayLike) -> Any:
    """Return each array with at least three axes: those of `atleast_2d`, and then one more."""
    return _one_or_all([_at_least(3, each) for each in arys])


# Orders


@functools.lru_cache(maxsize=4096)
def _transposition(count: int, axes: tuple[int, ...] | None) -> Transpose:
    order = tuple(range(count))[::-1] if axes is None else normalize_axis_tuple(axes, count)
    if len(order) != count:
        raise ValueError(f"axes={axes} must name each of the {count} axes.")
    return Transpose(order)


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Return a copy with the axes in the order `axes`, or else reversed."""
    a = as_array(a)
    op = _transposition(a._spec.ndim, axes if axes is None or type(axes) is tuple else lengths_of(axes))
    return apply(op, a) if a._spec.ndim > 1 else a


def permuted(array: Array, order: Iterable[int]) -> Array:
    """Like `transpose`, but with no copy if the values keep their order."""
    order = tuple(order)
    moved = [axis for axis in order if array.shape[axis] != 1]
    if moved == sorted(moved):
        return shaped(array, tuple([array.shape[axis] for axis in order]))
    return apply(Transpose(order), array)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Return a copy with two axes exchanged."""
    a = as_array(a)
    return apply(SwapAxis(normalize_axis_index(axis1, a._spec.ndim), normalize_axis_index(axis2, a._spec.ndim)), a)


def _numbered(a: ArrayLike) -> np.ndarray:
    """Each axis has its own number as its length, so the shape of what NumPy makes of it spells out an order."""
    return np.empty(tuple(range(ndim(a))))


def moveaxis(a: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    """Return a copy with the axes `source` at the positions `destination`, and the others in their order."""
    return transpose(a, np.moveaxis(_numbered(a), source, destination).shape)


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """Return a copy in which `axis` stands before the axis `start`."""
    return transpose(a, np.rollaxis(_numbered(a), axis, start).shape)


def flip(m: ArrayLike, axis: Axes = None, out: Array | None = None) -> Array:
    """Reverse the order of the values along `axis`, or along all axes."""
    m = as_array(m)
    axes = normalize_axis_tuple(range(m.ndim) if axis is None else axis, m.ndim)
    return into(out, apply(Reverse(axes), m) if axes else m.copy())


def fliplr(m: ArrayLike) -> Array:
    """Reverse the order of the columns."""
    return flip(m, 1)


def flipud(m: ArrayLike) -> Array:
    """Reverse the order of the rows."""
    return flip(m, 0)


def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """Turn by `k` right angles, from the first of `axes` towards the second."""
    first, second = normalize_axis_tuple(axes, ndim(m))
    if k % 2 == 0:
        return flip(m, (first, second) if k % 4 else ())
    return swapaxes(flip(m, second if k % 4 == 1 else first), first, second)


def part(array: Array, axis: int, begin: int | None, end: int | None) -> Array:
    """Return a copy of the positions `begin:end` along an axis."""
    positions = range(array.shape[axis])[begin:end]
    return apply(SliceAxis(axis, positions.start, positions.start + len(positions)), array)


def roll(a: ArrayLike, shift: int | Sequence[int], axis: Axes = None) -> Array:
    """Move the values by `shift` along `axis`, or in the flattened array. What leaves one end enters at the other."""
    a = as_array(a)
    if axis is None:
        return shaped(roll(ravel(a), shift, 0), a.shape)
    for steps, at in np.broadcast(shift, normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)):
        cut = -int(steps) % max(a.shape[at], 1)
        a = concatenate((part(a, int(at), cut, None), part(a, int(at), 0, cut)), int(at))
    return a


# Repeating


def broadcast_to(array: ArrayLike, shape: Lengths) -> Array:
    """Return a copy that is repeated to fill `shape`."""
    array, lengths = as_array(array), lengths_of(shape)
    if np.broadcast_shapes(array.shape, lengths) != lengths:
        raise ValueError(f"The shape {array.shape} does not broadcast to {lengths}.")
    return apply(Stretch(lengths), array)


def broadcast_arrays(*args: ArrayLike) -> list[Array]:
    """Return the arrays in the shape that they broadcast to."""
    arrays = as_arrays(args)
    lengths = np.broadcast_shapes(*(each.shape for each in arrays))
    return [each if each.shape == lengths else broadcast_to(each, lengths) for each in arrays]


def tile(A: ArrayLike, reps: Lengths) -> Array:
    """Repeat the whole array `reps` times along each axis."""
    return apply(Tile(lengths_of(reps)), as_array(A))


def _taken(array: Array, axis: int, positions: np.ndarray) -> Array:
    return apply(Take(axis), array, as_array(positions, array.ctx))


def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Repeat each value along `axis`, or in the flattened array. `repeats` is one count, or one for each position."""
    a, axis = along(a, axis)
    if isinstance(repeats, int | np.integer):
        return apply(Repeat(repeats, axis), a)
    return _taken(a, axis, np.repeat(np.arange(a.shape[axis]), np.asarray(repeats).astype(np.int64)))


def resize(a: ArrayLike, new_shape: Lengths) -> Array:
    """Fill a new shape with the values, from the start again as often as needed."""
    flat, lengths = ravel(a), lengths_of(new_shape)
    count = math.prod(lengths)
    if not flat.size:
        return filled(lengths, 0, flat.dtype, flat.ctx)
    return reshape(part(tile(flat, -(-count // flat.size)), 0, 0, count), lengths)


_BORDER_VALUES = {"maximum": "max", "minimum": "min", "mean": "mean"}


def pad(x: ArrayLike, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Array:
    """Put a border around the array. `pad_width` is one width, a pair for before and after, or a pair for each axis.

    The modes are NumPy's "constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum" and "mean".
    """
    x = as_array(x)
    widths = np.broadcast_to(np.asarray(pad_width), (x.ndim, 2))
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ValueError(f"pad_width must hold integers that are not negative, not {pad_width}.")
    if mode == "constant" and np.ndim(constant_values) == 0:
        return apply(Pad(mode, tuple(widths.ravel().tolist()), constant_values), x)
    constants = np.broadcast_to(np.asarray(constant_values), (x.ndim, 2)).tolist()
    for axis, pair in enumerate(widths.tolist()):
        if mode in ("edge", "reflect", "symmetric", "wrap"):
            x = _taken(x, axis, np.pad(np.arange(x.shape[axis]), pair, mode))  # type: ignore[call-overload]
            continue
        if mode == "constant":
            fills = [filled((), value, x.dtype, x.ctx) for value in constants[axis]]
        elif mode in _BORDER_VALUES:
            value = getattr(x, _BORDER_VALUES[mode])(axis, keepdims=True)
            fills = [(value if value.dtype == x.dtype else value.round()).astype(x.dtype)] * 2
        else:
            raise ValueError(f"pad has no mode {mode!r}.")
        before, after = (broadcast_to(fill, (*x.shape[:axis], n, *x.shape[axis + 1 :])) for fill, n in zip(fills, pair))
        x = concatenate((before, x, after), axis)
    return x


# Joining


def _to_join(arrays: Iterable[ArrayLike]) -> list[Array]:
    parts = list(arrays)
    if not parts:
        raise ValueError("There are no arrays to join.")
    return promoted(*parts)


def concatenate(seq: Iterable[ArrayLike], axis: int | None = 0, out: Array | None = None) -> Array:
    """Join arrays along one of their axes, or with None their flattened values."""
    parts = _to_join(seq if axis is not None else map(ravel, seq))
    return into(out, apply(Concat(normalize_axis_index(axis or 0, parts[0].ndim)), *parts))


def stack(arrays: Iterable[ArrayLike], axis: int = 0, out: Array | None = None) -> Array:
    """Join arrays of one shape along a new axis."""
    parts = _to_join(arrays)
    return into(out, apply(Stack(normalize_axis_index(axis, parts[0].ndim + 1)), *parts))


def vstack(arrays: Iterable[ArrayLike], out: Array | None = None) -> Array:
    """Join arrays along their first axis. Vectors are rows."""
    return concatenate([_at_least(2, each) for each in _to_join(arrays)], 0, out)


row_stack = vstack


def hstack(arrays: Iterable[ArrayLike]) -> Array:
    """Join arrays along their second axis, or vectors end to end."""
    parts = [_at_least(1, each) for each in _to_join(arrays)]
    return concatenate(parts, int(parts[0].ndim > 1))


def dstack(arrays: Iterable[ArrayLike]) -> Array:
    """Join arrays along their third axis."""
    return concatenate([_at_least(3, each) for each in _to_join(arrays)], 2)


def column_stack(tup: Iterable[ArrayLike]) -> Array:
    """Join arrays along their second axis. Vectors are columns."""
    return concatenate([shaped(each, (each.size, 1)) if each.ndim < 2 else each for each in _to_join(tup)], 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """Join two arrays along `axis`, or their flattened values."""
    return concatenate(promoted(arr, values), axis)


def _positions(obj: Any) -> Any:
    if isinstance(obj, slice):
        return obj
    values = np.asarray(obj)
    return values if values.dtype.kind == "b" else values.astype(np.int64)


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Array:
    """Return a copy without the positions `obj` along `axis`, or of the flattened array."""
    arr, axis = along(arr, axis)
    return _taken(arr, axis, np.delete(np.arange(arr.shape[axis]), _positions(obj)))


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    """Return a copy with `values` before the positions `obj` along `axis`, or in the flattened array."""
    arr, axis = along(arr, axis)
    length, places = arr.shape[axis], _positions(obj)
    places = np.arange(length)[places] if isinstance(places, slice) else places
    values = as_array(values, arr.ctx).astype(arr.dtype, copy=False)
    values = shaped(values, (1,) * (arr.ndim - values.ndim) + values.shape)
    if places.ndim == 0:
        values = moveaxis(values, 0, axis)
    count = values.shape[axis] if places.size == 1 else places.size
    values = broadcast_to(values, (*arr.shape[:axis], count, *arr.shape[axis + 1 :]))
    order = np.insert(np.arange(length), places, np.arange(length, length + count))
    return _taken(concatenate((arr, values), axis), axis, order)


# Cutting


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cut along `axis` at the given positions, or into a number of parts, of which the first ones may be one longer."""
    ary, axis = along(ary, axis)
    if np.iterable(indices_or_sections):
        cuts = [0, *map(int, indices_or_sections), None]
        return [part(ary, axis, begin, end) for begin, end in itertools.pairwise(cuts)]
    if (count := operator.index(indices_or_sections)) < 1:
        raise ValueError(f"An array cannot be cut into {count} parts.")
    length, longer = divmod(ary.shape[axis], count)
    if count > 1 and not longer:
        return apply(SliceChannel(count, axis), ary)
    return array_split(ary, [at * length + min(at, longer) for at in range(1, count)], axis)


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cut along `axis` at the given positions, or into a number of equal parts."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.iterable(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"Axis {axis} of the shape {shape(ary)} does not divide into {len(parts)} equal parts.")
    return parts


def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the first axis."""
    return split(ary, indices_or_sections, 0)


def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the second axis, or a vector along its only one."""
    return split(ary, indices_or_sections, int(ndim(ary) > 1))


def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    return split(ary, indices_or_sections, 2)
