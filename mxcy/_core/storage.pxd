from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mxcy._core.platform cimport Index

cdef enum:
    MOST_AXES = 16

# Positions in `base.DTYPES` and `base.STYPES`.
cdef enum DataType:
    FLOAT32, FLOAT64, FLOAT16, UINT8, INT32, INT8, INT64, BOOL

cdef enum StorageType:
    DENSE, ROW_SPARSE, CSR, GROUPED

cdef struct Layout:
    int ndim
    DataType dtype
    StorageType stype
    Index itemsize
    Index size  # Values in the whole shape.
    Index width  # Values in one item of the first axis.
    Index shape[MOST_AXES]

cdef struct Failure:
    Index references
    Index raised_at  # The serial number of the last task submitted before Python saw the error, or 0 until then.
    char* message

# The engine's record of one storage. See engine.pyx for the protocol.
cdef struct Variable:
    void* first_waiting
    void* last_waiting
    Index readers
    bint writing
    Index pending_reads  # Submitted and not finished. These two are read without the engine's lock.
    Index pending_writes
    Index version  # Writes submitted so far. This and the next two belong to whoever holds the GIL.
    Index latest_serial
    void* latest_request
    Failure* failure

# The memory of an array and of its views. Sparse contents are always canonical: in range, ascending, no repeats.
#   dense       data: contiguous values
#   row_sparse  indices: `count` rows            data: `count` x width values
#   csr         indices: `count` columns         data: `count` values       indptr: rows + 1 offsets
#   grouped     indices: `count` distinct ids    data: their occurrences    indptr: `count` + 1 offsets
cdef struct Storage:
    char* data
    Index* indices
    Index* indptr
    Index count
    Index size  # The bytes of a dense storage.
    bint filled  # False until a kernel has written it. Memory is taken only then.
    Index references
    PyObject* owner  # Set when `data` belongs to a Python object, and not to the pool.
    Storage* next_orphan
    Variable variable

# An array as a kernel sees it.
cdef struct Tensor:
    char* data
    const Layout* layout
    Storage* storage
    Index offset
    bint written

# An attribute that is read when the kernel runs. `whole` is exact for integers too large for a double.
cdef struct Scalar:
    double real
    Index whole

cdef struct Call:
    Tensor* inputs
    Tensor* outputs  # Directly after the inputs.
    int input_count
    int output_count
    const Index* params
    const Scalar* scalars
    uint64_t seed
    char* message

# Returns 0, or the result of `fail`. A kernel that fails leaves its sparse outputs canonical.
ctypedef int (*KernelFunction)(Call* call) noexcept nogil

cdef extern from "platform.h" nogil:
    int fail "kernel_fail"(Call* call, const char* format, ...)

cdef Storage* new_storage(Index size) except NULL
cdef void drop(Storage* storage) noexcept nogil
cdef void release_orphans() noexcept
cdef void drop_failure(Failure* failure) noexcept nogil
cdef int materialize(Call* call, Tensor* tensor) noexcept nogil

# Make room for `count` entries (csr) or rows (row_sparse) in an output, and set its count. Old entries are lost.
cdef int reserve(Call* call, Tensor* tensor, Index count) noexcept nogil
# Make `block` hold at least `size` bytes. Its contents are lost if it has to move.
cdef int grow(Call* call, void** block, Index size) noexcept nogil
# Temporary memory, to be given to `memory.release`. On NULL the call's message is set, and the kernel returns -1.
cdef void* scratch(Call* call, Index size) noexcept nogil
