"""Arrays on memory that another library uses too. Its own reads and writes are not ordered with pending operators."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from mxcy._core import array as _array
from mxcy.context import cpu, gpu_back_end
from mxcy.dense import NDArray
from mxcy.dense.dlpack import CUDA, device_of, imported

__all__ = ["from_dlpack", "from_numpy", "to_dlpack_for_read", "to_dlpack_for_write"]

# By the id of a NumPy array: itself if `from_numpy` made it read-only, and the array that is on its memory.
_taken_over: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()
_wrappers: WeakValueDictionary[int, NDArray] = WeakValueDictionary()


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True, array_cls: type = NDArray) -> NDArray:
    """Return an array in the shape and data type of a NumPy array.

    With `zero_copy` it takes over the memory, which must be contiguous, and the NumPy array becomes read-only. One
    that is read-only already is copied, unless an earlier call made it so.
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy takes a NumPy array, not {type(ndarray).__name__}. Use nd.array.")
    if array_cls is not NDArray:
        raise TypeError(f"from_numpy makes an NDArray, not {array_cls}.")
    key = id(ndarray)
    if not (zero_copy and (ndarray.flags.writeable or key in _taken_over)):
        return _array.from_numpy(ndarray, cpu())
    earlier = _wrappers.get(key) if key in _taken_over else None
    if earlier is not None and (earlier.shape, earlier.dtype) == (ndarray.shape, ndarray.dtype):
        # A view, so that the engine knows the two as one.
        return earlier.detach()
    ndarray.flags.writeable = True
    _wrappers[key] = result = _array.wrap_numpy(ndarray, cpu())
    ndarray.flags.writeable, _taken_over[key] = False, ndarray
    return result


def from_dlpack(dlpack: Any) -> NDArray:
    """Return an array on the memory of a DLPack capsule, or of an object with `__dlpack__`. It must be contiguous."""
    if isinstance(dlpack, NDArray):
        # A view, so that the engine knows the two as one.
        return dlpack.detach()
    kind, number = device_of(dlpack)
    if kind == CUDA:
        return gpu_back_end().sharing.from_dlpack(dlpack, number)
    return _array.wrap_numpy(imported(dlpack), cpu())


def to_dlpack_for_read(data: NDArray) -> Any:
    """Return a DLPack capsule on the memory of `data`, once pending writes are done. It is only to be read."""
    return data.to_dlpack_for_read()


def to_dlpack_for_write(data: NDArray) -> Any:
    """Return a DLPack capsule on the memory of `data`, once pending reads and writes are done."""
    return data.to_dlpack_for_write()
