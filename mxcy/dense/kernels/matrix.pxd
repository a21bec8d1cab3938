from mxcy._core.platform cimport Index, real

# As `blas.held_gemm`, for the tiles of other kernels: BLAS must be loaded and held. Our own loop does what it can.
cdef void multiply_here(bint transpose_a, bint transpose_b, Index m, Index n, Index k, const real* a, Index a_stride,
                        const real* b, Index b_stride, bint accumulate, real* c, Index c_stride) noexcept nogil
