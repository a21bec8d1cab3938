"""Bringing values into contiguous blocks, and from one data type into another."""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from mxcy._core.platform cimport Index, float_to_half, half_to_float, hot_void, number
from mxcy._core.storage cimport BOOL, FLOAT16, FLOAT32, FLOAT64, INT8, INT32, INT64, MOST_AXES, UINT8, DataType
from mxcy.dense.kernels.halves cimport narrow_floats, widen_halves

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused stored:
    float
    double
    uint8_t
    int8_t
    int32_t
    int64_t

cdef enum:
    SHORT = 7


cdef Walk walk_of(shape, strides, Index start) except *:
    """Merge the axes that are stepped through as one, so that the innermost run is as long as it can be."""
    cdef Walk walk
    walk.ndim, walk.start = 0, start
    for length, stride in zip(shape, strides):
        if length == 1:
            continue
        if walk.ndim and walk.strides[walk.ndim - 1] == stride * length:
            walk.shape[walk.ndim - 1] *= length
        else:
            walk.shape[walk.ndim] = length
            walk.ndim += 1
        walk.strides[walk.ndim - 1] = stride
    if not walk.ndim:
        walk.ndim, walk.shape[0], walk.strides[0] = 1, 1, 1
    return walk


cdef inline void copy_column(word* out, Index out_step, const word* data, Index step, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i * out_step] = data[i * step]


cdef hot_void gather_words(word* out, const word* data, const Walk* walk, Index first, Index count) noexcept nogil:
    cdef Index position[MOST_AXES]
    cdef Index last = walk.ndim - 1, stride = walk.strides[last], axis, run, rows, i, j
    cdef word repeated
    data += walk.start
    for axis in range(last, -1, -1):
        position[axis] = first % walk.shape[axis]
        first //= walk.shape[axis]
        data += position[axis] * walk.strides[axis]
    while count:
        if last and walk.shape[last] <= SHORT and not position[last]:
            # All but the last of the short runs along the axis before, with none of the bookkeeping below.
            rows = min(count // walk.shape[last], walk.shape[last - 1] - position[last - 1]) - 1
            for j in range(walk.shape[last] if rows > 0 else 0):
                copy_column(out + j, walk.shape[last], data + j * stride, walk.strides[last - 1], rows)
            if rows > 0:
                out, data = out + rows * walk.shape[last], data + rows * walk.strides[last - 1]
                count -= rows * walk.shape[last]
                position[last - 1] += rows
        run = min(count, walk.shape[last] - position[last])
        if stride == 0:
            repeated = data[0]
            for i in range(run):
                out[i] = repeated
        elif stride == 1:
            for i in range(run):
                out[i] = data[i]
        elif stride == -1:
            for i in range(run):
                out[i] = data[-i]
        else:
            for i in range(run):
                out[i] = data[i * stride]
        out += run
        count -= run
        data -= position[last] * stride
        position[last] = 0
        for axis in range(last - 1, -1, -1):
            position[axis] += 1
            data += walk.strides[axis]
            if position[axis] < walk.shape[axis]:
                break
            data -= position[axis] * walk.strides[axis]
            position[axis] = 0


cdef void gather(char* out, const char* data, Index itemsize, const Walk* walk, Index first,
                 Index count) noexcept nogil:
    if itemsize == 4:
        gather_words(<uint32_t*>out, <const uint32_t*>data, walk, first, count)
    elif itemsize == 8:
        gather_words(<uint64_t*>out, <const uint64_t*>data, walk, first, count)
    elif itemsize == 2:
        gather_words(<uint16_t*>out, <const uint16_t*>data, walk, first, count)
    else:
        gather_words(<uint8_t*>out, <const uint8_t*>data, walk, first, count)


cdef inline void widen(number* out, const stored* data, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        out[i] = <number>data[i]


cdef inline void narrow(stored* out, const number* data, Index count) noexcept nogil:
    cdef Index i
    for i in range(count):
        if stored is float or stored is double:
            out[i] = <stored>data[i]
        else:
            out[i] = <stored><int64_t>data[i]  # Wraps around, where a direct cast would be undefined.


cdef hot_void load(number* out, const void* data, DataType dtype, Index count) noexcept nogil:
    cdef Index i
    if dtype == FLOAT16:
        for i in range(count):
            out[i] = <number>half_to_float((<const uint16_t*>data)[i])
    elif dtype == INT32:
        widen(out, <const int32_t*>data, count)
    elif dtype == INT8:
        widen(out, <const int8_t*>data, count)
    else:
        widen(out, <const uint8_t*>data, count)


cdef hot_void store(void* out, DataType dtype, const number* data, Index count) noexcept nogil:
    cdef Index i
    if dtype == FLOAT32:
        narrow(<float*>out, data, count)
    elif dtype == FLOAT64:
        narrow(<double*>out, data, count)
    elif dtype == INT64:
        narrow(<int64_t*>out, data, count)
    elif dtype == INT32:
        narrow(<int32_t*>out, data, count)
    elif dtype == INT8 or dtype == UINT8:
        narrow(<uint8_t*>out, data, count)
    elif dtype == BOOL:
        for i in range(count):
            (<uint8_t*>out)[i] = data[i] != 0
    else:
        for i in range(count):
            (<uint16_t*>out)[i] = float_to_half(<float>data[i])


cdef void convert(void* out, DataType out_type, const void* data, DataType data_type, Index count) noexcept nogil:
    if data_type == FLOAT16 and out_type == FLOAT32:
        widen_halves(<float*>out, <const uint16_t*>data, count)
    elif data_type == FLOAT32 and out_type == FLOAT16:
        narrow_floats(<uint16_t*>out, <const float*>data, count)
    elif data_type == FLOAT32:
        store(out, out_type, <const float*>data, count)
    elif data_type == FLOAT64:
        store(out, out_type, <const double*>data, count)
    elif data_type == INT64:
        store(out, out_type, <const int64_t*>data, count)
    elif out_type == FLOAT32:
        load(<float*>out, data, data_type, count)
    elif out_type == FLOAT64:
        load(<double*>out, data, data_type, count)
    else:
        load(<int64_t*>out, data, data_type, count)
