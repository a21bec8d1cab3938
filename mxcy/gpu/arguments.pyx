"""What kernels are given: pointers, 64-bit integers, doubles, and structures of those. Every launch passes here."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from mxcy._core.array cimport Array, Spec
from mxcy._core.storage cimport DENSE

import numpy as np

from mxcy._core.array import device_memory, set_device_memory
from mxcy.base import DTYPES

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)
    object PyArray_NewFromDescr(type cls, cnp.dtype dtype, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides,
                                void* data, int flags, void* base)

THREADS = 256
# Kernels stride over their work, and this many blocks fill any GPU several times.
MOST_BLOCKS = 8192
# As in common.cuh. One launch serves this many tables, which keeps its arguments within 4 KiB.
MOST_JOBS = 24
INDEX, BYTE = np.dtype(np.int64), np.dtype(np.uint8)
CODES = {dtype: code for code, dtype in enumerate(DTYPES)}

cdef cnp.dtype WORD = INDEX, DOUBLE = np.dtype(np.float64)
# By their numbers of words.
cdef dict structure_types = {}


cdef class Pointer:
    """An address on a device, with the type of what lies there. It keeps its `block` of memory alive."""

    cdef readonly object block
    cdef readonly cnp.dtype dtype
    cdef readonly int64_t address
    cdef readonly int64_t offset  # The bytes from the start of the block.

    def __init__(self, block, int64_t offset, cnp.dtype dtype not None):
        self.place(block, offset, dtype)

    cdef int place(self, block, int64_t offset, cnp.dtype dtype) except -1:
        self.block, self.dtype = block, dtype
        if block is not None:
            self.offset, self.address = offset, <int64_t>block.ptr + offset
        return 0

    def __add__(self, int64_t count):
        return Pointer(self.block, self.offset + count * self.dtype.itemsize, self.dtype)

    def cast(self, dtype):
        return Pointer(self.block, self.offset, dtype)

    @property
    def values(self):
        """The fields of a `Values`, through which a kernel reads or writes any data type."""
        return [self, CODES[self.dtype]]


cdef class Dense(Pointer):
    """A dense array, which is a pointer to its first value."""

    cdef readonly Spec spec

    def __init__(self, block, int64_t offset, Spec spec not None):
        self.spec = spec
        self.place(block, offset, spec.dtype)

    @property
    def table(self):
        """The fields of a `Table`, through which a kernel finds rows by their numbers."""
        return [self, None, None, self.spec.shape[0]]


cpdef Dense dense_of(device, Array array, bint written):
    """Return a dense array as a kernel sees it. A new array gets its memory here."""
    memory, offset, size = device_memory(array, written)
    if size and memory is None:
        set_device_memory(array, memory := device.allocate(size))
    cdef Dense tensor = Dense.__new__(Dense)
    tensor.spec = array._spec
    tensor.place(memory if size else None, offset, array._spec.dtype)
    return tensor


def tensors_of(device, tuple inputs, mutated, tuple outputs, sparse_of):
    """Return the `Dense` of each array, or else its `sparse_of(device, array, written)`."""
    cdef Array array
    cdef list tensors = []
    cdef frozenset changed = frozenset(mutated)
    for array in inputs + outputs:
        written = len(tensors) >= len(inputs) or len(tensors) in changed
        is_dense = array._spec.layout.stype == DENSE
        tensors.append(dense_of(device, array, written) if is_dense else sparse_of(device, array, written))
    return tensors


def blocks_for(threads):
    return min(MOST_BLOCKS, ceil_div(threads, THREADS))


cpdef ceil_div(count, size):
    return -(-count // size)


def lanes_for(lengths, pointers):
    """Return how many values a thread can move at once: 4 if all lengths and addresses allow that, and else 1."""
    cdef Pointer pointer
    for pointer in pointers:
        if pointer is not None and pointer.address % (4 * pointer.dtype.itemsize):
            return 1
    for length in lengths:
        if length % 4:
            return 1
    return 4


def batches(items):
    """Return runs of as many as one launch takes."""
    return [items[first : first + MOST_JOBS] for first in range(0, len(items), MOST_JOBS)]


cdef int64_t word_of(field) except? -1:
    cdef double real
    cdef int64_t word = 0
    if isinstance(field, Pointer):
        return (<Pointer>field).address
    if isinstance(field, float):
        real = field
        memcpy(&word, &real, sizeof(word))
    elif field is not None:
        word = int(field)
    return word


cdef cnp.ndarray structure(list fields, Py_ssize_t length):
    """Return an array of one structure of `length` words, which starts with `fields`."""
    cdef cnp.dtype kind = structure_types.get(length)
    if kind is None:
        # With named fields, NumPy would describe them to CuPy in Python at each launch.
        kind = structure_types[length] = np.dtype((np.void, length * sizeof(int64_t)))
    cdef cnp.npy_intp one = 1
    # NumPy takes over a reference to the data type.
    Py_INCREF(kind)
    cdef cnp.ndarray packed = PyArray_NewFromDescr(cnp.ndarray, kind, 1, &one, NULL, NULL, 0, NULL)
    cdef int64_t* words = <int64_t*>cnp.PyArray_DATA(packed)
    cdef Py_ssize_t at
    if len(fields) > length:
        raise ValueError(f"{len(fields)} fields do not fit into {length} words.")
    for at in range(length):
        words[at] = word_of(fields[at]) if at < len(fields) else 0
    return packed


def jobs(structures, room=MOST_JOBS):
    """Return a `Jobs<Job>`, or another array with `room` for structures, given the fields of each."""
    return structure([field for fields in structures for field in fields], len(structures[0]) * room)


cpdef by_value(argument):
    """Return an argument as CuPy passes it on unchanged. None is a null pointer, and a list is a structure."""
    if isinstance(argument, list):
        return structure(<list>argument, len(argument))
    if isinstance(argument, cnp.ndarray):
        return argument
    cdef int64_t word = word_of(argument)
    return PyArray_Scalar(&word, DOUBLE if isinstance(argument, float) else WORD, NULL)


def all_by_value(tuple arguments):
    return tuple([by_value(argument) for argument in arguments])
