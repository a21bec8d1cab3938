"""`Spec` and `Array`: what dispatch knows of an array. `contents.pxi` has the ways to its values."""

import math
import weakref
from operator import index

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy
from libcpp.vector cimport vector

from mxcy._core cimport trace
from mxcy._core.engine cimport is_readable, run_here, wait_for
from mxcy._core.platform cimport MESSAGE_BYTES, Index, atomic_add, atomic_get
from mxcy._core.storage cimport (
    CSR, DENSE, MOST_AXES, ROW_SPARSE, Call, DataType, Layout, Storage, StorageType, Tensor, drop, materialize,
    new_storage, release_orphans, reserve,
)
from mxcy._core.threads cimport parallel_for

from mxcy._core import backlog, logbook
from mxcy.base import DTYPES, GROUPED, STYPES, MXNetError, as_dtype
from mxcy.context import Context, cpu, gpu_back_end, same_memory

cnp.import_array()

cdef Index BRIEF_COPY = 1 << 18  # Bytes that are quicker to copy than to give up the GIL for.
cdef Index ASNUMPY = trace.name_id("asnumpy")
cdef tuple ALL_STYPES = (*STYPES, GROUPED)
cdef list classes = [Array] * len(ALL_STYPES)
cdef dict interned = {}
cdef object GPU = Context.devstr2type["gpu"]
cdef bint uses_gpus = False
cdef dict held = backlog.held
cdef dict open_books = logbook.open_books
# For the address of each storage that NumPy has lasting views of, an object that those views keep alive.
cdef object loans = weakref.WeakValueDictionary()


cdef class Spec:
    """A shape, data type, storage type and context. Make one with `spec_of`; equal ones are the same object."""

    @property
    def ndim(self):
        return self.layout.ndim

    @property
    def size(self):
        return self.layout.size

    def replace(self, shape=None, dtype=None, stype=None, ctx=None):
        """Return the spec that differs from this one in the given fields."""
        return spec_of(
            self.shape if shape is None else shape, self.dtype if dtype is None else dtype, stype or self.stype,
            ctx or self.ctx,
        )

    def __repr__(self):
        return f"{self.dtype}{list(self.shape)}" + ("" if self.layout.stype == DENSE else f" {self.stype}")


def spec_of(shape, dtype, str stype, ctx):
    """Return the one `Spec` with these fields."""
    dtype = as_dtype(None) if dtype is None else np.dtype(dtype)
    key = (tuple([index(length) for length in shape]), dtype, stype, ctx.device_typeid, ctx.device_id)
    reference = interned.get(key)
    if reference is not None and (spec := reference()) is not None:
        return spec
    fresh = new_spec(key[0], as_dtype(dtype), stype, ctx)
    # No Python code runs from here on, so two threads cannot both make the entry.
    reference = interned.get(key)
    if reference is not None and (spec := reference()) is not None:
        return spec
    interned[key] = weakref.ref(fresh, Forget(key))
    return fresh


cdef class Forget:
    cdef tuple key

    def __init__(self, key):
        self.key = key

    def __call__(self, reference):
        if interned.get(self.key) is reference:
            del interned[self.key]


cdef Spec new_spec(tuple shape, dtype, str stype, ctx):
    global uses_gpus
    if stype not in ALL_STYPES:
        raise MXNetError(f"Unknown storage type {stype!r}. Use one of {', '.join(STYPES)}.")
    if ctx.device_type == "gpu":
        gpu_back_end().device_of(ctx)
        uses_gpus = True
    if len(shape) > MOST_AXES:
        raise MXNetError(f"An array has at most {MOST_AXES} axes, and the shape {shape} has {len(shape)}.")
    if shape and min(shape) < 0:
        raise MXNetError(f"The shape {shape} has a negative length.")
    if math.prod([length or 1 for length in shape]) >= (<Index>1) << 59:
        raise MXNetError(f"The shape {shape} is too large: an array has fewer than 2**59 elements.")
    if (stype == "csr" and len(shape) != 2) or (stype == "row_sparse" and not shape):
        raise MXNetError(f"A {stype} array cannot have the shape {shape}.")
    cdef Spec spec = Spec.__new__(Spec)
    spec.shape, spec.dtype, spec.stype, spec.ctx = shape, dtype, stype, ctx
    spec.layout.ndim, spec.layout.itemsize = len(shape), dtype.itemsize
    spec.layout.dtype, spec.layout.stype = <DataType><int>DTYPES.index(dtype), <StorageType><int>ALL_STYPES.index(stype)
    spec.layout.size, spec.layout.width = math.prod(shape), math.prod(shape[1:])
    for axis, length in enumerate(shape):
        spec.layout.shape[axis] = length
    spec.nbytes = spec.layout.size * spec.layout.itemsize if spec.layout.stype == DENSE else 0
    return spec


cdef class Array:
    """A handle on a storage.

    `_source` is the array's place on the autograd tape. `_unsettled` holds sparse parts that are not canonical, and so
    cannot enter a storage yet; `_settle()`, which the sparse classes define, is called before their first use.
    """

    def __init__(self, *arguments, **keywords):
        raise TypeError("Make arrays with functions such as nd.array and nd.zeros.")

    def __dealloc__(self):
        if self.storage:
            drop(self.storage)
            release_orphans()

    @property
    def _version(self):
        """How many writes were submitted to this array and to those that share its memory."""
        return checked(self).storage.variable.version

    @_version.setter
    def _version(self, Index version):
        checked(self).storage.variable.version = version

    @property
    def _address(self):
        """A number that only this array and those that share its memory have."""
        if checked(self)._unsettled is not None:
            self._settle()
        return <size_t>self.storage

    @property
    def _is_alone(self):
        """Whether no other array, and no pending work, has this one's memory."""
        return atomic_get(&checked(self).storage.references) == 1

    @property
    def _offset(self):
        """How many bytes of that memory lie before the array."""
        return self.offset

    @property
    def _stamp(self):
        """The version, or None if the values can change without it, or could not be computed."""
        cdef Storage* storage = checked(self).storage
        cdef bint is_wrapped = storage.owner != NULL and storage.data != NULL
        if storage.variable.failure != NULL or is_wrapped or <size_t>storage in loans:
            return None
        return storage.variable.version

    cpdef Array _view(self, Spec spec, Index offset=0):
        """Return an array on the same memory, `offset` bytes further on, and off the tape."""
        if checked(self)._unsettled is not None:
            self._settle()
        if spec is not self._spec and not (
            spec.layout.stype == self._spec.layout.stype == DENSE and 0 <= offset <= self._spec.nbytes - spec.nbytes
            or offset == 0 and spec.replace(ctx=self._spec.ctx) is self._spec
        ):
            raise MXNetError(f"A view of {spec} at byte {offset} does not fit into {self._spec}.")
        if uses_gpus and spec.ctx is not self._spec.ctx and not same_memory(spec.ctx, self._spec.ctx):
            raise MXNetError(f"An array on {self._spec.ctx} has no view on {spec.ctx}. Copy it with as_in_context.")
        cdef Array view = new_handle(spec)
        atomic_add(&self.storage.references, 1)
        view.storage, view.offset = self.storage, self.offset + (offset if spec is not self._spec else 0)
        return view

    def wait_to_read(self):
        """Wait until the array's values are computed, and raise the error if that failed."""
        wait_for(at_hand(self, False).storage)
        if on_gpu(self._spec):
            gpu_back_end().device_of(self._spec.ctx).wait()


cdef inline bint on_gpu(Spec spec) except -1:
    return uses_gpus and spec.ctx.device_typeid == GPU


cdef inline Array checked(Array array):
    if array is None or not array.storage:
        raise TypeError("Expected an NDArray.")
    return array


cdef inline Array at_hand(Array array, bint written):
    """Return an array that is about to be used, or raise if that has to wait for the backlog."""
    if held:
        backlog.check((array,), written)
    return checked(array)


cdef inline Array new_handle(Spec spec):
    cls = classes[spec.layout.stype]
    cdef Array array = <Array>(<PyTypeObject*>cls).tp_new(<type>cls, <PyObject*>(), NULL)
    array._spec = spec
    return array


cpdef Array unfilled(Spec spec):
    """Return an array with no values yet, to be a kernel's output."""
    cdef Array array = new_handle(spec)
    array.storage = new_storage(spec.nbytes)
    return array


def set_array_class(str stype, cls):
    """Make arrays of a storage type instances of `cls`."""
    if not issubclass(cls, Array):
        raise TypeError(f"{cls} is not an array class.")
    classes[ALL_STYPES.index(stype)] = cls


cdef bint overlap(Array first, Array second) noexcept:
    if first.storage != second.storage:
        return False
    return first._spec.layout.stype != DENSE or (
        first.offset < second.offset + second._spec.nbytes and second.offset < first.offset + first._spec.nbytes
    )


def shares_memory(Array first not None, Array second not None):
    """Whether writing one array would change the other."""
    return overlap(checked(first), checked(second))


cdef class Kept:
    """Arrays that are needed later, with the proof that they have not changed since.

    It holds views off the tape: a step that held its own outputs would be freed only by the cycle collector.
    """

    cdef list arrays
    cdef vector[Index] versions

    def __cinit__(self, arrays):
        self.arrays = []
        cdef Array array
        for array in arrays:
            self.arrays.append(checked(array)._view(array._spec))
            self.versions.push_back(array.storage.variable.version)

    def unchanged(self, user):
        """Return the arrays, or raise an error that names their `user`."""
        cdef Array array
        cdef size_t at
        for at in range(self.versions.size()):
            array = self.arrays[at]
            if array.storage.variable.version != self.versions[at]:
                raise MXNetError(
                    f"An array of {array._spec} that the gradient of {user} needs was overwritten after it was "
                    "recorded. Call backward first, or overwrite a copy."
                )
        return self.arrays


cdef int describe(Tensor* tensor, Array array, bint written) except -1:
    if held:
        backlog.check((array,), written)
    if checked(array)._unsettled is not None:
        array._settle()
    tensor[0] = Tensor(NULL, &array._spec.layout, array.storage, array.offset, written)
    return 0


include "contents.pxi"
