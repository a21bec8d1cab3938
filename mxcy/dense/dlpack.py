"""Sharing memory with other libraries. NumPy makes and reads the capsules."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from mxcy._core.array import Array, expose
from mxcy.base import DENSE

CPU = (1, 0)  # DLPack's device type and number.


def shared(array: Array, writing: bool) -> np.ndarray:
    """Return a lasting view, once pending writes are done, and with `writing` pending reads too."""
    if array._spec.stype != DENSE:
        raise BufferError(f"Only dense arrays can be shared, and this one is {array._spec.stype}.")
    view = expose(array, writing)
    if writing:
        return view
    # NumPy puts only writable arrays into the unversioned capsule, which is the one that all consumers take.
    interface = view.__array_interface__ | {"data": (view.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=view))


def imported(source: Any) -> np.ndarray:
    """Return a view of the memory behind a capsule, or behind an object that has `__dlpack__`."""
    if type(source).__name__ == "PyCapsule":
        capsule = source
        source = SimpleNamespace(__dlpack__=lambda **options: capsule, __dlpack_device__=lambda: CPU)
    elif not hasattr(source, "__dlpack__"):
        raise TypeError(f"Expected a DLPack capsule or an object with __dlpack__, not {type(source).__name__}.")
    return np.from_dlpack(source)
