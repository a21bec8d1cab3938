from mxcy._core.platform cimport Index, real

# Call this in the builder of any kernel that multiplies matrices.
cdef int load_blas() except -1

# c = a @ b + beta * c on this thread alone, in row-major order, where a is m x k and b is k x n after transposing.
# The strides between rows are in values. All lengths and strides must be below 2**31.
cdef void gemm(bint transpose_a, bint transpose_b, Index m, Index n, Index k, const real* a, Index a_stride,
               const real* b, Index b_stride, real beta, real* c, Index c_stride) noexcept nogil

# BLAS is held at one thread while a product runs. Holding it around many small products saves doing so for each.
cdef void hold_blas() noexcept nogil
cdef void release_blas() noexcept nogil
cdef void held_gemm(bint transpose_a, bint transpose_b, Index m, Index n, Index k, const real* a, Index a_stride,
                    const real* b, Index b_stride, real beta, real* c, Index c_stride) noexcept nogil
