"""Sharing memory with other libraries. NumPy makes and reads the capsules."""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from mxcy._core.array import Array, expose
from mxcy.base import DENSE
from mxcy.context import gpu_back_end

CPU = (1, 0)  # DLPack's device type and number.
CUDA = 2
# Where a capsule of each name has the type and the number of its device.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}


def _writable(view: np.ndarray) -> np.ndarray:
    # The unversioned capsule, the one that all libraries know, has no read-only mark. So NumPy puts only writable
    # arrays into one, and marks all that come out of one as read-only.
    interface = view.__array_interface__ | {"data": (view.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=view))


def capsule_of(array: Array, writing: bool, **options: Any) -> Any:
    """Return a capsule, once pending writes are done, and with `writing` pending reads too."""
    if array._spec.stype != DENSE:
        raise BufferError(f"Only dense arrays can be shared, and this one is {array._spec.stype}.")
    if array._spec.ctx.device_type != "gpu":
        return _writable(expose(array, writing)).__dlpack__(**options)
    if "stream" not in options:
        array.wait_to_read()
    return gpu_back_end().sharing.to_dlpack(array, writing, **options)


def device_of(source: Any) -> tuple[int, int]:
    """Return the type and number of the device of an object with `__dlpack__`, or of a capsule that is still unused."""
    if hasattr(source, "__dlpack_device__"):
        return source.__dlpack_device__()
    for name, offset in _DEVICE_OFFSETS.items():
        if type(source).__name__ == "PyCapsule" and f'"{name.decode()}"' in repr(source):
            opener = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            address = opener(("PyCapsule_GetPointer", ctypes.pythonapi))(source, name)
            kind, number = (ctypes.c_int32 * 2).from_address(address + offset)
            return kind, number
    return CPU


def imported(source: Any) -> np.ndarray:
    """Return a view of the memory behind a capsule, or behind an object that has `__dlpack__`."""
    capsule = source.__dlpack__() if hasattr(source, "__dlpack__") else source
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"Expected a DLPack capsule or an object with __dlpack__, not {type(source).__name__}.")
    unversioned = '"dltensor"' in repr(capsule)
    view = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **options: capsule, __dlpack_device__=lambda: CPU))
    return _writable(view) if unversioned else view
