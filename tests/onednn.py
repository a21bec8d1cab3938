"""Turning oneDNN off within one process, and watching where its primitives write."""

import contextlib
import ctypes
from unittest import mock

import numpy as np

from mxcy.dense.onednn import convolution, library
from mxcy.ops import operator


def forget_kernels():
    for cache in (operator._shared, operator._signature, convolution._layer):
        cache.cache_clear()


@contextlib.contextmanager
def without_onednn():
    forget_kernels()
    try:
        with mock.patch.object(library, "load", lambda: None):
            yield
    finally:
        forget_kernels()


class Argument(ctypes.Structure):
    _fields_ = (("role", ctypes.c_int), ("memory", ctypes.c_void_p))


def overrun_roles(primitive, roles):
    """Run a primitive, and return the roles of the arguments past whose end it wrote. No sanitizer sees its code."""
    dnn, margins, memories = primitive.library, {}, {}
    for role in [*roles, library.SCRATCHPAD] if primitive.bytes(library.SCRATCHPAD) else roles:
        size = -(-primitive.bytes(role) // 4)
        # Each has a value of its own, so that a copy from one margin into another shows.
        values = np.full(size + 2**16, role, np.float32)
        memories[role] = dnn.create("memory", primitive.memory(role), dnn.engine, ctypes.c_void_p(values.ctypes.data))
        margins[role] = values[size:]
    arguments, stream = (Argument * len(memories))(*memories.items()), dnn.create("stream", dnn.engine, 1)
    with dnn.one_thread():
        assert dnn.functions.dnnl_primitive_execute(primitive.handle, stream, len(arguments), arguments) == 0
    return [role for role, margin in margins.items() if (margin != role).any()]
