"""Sharing memory with other libraries. NumPy makes and reads the capsules."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from mxcy._core.array import Array, expose
from mxcy.base import DENSE

CPU = (1, 0)  # DLPack's device type and number.


def _writable(view: np.ndarray) -> np.ndarray:
    # The unversioned capsule, the one that all libraries know, has no read-only mark. So NumPy puts only writable
    # arrays into one, and marks all that come out of one as read-only.
    interface = view.__array_interface__ | {"data": (view.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=view))


def shared(array: Array, writing: bool) -> np.ndarray:
    """Return a lasting view, once pending writes are done, and with `writing` pending reads too."""
    if array._spec.stype != DENSE:
        raise BufferError(f"Only dense arrays can be shared, and this one is {array._spec.stype}.")
    return _writable(expose(array, writing))


def imported(source: Any) -> np.ndarray:
    """Return a view of the memory behind a capsule, or behind an object that has `__dlpack__`."""
    capsule = source.__dlpack__() if hasattr(source, "__dlpack__") else source
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"Expected a DLPack capsule or an object with __dlpack__, not {type(source).__name__}.")
    unversioned = '"dltensor"' in repr(capsule)
    view = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **options: capsule, __dlpack_device__=lambda: CPU))
    return _writable(view) if unversioned else view
