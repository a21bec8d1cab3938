"""The exact ALS vector of a stranger. BLAS is held at one thread: on a busy machine, its others take milliseconds."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int32_t
from scipy.linalg.cython_lapack cimport sposv

from mxcy._core.blas cimport held_gemm, hold_blas, load_blas, release_blas
from mxcy._core.platform cimport Index


def fold_in(const float[:, ::1] gram not None, const float[:, ::1] factors not None, const int32_t[::1] items not None,
            const float[::1] extras not None):
    """Solve (gram + Σ extra y yᵀ) x = Σ (1 + extra) y, over the factors y of some items."""
    cdef int dim = gram.shape[0], sides = 1, fault = 0
    cdef Index count = items.shape[0], row, j
    if (gram.shape[1], factors.shape[1], extras.shape[0]) != (dim, dim, count):
        raise ValueError("The shapes of the factors and of the history do not match.")
    cdef float[:, ::1] system = np.array(gram), scaled = np.empty((count, dim), np.float32)
    cdef float[::1] x = np.zeros(dim, np.float32)
    cdef float one = 1, root
    for row in range(count):
        if not 0 <= items[row] < factors.shape[0]:
            raise IndexError(f"There is no item {items[row]}.")
        root = sqrt(extras[row])
        for j in range(dim):
            scaled[row, j] = root * factors[items[row], j]
            x[j] += (1 + extras[row]) * factors[items[row], j]
    if count:
        load_blas()
        with nogil:
            hold_blas()
            held_gemm(True, False, dim, dim, count, <const float*>&scaled[0, 0], dim, <const float*>&scaled[0, 0], dim,
                      one, &system[0, 0], dim)
            sposv("L", &dim, &sides, &system[0, 0], &dim, &x[0], &dim, &fault)
            release_blas()
    if fault:
        raise ArithmeticError("The system of a history is not positive definite.")
    return np.asarray(x)
