"""What converters are written with. Their tensors are entries with specs, so every shape is a plain tuple."""

import contextvars
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mxcy._core.dispatch import set_recording
from mxcy.base import MXNetError
from mxcy.context import current_context
from mxcy.graph.node import Entry, apply
from mxcy.graph.recipe import Recipe
from mxcy.ops.composite import shaped
from mxcy.ops.creation import Constant
from mxcy.ops.elementwise import Full, Stretch, Where, as_type
from mxcy.ops.indexing import Take
from mxcy.ops.inference import axis_of
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Concat, SliceAxis, with_length

# By ONNX's codes.
TYPES = {
    code: np.dtype(name)
    for code, name in zip((1, 2, 3, 6, 7, 9, 10, 11), ("f4", "u1", "i1", "i4", "i8", "bool", "f2", "f8"))
}
# The most values in a table of positions that a converter works out, or in a tensor whose values it reads.
MOST_VALUES = 1 << 26
# The arrays behind the variables, while a program is traced for one run.
ARRAYS: contextvars.ContextVar[Mapping[Entry, Any]] = contextvars.ContextVar("arrays")


def within_limit(count: int) -> int:
    if count > MOST_VALUES:
        raise MXNetError(f"it would take a table of {count:,} values, and the limit is {MOST_VALUES:,}.")
    return count


def constant(values: Any, dtype: Any = None) -> Entry:
    array = np.asarray(values, dtype)
    return apply(Constant(array.shape, array.dtype, current_context(), array.tobytes()), ()).outputs[0]


def filled(shape: Iterable[int], value: Any, dtype: Any) -> Entry:
    return apply(Full(tuple(shape), current_context(), dtype, value), ()).outputs[0]


def known(value: Any) -> np.ndarray:
    """Return the values of an attribute, or of an input that the converter has declared in `reads`."""
    if not isinstance(value, Entry):
        return np.asarray(value)
    if isinstance(value.node.op, Constant):
        return value.node.op.values
    within_limit(value.size)
    arrays, recording = ARRAYS.get({}), set_recording(False)
    try:
        return Recipe(list(arrays), [value]).run(list(arrays.values()))[0].asnumpy()
    finally:
        set_recording(recording)


def ints(value: Any) -> list[int]:
    return [] if value is None else list(map(int, known(value).ravel()))


def number(value: Any) -> Any:
    return known(value).item()


def stretched(value: Entry, shape: Iterable[int]) -> Entry:
    lengths = tuple(shape)
    return value if value.shape == lengths else Stretch(lengths)(value)


def where(condition: Entry, x: Any, y: Any) -> Entry:
    """Choose with broadcasting. One of `x` and `y` may be a number."""
    dtype = x.dtype if isinstance(x, Entry) else y.dtype
    operands = [condition, *(each if isinstance(each, Entry) else filled((), each, dtype) for each in (x, y))]
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    return Where()(*(stretched(each, shape) for each in operands))


def transposed(value: Entry, order: Iterable[int]) -> Entry:
    axes = tuple(order)
    return value if axes == tuple(range(value.ndim)) else Transpose(axes)(value)


def along(vector: Entry, axis: int, ndim: int) -> Entry:
    """Return a vector in the shape that broadcasts along `axis` of a tensor with `ndim` axes."""
    return shaped(vector, (vector.size,) + (1,) * (ndim - 1 - axis_of(axis, ndim)))


def from_front(indices: Entry, lengths: Any) -> Entry:
    """Return int64 indices in which the negative ones, which count from the end, count from the front."""
    indices = as_type(indices, np.int64)
    return indices + (indices < 0) * lengths


def taken(data: Entry, positions: Any, axis: int) -> Entry:
    """Return the items at positions that are known."""
    return Take(axis, "raise")(data, constant(positions, np.int64))


def padded(data: Entry, before: Iterable[int], after: Iterable[int], value: Any = 0) -> Entry:
    """Add values at both ends of the last axes, or cut off as many as a negative amount says."""
    amounts = list(zip(before, after, strict=True))
    for axis, (first, last) in enumerate(amounts, data.ndim - len(amounts)):
        fill = value if isinstance(value, Entry) else filled((), value, data.dtype)
        head, tail = ([stretched(fill, with_length(data.shape, axis, n))] if n > 0 else [] for n in (first, last))
        data = Concat(axis)(*head, data, *tail) if head or tail else data
        if min(first, last) < 0:
            data = SliceAxis(axis, max(0, -first), data.shape[axis] + min(0, last))(data)
    return data
