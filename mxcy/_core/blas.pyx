"""SciPy's BLAS, kept to one thread while our own pool spreads the work. It is loaded on first use.

OpenBLAS hangs or ends the process when it gets no memory for a work buffer, but keeps those that it has got. So it is
made to take them early, while a lack of memory can still be an error.
"""

import os
import sys

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap

from mxcy._core.platform cimport Index, pthread_atfork, real, spin_lock, spin_unlock
from mxcy._core.threads cimport help_until, is_idle, thread_count

from mxcy._core.memory import release_cached
from mxcy.base import MXNetError

# The address space that OpenBLAS takes, little of which is ever touched, and the most threads that it is built for.
cdef enum:
    LIBRARY_SIZE = 96 << 20
    BUFFER_SIZE = 33 << 20
    STACK_SIZE = 8 << 20
    MOST_THREADS = 64

# Fortran takes everything by address, so one signature serves both precisions. It also serves both widths of integer:
# a BLAS for 32 bits reads the low half of each length, which comes first in memory.
ctypedef void (*Gemm)(const char*, const char*, Index*, Index*, Index*, void*, const void*, Index*, const void*, Index*,
                      void*, void*, Index*) noexcept nogil
ctypedef void (*Gemv)(const char*, Index*, Index*, void*, const void*, Index*, const void*, Index*, void*, void*,
                      Index*) noexcept nogil
ctypedef void (*Copy)(Index*, const float*, Index*, float*, Index*) noexcept nogil

cdef Gemm sgemm = NULL, dgemm = NULL
cdef Gemv sgemv = NULL, dgemv = NULL
cdef int (*get_threads)() noexcept nogil
cdef void (*set_threads)(int) noexcept nogil
cdef void* (*take_buffer)(int) noexcept nogil
cdef void (*return_buffer)(void*) noexcept nogil
cdef Index lock = 0, holders = 0
cdef int usual_threads = 1, buffer_count = 0

# NumPy has an OpenBLAS of its own, which takes the calling thread's buffer here.
np.linalg.inv(np.eye(1))


cdef void* address(module, str name) except NULL:
    capsule = module.__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef void before_fork() noexcept nogil:
    # OpenBLAS stops its threads for a fork. A product that ended after that would start them again, and the child
    # would wait for them for ever. This runs first, because it is registered after OpenBLAS is loaded.
    while not help_until(is_idle, NULL, 1_000_000_000):
        pass


cdef bint has_room(size_t size) noexcept:
    cdef void* probe = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
    return probe != MAP_FAILED and munmap(probe, size) == 0


cdef int require_room(size) except -1:
    if not has_room(size):
        release_cached()
        if not has_room(size):
            raise MXNetError(f"BLAS is out of memory: it needs {size} bytes, or less with a lower OMP_NUM_THREADS.")
    return 0


def own_thread_count():
    """Return how many threads OpenBLAS starts when it is loaded."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    setting = os.environ.get("OPENBLAS_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return min(setting.isdecimal() and int(setting) or cores, cores, MOST_THREADS)


def prepare_blas():
    """Call this before importing a part of SciPy that links to BLAS, or calling its LAPACK."""
    load_blas()


def integer_bits():
    """Return the width of the integers that the loaded BLAS takes."""
    load_blas()
    from scipy.linalg import cython_blas

    # As 32 bits this length is 1. As 64 it is negative, and nothing is copied.
    cdef Index length = 1 - (<Index>1 << 32), step = 1
    cdef float source = 1, target = 0
    (<Copy>address(cython_blas, "scopy"))(&length, &source, &step, &target, &step)
    return 32 if target else 64


cdef int load_blas() except -1:
    global buffer_count
    if not sgemm:
        link_blas()
    cdef void* buffers[MOST_THREADS]
    cdef int count = min(thread_count(), MOST_THREADS), i
    if take_buffer and return_buffer and count > buffer_count:
        require_room((count - buffer_count) * <Index>BUFFER_SIZE)
        for i in range(count):
            buffers[i] = take_buffer(0)
        for i in range(count):
            return_buffer(buffers[i])
        buffer_count = count
    return 0


cdef int link_blas() except -1:
    global sgemm, dgemm, sgemv, dgemv, get_threads, set_threads, take_buffer, return_buffer
    if sys.byteorder != "little":
        raise MXNetError("BLAS is called with 64-bit lengths, which needs a little-endian processor.")
    if "scipy.linalg" not in sys.modules:
        require_room(LIBRARY_SIZE + own_thread_count() * (BUFFER_SIZE + STACK_SIZE))
    from scipy.linalg import cython_blas

    # A module's handle also finds the symbols of the libraries that it links to.
    cdef void* library = dlopen(os.fsencode(cython_blas.__file__), RTLD_LAZY)
    for getter, setter in (
        (b"scipy_openblas_get_num_threads", b"scipy_openblas_set_num_threads"),
        (b"openblas_get_num_threads", b"openblas_set_num_threads"),
        (b"MKL_Get_Max_Threads", b"MKL_Set_Num_Threads"),
    ):
        if library and dlsym(library, getter) and dlsym(library, setter):
            get_threads = <int (*)() noexcept nogil>dlsym(library, getter)
            set_threads = <void (*)(int) noexcept nogil>dlsym(library, setter)
            break
    if library:
        take_buffer = <void* (*)(int) noexcept nogil>dlsym(library, b"blas_memory_alloc")
        return_buffer = <void (*)(void*) noexcept nogil>dlsym(library, b"blas_memory_free")
    pthread_atfork(before_fork, NULL, NULL)
    sgemv, dgemv = <Gemv>address(cython_blas, "sgemv"), <Gemv>address(cython_blas, "dgemv")
    dgemm, sgemm = <Gemm>address(cython_blas, "dgemm"), <Gemm>address(cython_blas, "sgemm")
    return 0


cdef void hold_blas() noexcept nogil:
    # The setting belongs to the whole process, so the first holder changes it and the last one puts it back.
    global holders, usual_threads
    spin_lock(&lock)
    holders += 1
    if holders == 1 and set_threads:
        usual_threads = get_threads()
        set_threads(1)
    spin_unlock(&lock)


cdef void release_blas() noexcept nogil:
    global holders
    spin_lock(&lock)
    holders -= 1
    if holders == 0 and set_threads:
        set_threads(usual_threads)
    spin_unlock(&lock)


cdef inline const char* flag(bint transpose) noexcept nogil:
    return <const char*>b"T" if transpose else <const char*>b"N"


cdef void gemv(bint transpose, Index rows, Index columns, const real* matrix, Index stride, const real* x, Index x_step,
               real beta, real* y, Index y_step) noexcept nogil:
    """y = matrix @ x + beta * y, or with the transpose, for a row-major matrix of rows x columns."""
    cdef real one = 1
    (sgemv if real is float else dgemv)(
        flag(not transpose), &columns, &rows, &one, matrix, &stride, x, &x_step, &beta, y, &y_step
    )


cdef void held_gemm(bint transpose_a, bint transpose_b, Index m, Index n, Index k, const real* a, Index a_stride,
                    const real* b, Index b_stride, real beta, real* c, Index c_stride) noexcept nogil:
    cdef Index rows = m, columns = n, depth = k
    cdef Index lda = max(1, a_stride), ldb = max(1, b_stride), ldc = max(1, c_stride)
    cdef real one = 1
    if not m or not n:
        return
    if n == 1 and k:
        gemv(transpose_a, k if transpose_a else m, m if transpose_a else k, a, lda, b, 1 if transpose_b else ldb, beta,
             c, ldc)
    elif m == 1 and k:
        gemv(not transpose_b, n if transpose_b else k, k if transpose_b else n, b, ldb, a, lda if transpose_a else 1,
             beta, c, 1)
    else:
        # A row-major product is the column-major product of the same matrices in the other order.
        (sgemm if real is float else dgemm)(
            flag(transpose_b), flag(transpose_a), &columns, &rows, &depth, &one, b, &ldb, a, &lda, &beta, c, &ldc
        )


cdef void gemm(bint transpose_a, bint transpose_b, Index m, Index n, Index k, const real* a, Index a_stride,
               const real* b, Index b_stride, real beta, real* c, Index c_stride) noexcept nogil:
    hold_blas()
    held_gemm(transpose_a, transpose_b, m, n, k, a, a_stride, b, b_stride, beta, c, c_stride)
    release_blas()
