"""Operators that read or write at positions. An index outside its axis is an error."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import along, constant, filled, from_front, known, number, stretched, taken, where
from mxcy.ops.binary import EQUAL, MAXIMUM, MINIMUM
from mxcy.ops.composite import counting, shaped
from mxcy.ops.elementwise import as_type
from mxcy.ops.indexing import Put, Take, Untake, flat_rows
from mxcy.ops.inference import axis_of
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Concat, Stack
from mxcy.ops.unary import floor

MOST_ROUNDS = 4096
_read = Take(0, "raise")
_COMBINING: dict[str, Callable[..., Entry]] = {"mul": operator.mul, "max": MAXIMUM, "min": MINIMUM}


@converts("Gather")
def gather(data: Entry, indices: Entry, axis: int = 0) -> Entry:
    return Take(axis, "raise")(data, from_front(indices, data.shape[axis]))


def _own_positions(like: Entry, shape: Sequence[int], axis: int) -> Entry:
    """Return a tensor of `shape`, in which each value is its position along `axis`."""
    return stretched(along(counting(like, 0, shape[axis]), axis, len(shape)), shape)


def _element_rows(data: Entry, indices: Entry, axis: int) -> tuple[Entry, Entry]:
    """Return `data` as a matrix of one column, and the row for each index along `axis`."""
    if indices.ndim != data.ndim:
        raise ValueError("data and indices differ in their number of axes")
    axis, indices = axis_of(axis, data.ndim), as_type(indices, np.int64)
    points = [indices if at == axis else _own_positions(data, indices.shape, at) for at in range(data.ndim)]
    matrix, rows = flat_rows(data.shape, Stack(0)(*points))
    return shaped(data, matrix), rows


def _point_rows(data: Entry, indices: Entry, batch_dims: int = 0) -> tuple[Entry, Entry]:
    """Return `data` as a matrix, and the row for each point, whose coordinates lie along the last axis."""
    *lengths, depth = indices.shape
    if not 0 < depth <= data.ndim - batch_dims:
        raise ValueError(f"a point has {depth} coordinates")
    examples = [_own_positions(data, (*lengths, 1), axis) for axis in range(batch_dims)]
    points = shaped(Concat(-1)(*examples, as_type(indices, np.int64)), (math.prod(lengths), batch_dims + depth))
    matrix, rows = flat_rows(data.shape, Transpose()(points))
    return shaped(data, matrix), rows


@converts("GatherElements")
def gather_elements(data: Entry, indices: Entry, axis: int = 0) -> Entry:
    return shaped(_read(*_element_rows(data, indices, axis)), indices.shape)


@converts("GatherND")
def gather_points(data: Entry, indices: Entry, batch_dims: int = 0) -> Entry:
    shape = indices.shape[:-1] + data.shape[batch_dims + indices.shape[-1] :]
    return shaped(_read(*_point_rows(data, indices, batch_dims)), shape)


def _scattered(matrix: Entry, rows: Entry, updates: Entry, reduction: str) -> Entry:
    if updates.size != rows.size * matrix.shape[1]:
        raise ValueError("the updates do not match the indices")
    updates = shaped(updates, (rows.size, matrix.shape[1]))
    if reduction == "none":
        return Put()(matrix, rows, updates)
    if reduction == "add":
        return matrix + Untake(matrix.shape, 0, "raise")(updates, rows)
    if reduction == "mean":
        sums = _scattered(as_type(matrix, np.float64), rows, as_type(updates, np.float64), "add")
        ones = filled((matrix.shape[0], 1), 1, np.float64), filled((rows.size, 1), 1, np.float64)
        means = sums / _scattered(ones[0], rows, ones[1], "add")
        return as_type(means if matrix.dtype.kind == "f" else floor(means), matrix.dtype)
    if reduction not in _COMBINING:
        raise ValueError(f"there is no reduction {reduction!r}")
    # In rounds, each of which takes the first of the remaining updates for each row.
    targets, waiting = known(rows), np.arange(rows.size)
    if np.unique(targets, return_counts=True)[1].max(initial=0) > MOST_ROUNDS:
        raise ValueError(f"one place gets more updates than {MOST_ROUNDS:,}, which is the limit for {reduction!r}")
    while len(waiting):
        places, firsts = np.unique(targets[waiting], return_index=True)
        combined = _COMBINING[reduction](taken(matrix, places, 0), taken(updates, waiting[firsts], 0))
        matrix, waiting = Put()(matrix, constant(places), combined), np.delete(waiting, firsts)
    return matrix


def _read_by_scatter(attributes: Mapping[str, Any]) -> tuple[int, ...]:
    return (1,) if attributes.get("reduction") in _COMBINING else ()


@converts("Scatter", "ScatterElements", reads=_read_by_scatter)
def scatter_elements(data: Entry, indices: Entry, updates: Entry, axis: int = 0, reduction: str = "none") -> Entry:
    return shaped(_scattered(*_element_rows(data, indices, axis), updates, reduction), data.shape)


@converts("ScatterND", reads=_read_by_scatter)
def scatter_points(data: Entry, indices: Entry, updates: Entry, reduction: str = "none") -> Entry:
    return shaped(_scattered(*_point_rows(data, indices), updates, reduction), data.shape)


@converts("OneHot", reads=(1,))
def one_hot(indices: Entry, depth: Entry, values: Entry, axis: int = -1) -> Entry:
    length, axis = int(number(depth)), axis_of(axis, indices.ndim + 1)
    chosen = shaped(from_front(indices, length), (*indices.shape[:axis], 1, *indices.shape[axis:]))
    is_hot = EQUAL(chosen, along(counting(indices, 0, length), axis, chosen.ndim))
    return where(is_hot, taken(values, 1, 0), taken(values, 0, 0))


@converts("NonZero", reads=(0,))
def nonzero(x: Entry) -> Entry:
    return constant(np.argwhere(known(x)).T, np.int64)


@converts("Compress", reads=(1,))
def compress(x: Entry, condition: Entry, axis: int | None = None) -> Entry:
    return taken(shaped(x, (x.size,)) if axis is None else x, np.flatnonzero(known(condition)), axis or 0)


@converts("ReverseSequence")
def reverse_sequence(x: Entry, lengths: Entry, batch_axis: int = 1, time_axis: int = 0) -> Entry:
    steps, ends = _own_positions(x, x.shape, time_axis), along(as_type(lengths, np.int64), batch_axis, x.ndim)
    return gather_elements(x, where(steps < ends, ends - 1 - steps, steps), time_axis)
