"""Operators that make tensors, measure them, and rearrange them."""

import itertools
import math
from typing import Any

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import (
    TYPES,
    constant,
    filled,
    ints,
    known,
    number,
    padded,
    stretched,
    taken,
    transposed,
    where,
    within_limit,
)
from mxcy.ops.binary import EQUAL
from mxcy.ops.composite import as_matrix, counting, shaped
from mxcy.ops.elementwise import as_type
from mxcy.ops.inference import axis_of
from mxcy.ops.shape import Tile, distinct_axes
from mxcy.ops.slicing import Concat, Slice, SliceAxis


@converts("Constant")
def literal(value: np.ndarray) -> Entry:
    return constant(value)


@converts("ConstantOfShape", reads=(0,))
def of_shape(shape: Entry, value: Any = None) -> Entry:
    return filled(ints(shape), 0, np.float32) if value is None else filled(ints(shape), value.item(), value.dtype)


@converts("Range", reads=(0, 1, 2))
def count(start: Entry, limit: Entry, delta: Entry, stash_type: int = 1) -> Entry:
    """Floats are worked out in float64, which is as exact as any `stash_type`."""
    first, last, step = map(number, (start, limit, delta))
    length = math.ceil((last - first) / step) if start.dtype.kind == "f" else -((first - last) // step)
    return constant(first + np.arange(within_limit(max(0, length))) * step, start.dtype)


@converts("Shape", measures=(0,))
def shape_of(x: Entry, start: int = 0, end: int | None = None) -> Entry:
    return constant(x.shape[start:end], np.int64)


@converts("Size", measures=(0,))
def size_of(x: Entry) -> Entry:
    return constant(x.size, np.int64)


def _diagonal_numbers(x: Entry) -> Entry:
    """Return for each place of the last two axes how far it lies above the main diagonal."""
    rows, columns = x.shape[-2:]
    return counting(x, 0, columns) - shaped(counting(x, 0, rows), (rows, 1))


@converts("EyeLike", measures=(0,))
def eye_like(x: Entry, dtype: int | None = None, k: int = 0) -> Entry:
    return as_type(EQUAL(_diagonal_numbers(x), k), x.dtype if dtype is None else TYPES[dtype])


@converts("Trilu", reads=(1,))
def triangle(x: Entry, k: Entry | None = None, upper: int = 1) -> Entry:
    diagonals, edge = _diagonal_numbers(x), 0 if k is None else number(k)
    return where(diagonals >= edge if upper else diagonals <= edge, x, 0)


@converts("Reshape", reads=(1,))
def reshape(x: Entry, shape: Entry, allowzero: int = 0) -> Entry:
    codes = ints(shape)
    lengths = [x.shape[axis] if code == 0 and not allowzero else code for axis, code in enumerate(codes)]
    if lengths.count(-1) == 1 and 0 not in lengths:
        lengths[lengths.index(-1)] = x.size // -math.prod(lengths)
    if min(lengths, default=0) < 0 or math.prod(lengths) != x.size:
        raise ValueError(f"the values do not fill the shape {codes}")
    return shaped(x, lengths)


@converts("Flatten")
def flatten(x: Entry, axis: int = 1) -> Entry:
    return as_matrix(x, axis if axis == x.ndim else axis_of(axis, x.ndim))


@converts("Squeeze", reads=(1,))
def squeeze(x: Entry, axes: Any = None) -> Entry:
    dropped = distinct_axes(ints(axes), x.ndim) or [axis for axis, length in enumerate(x.shape) if length == 1]
    if any(x.shape[axis] != 1 for axis in dropped):
        raise ValueError(f"the axes {dropped} do not all have the length 1")
    return shaped(x, (length for axis, length in enumerate(x.shape) if axis not in dropped))


@converts("Unsqueeze", reads=(1,))
def unsqueeze(x: Entry, axes: Any) -> Entry:
    named, lengths = ints(axes), iter(x.shape)
    added = distinct_axes(named, x.ndim + len(named))
    return shaped(x, [1 if axis in added else next(lengths) for axis in range(x.ndim + len(named))])


@converts("Transpose")
def transpose(x: Entry, perm: list[int] | None = None) -> Entry:
    return transposed(x, reversed(range(x.ndim)) if perm is None else perm)


@converts("Concat")
def concat(*parts: Entry, axis: int) -> Entry:
    return Concat(axis)(*parts)


@converts("Split", reads=(1,))
def split_up(x: Entry, split: Any = None, *, outputs: int, axis: int = 0, num_outputs: int = 0) -> list[Entry]:
    length, parts = x.shape[axis], num_outputs or outputs
    size = -(-length // parts)
    sizes = ints(split) or [max(0, min(size, length - at * size)) for at in range(outputs)]
    if sum(sizes) != length or min(sizes) < 0 or len(sizes) != outputs:
        raise ValueError(f"the length {length} does not split into {sizes} for {outputs} outputs")
    ends = itertools.accumulate(sizes, initial=0)
    return [SliceAxis(axis, begin, end)(x) for begin, end in itertools.pairwise(ends)]


@converts("Slice", reads=(1, 2, 3, 4))
def cut(x: Entry, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Entry:
    firsts = ints(starts)
    named = distinct_axes(ints(axes) or range(len(firsts)), x.ndim)
    parts: list[tuple[int | None, ...]] = [(None, None, None)] * x.ndim
    for axis, first, last, step in zip(named, firsts, ints(ends), ints(steps) or [1] * len(firsts), strict=True):
        length = x.shape[axis]
        # Unlike Python, ONNX moves a start before the front to the front, also for a negative step.
        places = range(length)[max(first, -length) : last : max(-length - 1, min(step, length + 1))]
        parts[axis] = (places.start, None if places.stop < 0 else places.stop, places.step) if places else (0, 0, 1)
    return Slice(*zip(*parts))(x) if named else x


@converts("Expand", reads=(1,))
def expand(x: Entry, shape: Entry) -> Entry:
    return stretched(x, np.broadcast_shapes(x.shape, tuple(ints(shape))))


@converts("Tile", reads=(1,))
def tile(x: Entry, repeats: Entry) -> Entry:
    counts = ints(repeats)
    shape = [length * times for length, times in zip(x.shape, counts, strict=True)]
    return filled(shape, 0, x.dtype) if 0 in shape else Tile(tuple(counts))(x) if counts else x


@converts("Pad", reads=(1, 3))
def pad(x: Entry, pads: Any, value: Any = None, axes: Entry | None = None, mode: str = "constant") -> Entry:
    amounts = np.zeros((2, x.ndim), np.int64)
    amounts[:, distinct_axes(ints(axes) or range(x.ndim), x.ndim)] = known(pads).reshape(2, -1)
    if mode == "constant":
        return padded(
            x, ints(amounts[0]), ints(amounts[1]), shaped(value, ()) if isinstance(value, Entry) else value or 0
        )
    if mode not in ("edge", "reflect", "wrap"):
        raise ValueError(f"there is no mode {mode!r}")
    x = padded(x, *np.minimum(amounts, 0).tolist())
    for axis, ends in enumerate(np.maximum(amounts, 0).T.tolist()):
        if any(ends):
            within_limit(x.shape[axis] + sum(ends))
            x = taken(x, np.pad(np.arange(x.shape[axis]), ends, mode), axis)  # type: ignore[call-overload]
    return x


@converts("DepthToSpace")
def depth_to_space(x: Entry, blocksize: int, mode: str = "DCR") -> Entry:
    (batch, depth, height, width), side = x.shape, blocksize
    channels = depth // side**2
    if channels * side**2 != depth:
        raise ValueError(f"the channels do not form blocks of {side} x {side}")
    lengths, order = {
        "DCR": ((side, side, channels), (0, 3, 4, 1, 5, 2)),
        "CRD": ((channels, side, side), (0, 1, 4, 2, 5, 3)),
    }[mode]
    blocks = transposed(shaped(x, (batch, *lengths, height, width)), order)
    return shaped(blocks, (batch, channels, height * side, width * side))


@converts("SpaceToDepth")
def space_to_depth(x: Entry, blocksize: int, mode: str = "DCR") -> Entry:
    (batch, channels, height, width), side = x.shape, blocksize
    if height % side or width % side:
        raise ValueError(f"the image does not divide into blocks of {side} x {side}")
    blocks = shaped(x, (batch, channels, height // side, side, width // side, side))
    order = {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[mode]
    return shaped(transposed(blocks, order), (batch, channels * side**2, height // side, width // side))
