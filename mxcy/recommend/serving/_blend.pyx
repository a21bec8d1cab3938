"""The loops of a blend. `best` has each query's best scores of one signal, in descending order."""

from libc.math cimport INFINITY, copysignf, fabsf, log1pf, logf
from libc.stdint cimport int32_t

from mxcy._core.platform cimport Index


def fuse(float[:, ::1] fused not None, const int32_t[:, ::1] codes not None, const float[:, ::1] best not None):
    """Add a reciprocal of its rank to each item of the lists. Those that tie with a list's last say nothing."""
    cdef Index row, rank, width = codes.shape[1]
    with nogil:
        for row in range(codes.shape[0]):
            for rank in range(width):
                if best[row, rank] > best[row, width - 1]:
                    fused[row, codes[row, rank]] += 1.0 / (rank + 20)


cdef inline float squashed(float value) noexcept nogil:
    return copysignf(log1pf(fabsf(value)), value)


def describe(float[:, :] out not None, const float[::1] scores not None, const int32_t[::1] rows not None,
             const float[:, ::1] best not None):
    """Write three features of each score: its place between the query's best and its last, its rank, and its size."""
    cdef Index i, low, high, count = 0, row = -1
    cdef const float* own = NULL
    cdef float lowest = 0, spread = 1
    with nogil:
        for i in range(scores.shape[0]):
            if rows[i] != row:
                row, own, count = rows[i], &best[rows[i], 0], best.shape[1]
                while count and own[count - 1] == -INFINITY:
                    count -= 1
                lowest = own[count - 1] if count else 0
                spread = (own[0] + own[min(3, count - 1)]) / 2 - lowest if count else 0
                spread = spread if spread > 1e-30 else 1
            low, high = 0, count
            while low < high:
                # The slack keeps a rank from depending on the order of a sum.
                if own[(low + high) // 2] > scores[i] + 1e-4 * spread:
                    low = (low + high) // 2 + 1
                else:
                    high = (low + high) // 2
            out[i, 0] = max(-3, min(squashed((scores[i] - lowest) / spread), 3))
            out[i, 1] = -logf(2 + (low if scores[i] > lowest else best.shape[1]))
            out[i, 2] = squashed(100 * scores[i])
