"""`array[key]` and `array[key] = value`, by NumPy's rules. A single value comes as the shape (1,), as in MXNet."""

import functools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mxcy._core.array import Array, from_numpy
from mxcy._core.dispatch import invoke, is_recording
from mxcy._tape import filled, is_tracked
from mxcy.base import DENSE, MXNetError, host_values
from mxcy.context import gpu_back_end, same_memory
from mxcy.dense.kernels.elementwise import contiguous_strides
from mxcy.ops.binary import is_number
from mxcy.ops.elementwise import Full, Stretch
from mxcy.ops.indexing import Put, Take
from mxcy.ops.slicing import Slice, SliceAssign

# What a key says about one axis, within its bounds. None is a new axis of the result.
Part: TypeAlias = int | range | np.ndarray | None
_BOUNDS = frozenset((int, type(None)))


class Block(NamedTuple):
    """Evenly spaced positions along each axis. `start` is the first one's flat position, if they are one run."""

    shape: tuple[int, ...]
    ranges: list[range]
    start: int | None
    # The `begin`, `end` and `step` of a `Region`.
    region: tuple[tuple[int | None, ...], ...]


class Rows(NamedTuple):
    """Any rows of the array, seen as `matrix`. Their numbers are in a NumPy array, or on a GPU that checks them."""

    shape: tuple[int, ...]
    matrix: tuple[int, int]
    rows: Any


def _as_index(item: Any) -> Any:
    """Return an int, a slice, None, Ellipsis, or an array of integers or booleans."""
    if item is None or item is Ellipsis or type(item) in (int, slice):
        return item
    values = host_values(item, "Indexing") if isinstance(item, Array) else np.asarray(item)
    if values.dtype.kind == "f" and (values.ndim or isinstance(item, Array)):
        if (values != np.trunc(values)).any():
            raise IndexError(f"An index must be a whole number, not {values[values != np.trunc(values)][0]}.")
    elif values.dtype.kind not in ("iub" if values.ndim else "iu"):
        raise IndexError(f"An index is an integer, a slice, None, ..., or an array of integers or booleans: {item!r}.")
    return values


def _within(index: int | np.ndarray, axis: int, length: int) -> int | np.ndarray:
    """Return `index` counted from the front."""
    extremes = (index,) if isinstance(index, int) else (index.min().item(), index.max().item()) if index.size else ()
    for extreme in extremes:
        if not -length <= extreme < length:
            raise IndexError(f"The index {extreme} is outside axis {axis}, which has the length {length}.")
    if isinstance(index, int):
        return index % length
    index = index.astype(np.int64)
    return index % length if extremes and extremes[0] < 0 else index


def _positions(part: slice, length: int) -> range:
    positions = range(length)[part]
    # The bounds and step of a shorter range may lie anywhere.
    return positions if len(positions) > 1 else range(positions[0], positions[0] + 1) if positions else range(0)


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind == "b"


def _parts(items: list[Any], shape: tuple[int, ...]) -> list[Part]:
    ellipses = sum(item is Ellipsis for item in items)
    named = sum(item.ndim if _is_mask(item) else item is not None for item in items) - ellipses
    if ellipses > 1:
        raise IndexError("An index can hold only one ellipsis.")
    if named > len(shape):
        raise IndexError(f"The index names {named} axes, and the shape {shape} has {len(shape)}.")
    parts: list[Part] = []
    axis = 0
    for item in items if ellipses else [*items, Ellipsis]:
        if item is None:
            parts.append(None)
            continue
        found: list[Part]
        if item is Ellipsis:
            found = [range(length) for length in shape[axis : axis + len(shape) - named]]
        elif isinstance(item, slice):
            found = [_positions(item, shape[axis])]
        elif not _is_mask(item):
            found = [_within(item, axis, shape[axis])]
        elif item.shape == shape[axis : axis + item.ndim]:
            found = list(item.nonzero())
        else:
            raise IndexError(f"A mask of the shape {item.shape} does not fit the shape {shape} from axis {axis} on.")
        parts += found
        axis += len(found)
    return parts


def _block(parts: list[Any], shape: tuple[int, ...]) -> Block:
    ranges = [part if isinstance(part, range) else range(part, part + 1) for part in parts if part is not None]
    result = tuple(1 if part is None else len(part) for part in parts if not isinstance(part, int))
    lengths = [len(positions) for positions in ranges]
    region = tuple(zip(*((each.start, None if each.stop < 0 else each.stop, each.step) for each in ranges)))
    if 0 in lengths:
        return Block(result, ranges, 0, region)
    strides = contiguous_strides(shape)
    steps = zip(ranges, strides, contiguous_strides(lengths))
    is_run = all(len(positions) == 1 or positions.step * stride == packed for positions, stride, packed in steps)
    start = sum(positions.start * stride for positions, stride in zip(ranges, strides))
    return Block(result or (1,) * bool(shape), ranges, start if is_run else None, region)


def _rows(parts: list[Any], shape: tuple[int, ...], adjacent: bool) -> Rows:
    """The axes of the index arrays stand where the arrays do if those are `adjacent`, and else in front."""
    split = len(shape)
    while isinstance(parts[-1], range) and parts[-1] == range(shape[split - 1]):
        parts, split = parts[:-1], split - 1
    plain = [part is None or isinstance(part, range) for part in parts]
    try:
        indices = np.broadcast_arrays(*(part for part, is_plain in zip(parts, plain) if not is_plain))
    except ValueError:
        shapes = " and ".join(str(part.shape) for part in parts if isinstance(part, np.ndarray))
        raise IndexError(f"Index arrays of the shapes {shapes} do not broadcast.") from None

    strides = iter(contiguous_strides(shape[:split]))
    points = np.zeros(indices[0].shape, np.int64)
    offsets: list[np.ndarray] = []
    for part in parts:
        if part is None:
            offsets.append(np.zeros(1, np.int64))
        elif isinstance(part, range):
            offsets.append(np.arange(part.start, part.stop, part.step) * next(strides))
        else:
            points += part * next(strides)
    offsets.insert(plain.index(False) if adjacent else 0, points)
    rows = offsets[0]
    for more in offsets[1:]:
        rows = np.add.outer(rows, more)
    matrix = math.prod(shape[:split]), math.prod(shape[split:])
    return Rows(np.shape(rows) + shape[split:] or (1,), matrix, np.ravel(rows))


def _items(key: Any) -> list[Any]:
    items = [_as_index(item) for item in (key if isinstance(key, tuple) else (key,))]
    # NumPy's integers, and arrays of them with no axes, count as plain integers.
    return [int(item) if isinstance(item, np.ndarray) and not item.ndim else item for item in items]


def parts_of(key: Any, shape: tuple[int, ...]) -> list[Part]:
    """Return what `key` says about each axis of an array of `shape`, or raise `IndexError`."""
    return _parts(_items(key), shape)


def _hashable(key: Any) -> tuple[Any, ...] | None:
    """Return a key that holds only Python's integers, None and ..., with its slices as tuples. Else return None."""
    items = []
    for item in key if type(key) is tuple else (key,):
        if type(item) is slice:
            item = item.start, item.stop, item.step
            if not _BOUNDS.issuperset(map(type, item)):
                return None
        elif type(item) not in _BOUNDS and item is not Ellipsis:
            return None
        items.append(item)
    return tuple(items)


@functools.lru_cache(maxsize=1024)
def _block_of(items: tuple[Any, ...], shape: tuple[int, ...]) -> Block:
    return _block(_parts([slice(*item) if type(item) is tuple else item for item in items], shape), shape)


def select(key: Any, shape: tuple[int, ...]) -> Block | Rows:
    """Return what `key` selects from an array of `shape`, or raise `IndexError`."""
    if (plain := _hashable(key)) is not None:
        return _block_of(plain, shape)
    items = _items(key)
    parts = _parts(items, shape)
    if not any(isinstance(part, np.ndarray) for part in parts):
        return _block(parts, shape)
    places = [at for at, item in enumerate(items) if isinstance(item, int | np.ndarray)]
    return _rows(parts, shape, places[-1] - places[0] < len(places))


def _reshaped(array: Any, shape: tuple[int, ...]) -> Any:
    return array if array.shape == shape else array._window(shape)


def _is_ids(key: Any) -> bool:
    return isinstance(key, Array) and key._spec.dtype.kind != "b" and key._spec.stype == DENSE


def are_ids_on_gpu(key: Any) -> bool:
    """Whether `key` is a dense array of numbers on a GPU, which can check them without the host waiting."""
    return _is_ids(key) and key._spec.ctx.device_type == "gpu"


def _names_rows_on_gpu(key: Any, array: Any) -> bool:
    return are_ids_on_gpu(key) and key.context == array.context and key.ndim > 0 and array.ndim > 0


def get(array: Any, key: Any) -> Any:
    """Return a view if the selected values are one run of memory, and else a copy."""
    if _names_rows_on_gpu(key, array):
        gpu_back_end().check_ids(key, array.shape[0], "Indexing", from_end=True)
        return invoke(Take(mode="wrap"), (array, key))
    chosen = select(key, array.shape)
    if isinstance(chosen, Block):
        if chosen.start is None:
            return _reshaped(invoke(Slice(*chosen.region), (array,)), chosen.shape)
        return array if chosen.shape == array.shape else array._window(chosen.shape, chosen.start)
    if _is_ids(key):
        # The key itself, so that a symbol made from the tape has it as an input.
        is_near = same_memory(key.context, array.context)
        return invoke(Take(mode="wrap"), (array, key if is_near else key.as_in_context(array.context)))
    rows = from_numpy(chosen.rows, array.context)
    return _reshaped(invoke(Take(), (_reshaped(array, chosen.matrix), rows)), chosen.shape)


def _fitted(value: Any, array: Any, shape: tuple[int, ...]) -> Any:
    """Return `value` in `shape`, with the data type and context of `array`."""
    if is_number(value):
        return filled(array._spec.replace(shape, stype=DENSE), value)
    if not isinstance(value, Array):
        if value is None:
            raise TypeError("None cannot be assigned to an array.")
        value = from_numpy(np.asarray(value, array.dtype), array.context)
    value = value.astype(array.dtype, copy=False).as_in_context(array.context)
    if value.shape == shape:
        return value
    padded = (1,) * (len(shape) - value.ndim) + value.shape
    surplus, kept = padded[: len(padded) - len(shape)], padded[len(padded) - len(shape) :]
    if math.prod(surplus) != 1 or any(length not in (1, wanted) for length, wanted in zip(kept, shape)):
        raise ValueError(f"A value of the shape {value.shape} cannot be assigned to a selection of the shape {shape}.")
    value = _reshaped(value, kept)
    return value if kept == shape else invoke(Stretch(shape), (value,))


def _check_recordable(array: Any) -> None:
    if is_tracked(array):
        raise MXNetError(
            "An array that gradients flow through cannot be assigned to while recording. "
            "Build the result with nd.concat, nd.stack or nd.where, or assign inside autograd.pause()."
        )


def put(array: Any, key: Any, value: Any) -> None:
    """Overwrite the selected values. Nothing is written if the key or the value does not fit."""
    through_views = not is_recording() and array.stype == DENSE
    chosen: Block | Rows
    if through_views and _names_rows_on_gpu(key, array):
        matrix = array.shape[0], math.prod(array.shape[1:])
        chosen = Rows(key.shape + array.shape[1:], matrix, _reshaped(key, (key.size,)))
    else:
        chosen = select(key, array.shape)
    if is_recording():
        _check_recordable(array)
    if isinstance(chosen, Rows):
        values = _reshaped(_fitted(value, array, chosen.shape), (chosen.rows.size, chosen.matrix[1]))
        rows = chosen.rows if isinstance(chosen.rows, Array) else from_numpy(chosen.rows, array.context)
        inputs = _reshaped(array, chosen.matrix), rows, values
        if through_views:
            invoke(Put(), inputs, inputs[0])
        else:
            array._assign(_reshaped(invoke(Put(), inputs), array.shape))
    elif chosen.start is not None and (through_views or math.prod(chosen.shape) == array.size):
        target = array._window(chosen.shape, chosen.start) if through_views else array
        if is_number(value):
            invoke(Full(target.shape, array.context, array.dtype, value), (), target)
        else:
            target._assign(_reshaped(_fitted(value, array, chosen.shape), target.shape))
    else:
        values = _reshaped(_fitted(value, array, chosen.shape), tuple(map(len, chosen.ranges)))
        invoke(SliceAssign(*chosen.region), (array, values), array)
