from libc.math cimport INFINITY

from mxcy._core.platform cimport Index, real

cdef extern from "lines.h" nogil:
    double total_of[T](const T* values, Index count)
    double moment_of[T](const T* a, T a_centre, const T* b, T b_centre, Index count)
    T inner[T](const T* a, const T* b, Index count)
    void four_inner[T](T* out, const T* x, const T** lines, Index count)
    T extreme_of[T](const T* values, Index count, bint is_largest)
    T largest[T](const T* values, Index count)

cdef extern from "exponential.h" nogil:
    float softmax_exp(float x)
    double softmax_exp(double x)

cdef enum:
    # Tiles of scores hold this many examples side by side, so that their softmax needs no sums across a vector.
    STRIP = 64


cdef inline void exponentiate_strip(real* scores, Index rows, Index stride, real* peaks, real* totals) noexcept nogil:
    """Turn `STRIP` columns into exp(score - the column's peak), and give their peaks and totals.

    A column that is all -inf becomes zeros, and a NaN reaches its column's total.
    """
    cdef real peak[STRIP]
    cdef real total[STRIP]
    cdef real value
    cdef Index i, j
    for j in range(STRIP):
        peak[j], total[j] = -INFINITY, 0
    for i in range(rows):
        for j in range(STRIP):
            value = scores[i * stride + j]
            peak[j] = value if value > peak[j] else peak[j]
    for j in range(STRIP):
        peaks[j] = peak[j]
        peak[j] = 0 if peak[j] == -INFINITY else peak[j]
    for i in range(rows):
        for j in range(STRIP):
            value = softmax_exp(<real>(scores[i * stride + j] - peak[j]))
            scores[i * stride + j] = value
            total[j] += value
    for j in range(STRIP):
        totals[j] = total[j]
