# Part of array.pyx: getting values into and out of arrays, as NumPy's arrays, sparse parts or a device's memory.

cdef struct Copy:
    char* target
    const char* source


cdef void copy_chunk(void* context, Index begin, Index end) noexcept nogil:
    memcpy((<Copy*>context).target + begin, (<Copy*>context).source + begin, end - begin)


cdef void copy_from(void* target, cnp.ndarray source) noexcept:
    cdef Copy copy = Copy(<char*>target, <const char*>cnp.PyArray_DATA(source))
    cdef Index size = cnp.PyArray_NBYTES(source)
    if size <= BRIEF_COPY:
        memcpy(copy.target, copy.source, size)
    else:
        with nogil:
            parallel_for(size, BRIEF_COPY, copy_chunk, &copy)


cdef object numpy_view(void* data, tuple shape, dtype, bint writable, owner):
    cdef cnp.npy_intp lengths[MOST_AXES]
    cdef int axis
    for axis in range(len(shape)):
        lengths[axis] = shape[axis]
    cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(len(shape), lengths, dtype.num, data)
    if data:
        cnp.set_array_base(view, owner)
    if not writable:
        cnp.PyArray_CLEARFLAGS(view, cnp.NPY_ARRAY_WRITEABLE)
    return view


cdef object contents(Array array, bint writable):
    cdef Spec spec = array._spec
    cdef Storage* storage = array.storage
    if spec.layout.stype == DENSE:
        return numpy_view(storage.data + array.offset, spec.shape, spec.dtype, writable, array)
    index_type = np.dtype(np.int64)
    indices = numpy_view(storage.indices, (storage.count,), index_type, False, array)
    if spec.layout.stype == ROW_SPARSE:
        return numpy_view(storage.data, (storage.count, *spec.shape[1:]), spec.dtype, writable, array), indices
    indptr = numpy_view(storage.indptr, (spec.layout.shape[0] + 1,), index_type, False, array)
    return numpy_view(storage.data, (storage.count,), spec.dtype, writable, array), indices, indptr


def borrow(action, tuple reads, tuple updates=(), tuple outputs=(), str deferring_as=None):
    """Call `action` with NumPy views of the arrays, while no other work can touch them, and return its result.

    A sparse array comes as (data, indices) or (data, indices, indptr). The views must not outlive the call, and
    `action` must not wait for the same arrays. With `deferring_as`, an error marks the written arrays under that name.
    Arrays on a GPU are copied to the host and back.
    """
    cdef tuple arrays = reads + updates + outputs
    if open_books:
        logbook.spoil("it reads the values of an array")
    if held:
        backlog.check(reads)
        backlog.check(updates + outputs, True)
    if uses_gpus and any([on_gpu(checked(array)._spec) for array in arrays]):
        return gpu_back_end().borrow(action, reads, updates, outputs, deferring_as)
    cdef vector[Tensor] tensors = vector[Tensor](len(arrays))
    cdef int i, input_count = len(reads) + len(updates)
    for i in range(len(arrays)):
        describe(&tensors[i], arrays[i], i >= len(reads))
    cdef Call call = Call(
        tensors.data(), tensors.data() + input_count, input_count, len(outputs), NULL, NULL, 0, NULL
    )
    return run_here(
        &call, lambda: action(*[contents(array, at >= len(reads)) for at, array in enumerate(arrays)]), deferring_as
    )


def to_numpy(Array array):
    """Return a copy of a dense array's values."""
    cdef Index start = trace.start_of(trace.API)
    cdef Spec spec = at_hand(array, False)._spec
    cdef cnp.ndarray values
    if spec.layout.stype != DENSE:
        raise TypeError("Expected a dense array.")
    if open_books:
        logbook.spoil("it reads the values of an array")
    if on_gpu(spec):
        return gpu_back_end().to_numpy(array)
    if spec.nbytes <= BRIEF_COPY:
        values = cnp.PyArray_EMPTY(spec.layout.ndim, <cnp.npy_intp*>spec.layout.shape, spec.dtype.num, 0)
    if spec.nbytes <= BRIEF_COPY and is_readable(array.storage):
        memcpy(cnp.PyArray_DATA(values), array.storage.data + array.offset, spec.nbytes)
    else:
        values = borrow(np.ndarray.copy, (array,))
    if start:
        trace.record(trace.API, ASNUMPY, start)
    return values


def expose(Array array, bint writable):
    """Return a lasting NumPy view of a dense array, once the work submitted so far is done with it."""
    if checked(array)._spec.layout.stype != DENSE:
        raise TypeError("Expected a dense array.")
    if on_gpu(array._spec):
        raise BufferError(f"NumPy cannot see the memory of {array._spec.ctx}. Copy the array with asnumpy.")
    cdef cnp.ndarray view = borrow(lambda view: view, () if writable else (array,), (array,) if writable else ())
    loan = loans.setdefault(<size_t>array.storage, array._view(array._spec))
    return numpy_view(cnp.PyArray_DATA(view), array._spec.shape, array._spec.dtype, writable, loan)


cdef Array filled_by_caller(Spec spec, Index count):
    cdef char message[MESSAGE_BYTES]
    cdef Array array = unfilled(spec)
    cdef Tensor tensor = Tensor(NULL, &spec.layout, array.storage, 0, True)
    cdef Call call = Call(&tensor, &tensor, 0, 1, NULL, NULL, 0, &message[0])
    if materialize(&call, &tensor) or (spec.layout.stype != DENSE and reserve(&call, &tensor, count)):
        raise MXNetError(message.decode().capitalize())
    array.storage.filled = True
    return array


def from_numpy(values, ctx):
    """Return a dense array with a copy of a NumPy array's values, in its shape and data type."""
    cdef Spec spec = spec_of(values.shape, values.dtype, "default", ctx)
    if on_gpu(spec):
        return gpu_back_end().from_numpy(values, spec)
    cdef Array array = unfilled(spec) if uses_gpus and ctx.device_type == "cpu_pinned" else None
    if array is None or not gpu_back_end().pin(array):
        array = filled_by_caller(spec, 0)
    copy_from(array.storage.data, np.ascontiguousarray(values))
    return array


def wrap_numpy(cnp.ndarray values not None, ctx):
    """Return a dense array on the memory of a writable, aligned, contiguous NumPy array."""
    if not cnp.PyArray_ISCARRAY(values):
        raise ValueError("Only a writable, aligned, C-contiguous array can be shared without a copy.")
    cdef Array array = unfilled(spec_of((<object>values).shape, values.dtype, "default", ctx))
    if on_gpu(array._spec):
        raise ValueError(f"An array on {ctx} cannot share the memory of a NumPy array.")
    Py_INCREF(values)
    array.storage.owner = <PyObject*>values
    array.storage.data, array.storage.filled = <char*>cnp.PyArray_DATA(values), True
    return array


def give_memory(Array array, make):
    """Put a dense CPU array that has no memory yet on the bytes that `make(size)` returns. Return whether it did."""
    cdef Storage* storage = checked(array).storage
    if storage.data or storage.owner or storage.variable.version:
        return False
    if not storage.size or array._spec.nbytes != storage.size:
        return False
    cdef cnp.ndarray values = make(storage.size)
    Py_INCREF(values)
    storage.owner, storage.data, storage.filled = <PyObject*>values, <char*>cnp.PyArray_DATA(values), True
    return True


def attach(Array array, value):
    """Fill a new array of no values with a Python object, which lives as long as the array or any view of it.

    An array that is part of a larger buffer, as in a plan that has no later use for it, takes none.
    """
    cdef Storage* storage = checked(array).storage
    if array._spec.layout.stype == DENSE and not (
        storage.size or storage.data or storage.owner or atomic_get(&storage.variable.pending_writes)
    ):
        Py_INCREF(value)
        storage.owner, storage.filled = <PyObject*>value, True


def attached(Array array):
    """Return what `attach` gave to an array, or None."""
    return <object>array.storage.owner if checked(array).storage.owner and not array.storage.size else None


# The memory of an array on a GPU is a Python object, which its storage owns. Its stream orders all work on it.

def device_memory(Array array, bint written):
    """Return the storage's memory or None, the array's offset in it, and its size. Count a write."""
    if at_hand(array, written)._unsettled is not None:
        array._settle()
    cdef Storage* storage = array.storage
    if storage.variable.version and not (written or storage.owner) and array._spec.layout.size:
        raise MXNetError("The array has no values, because the operator that was to compute them failed.")
    storage.variable.version += written
    return <object>storage.owner if storage.owner else None, array.offset, storage.size


def set_device_memory(Array array, memory):
    """Give memory to a storage on a GPU that has none yet."""
    if not on_gpu(checked(array)._spec) or array.storage.owner:
        raise ValueError("Only a new array on a GPU takes device memory.")
    Py_INCREF(memory)
    array.storage.owner, array.storage.filled = <PyObject*>memory, True


cdef bint ascend_below(const Index* values, Index count, Index limit) noexcept nogil:
    cdef Index i, previous = -1
    cdef bint ascending = True
    for i in range(count):
        ascending &= values[i] > previous
        previous = values[i]
    return ascending and previous < limit


cdef bint is_canonical(const Storage* storage, const Layout* layout) noexcept nogil:
    if layout.stype == ROW_SPARSE:
        return ascend_below(storage.indices, storage.count, layout.shape[0])
    cdef const Index* indptr = storage.indptr
    cdef Index row
    if indptr[0] != 0 or indptr[layout.shape[0]] != storage.count:
        return False
    for row in range(layout.shape[0]):
        if not indptr[row] <= indptr[row + 1] <= storage.count:
            return False
        if not ascend_below(storage.indices + indptr[row], indptr[row + 1] - indptr[row], layout.shape[1]):
            return False
    return True


def from_parts(Spec spec not None, data, indices, indptr=None):
    """Return a sparse array with a copy of the parts, or None if they are not canonical."""
    if on_gpu(spec):
        checked_parts = from_parts(spec.replace(ctx=cpu()), data, indices, indptr)
        return None if checked_parts is None else gpu_back_end().from_host(checked_parts, spec)
    data, indices = np.ascontiguousarray(data, spec.dtype), np.ascontiguousarray(indices, np.int64)
    if spec.layout.stype == CSR:
        indptr = np.ascontiguousarray(indptr, np.int64)
        if indptr.shape != (spec.shape[0] + 1,) or data.shape != (indices.size,):
            return None
    elif spec.layout.stype != ROW_SPARSE or data.shape != (indices.size, *spec.shape[1:]):
        return None
    if indices.ndim != 1:
        return None
    cdef Array array = filled_by_caller(spec, indices.size)
    copy_from(array.storage.data, data)
    copy_from(array.storage.indices, indices)
    if spec.layout.stype == CSR:
        copy_from(array.storage.indptr, indptr)
    return array if is_canonical(array.storage, &spec.layout) else None


def settle(Array array, Array canonical):
    """End the wait of an array with unsettled parts: from now on it is a handle on the storage of `canonical`."""
    if checked(array)._spec is not checked(canonical)._spec:
        raise MXNetError(f"An array of {array._spec} cannot take the contents of {canonical._spec}.")
    if array._unsettled is not None:
        atomic_add(&canonical.storage.references, 1)
        drop(array.storage)
        array.storage, array._unsettled = canonical.storage, None
