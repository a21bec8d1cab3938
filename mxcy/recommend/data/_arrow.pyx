"""Arrow's C stream interface, for columns of numbers and of text. It needs no Arrow library.

A column is an array of its values, or for text a pair of its offsets and its bytes.
"""

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.errno cimport EIO
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.stdlib cimport calloc, free

cdef struct Schema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags, n_children
    Schema** children
    Schema* dictionary
    void (*release)(Schema*) noexcept nogil
    void* owner

cdef struct Array:
    int64_t length, null_count, offset, n_buffers, n_children
    const void** buffers
    Array** children
    Array* dictionary
    void (*release)(Array*) noexcept nogil
    void* owner

cdef struct Stream:
    int (*get_schema)(Stream*, Schema*) noexcept nogil
    int (*get_next)(Stream*, Array*) noexcept nogil
    const char* (*get_last_error)(Stream*) noexcept nogil
    void (*release)(Stream*) noexcept nogil
    void* owner

# The type of the values, or for text that of the offsets.
DTYPES = {"l": np.int64, "i": np.int32, "g": np.float64, "f": np.float32, "u": np.int32, "U": np.int64}


# Reading


cdef copied(const void* buffer, int64_t first, int64_t count, dtype):
    cdef int64_t size = np.dtype(dtype).itemsize
    if not count:
        return np.empty(0, dtype)
    return np.array(<uint8_t[:count * size]>(<uint8_t*>buffer + first * size)).view(dtype)


cdef column_of(const Array* array, str format):
    """Return a column, and which of its rows are null, or None."""
    nulls = None
    if array.null_count and array.buffers[0]:
        bits = copied(array.buffers[0], 0, (array.offset + array.length + 7) // 8, np.uint8)
        nulls = np.unpackbits(~bits, bitorder="little").view(bool)[array.offset:array.offset + array.length]
    is_text = format in "uU"
    values = copied(array.buffers[1], array.offset, array.length + is_text, DTYPES[format])
    return ((values, copied(array.buffers[2], 0, values[array.length], np.uint8)) if is_text else values), nulls


cdef check(Stream* stream, int status):
    if status:
        message = stream.get_last_error(stream)
        raise OSError(status, message.decode(errors="replace") if message else "The stream failed.")


def batches(capsule):
    """Yield the columns of each batch of a stream, each with the mask of its nulls."""
    cdef Stream* stream = <Stream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef Schema schema
    cdef Array array
    cdef int status
    check(stream, stream.get_schema(stream, &schema))
    formats = [schema.children[i].format.decode() for i in range(schema.n_children)]
    schema.release(&schema)
    while True:
        with nogil:
            status = stream.get_next(stream, &array)
        check(stream, status)
        if not array.release:
            return
        try:
            columns = [column_of(array.children[i], format) for i, format in enumerate(formats)]
        finally:
            array.release(&array)
        yield columns


# Writing. Each structure has a reference to a list of all that it points to.


cdef void* room(list owner, size_t size) except NULL:
    owner.append(np.zeros(size // 8 + 1, np.int64))
    return <void*><uintptr_t>owner[len(owner) - 1].ctypes.data


cdef void* held(object owner) noexcept:
    Py_INCREF(owner)
    return <void*>owner


cdef void release_schema(Schema* schema) noexcept with gil:
    cdef int64_t i
    for i in range(schema.n_children):
        if schema.children[i].release:
            schema.children[i].release(schema.children[i])
    schema.release = NULL
    Py_DECREF(<object>schema.owner)


cdef void release_array(Array* array) noexcept with gil:
    cdef int64_t i
    for i in range(array.n_children):
        if array.children[i].release:
            array.children[i].release(array.children[i])
    array.release = NULL
    Py_DECREF(<object>array.owner)


cdef int write_schema(Schema* schema, bytes name, bytes format, dict children) except -1:
    owner = [name, format]
    cdef Schema** parts = <Schema**>room(owner, len(children) * sizeof(void*))
    for i, child in enumerate(children):
        parts[i] = <Schema*>room(owner, sizeof(Schema))
        write_schema(parts[i], child.encode(), children[child].encode(), {})
    schema[0] = Schema(format, name, NULL, 0, len(children), parts, NULL, release_schema, held(owner))
    return 0


cdef int write_array(Array* array, int64_t length, tuple buffers, list children) except -1:
    owner = [buffers]
    cdef const void** pointers = <const void**>room(owner, (1 + len(buffers)) * sizeof(void*))
    cdef Array** parts = <Array**>room(owner, len(children) * sizeof(void*))
    for i, buffer in enumerate(buffers):
        pointers[i + 1] = <void*><uintptr_t>buffer.ctypes.data
    for i, child in enumerate(children):
        parts[i] = <Array*>room(owner, sizeof(Array))
        write_array(parts[i], length, child if isinstance(child, tuple) else (np.ascontiguousarray(child),), [])
    array[0] = Array(length, 0, 0, 1 + len(buffers), len(children), pointers, parts, NULL, release_array, held(owner))
    return 0


cdef int get_schema(Stream* stream, Schema* out) noexcept with gil:
    write_schema(out, b"", b"+s", (<list>stream.owner)[0])
    return 0


cdef int get_next(Stream* stream, Array* out) noexcept with gil:
    out.release = NULL
    try:
        for length, columns in (<list>stream.owner)[1]:
            return write_array(out, length, (), columns)
    except BaseException as error:
        (<list>stream.owner)[2] = f"{type(error).__name__}: {error}".encode(errors="replace")
        return EIO
    return 0


cdef const char* get_last_error(Stream* stream) noexcept with gil:
    return <bytes>(<list>stream.owner)[2]


cdef void release_stream(Stream* stream) noexcept with gil:
    stream.release = NULL
    Py_DECREF(<object>stream.owner)


cdef void drop_capsule(object capsule) noexcept:
    cdef Stream* stream = <Stream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    if stream.release:
        stream.release(stream)
    free(stream)


def stream_of(dict formats not None, batches):
    """Return the capsule of a stream. `formats` has each column's by its name, and a batch is a length and columns."""
    cdef Stream* stream = <Stream*>calloc(1, sizeof(Stream))
    if not stream:
        raise MemoryError
    stream[0] = Stream(get_schema, get_next, get_last_error, release_stream, held([formats, iter(batches), b""]))
    return PyCapsule_New(stream, "arrow_array_stream", drop_capsule)
