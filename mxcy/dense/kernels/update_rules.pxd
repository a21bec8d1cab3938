from libc.stdint cimport uint64_t

from mxcy._core.platform cimport Index
from mxcy._core.storage cimport DataType

# In the order of `ops.optimizer.STATE_COUNTS`.
cdef enum Rule:
    SGD, MOMENTUM, ADAM, ADAGRAD, GROUP_ADAGRAD, FTRL

cdef struct Step:
    Rule rule
    double rescale
    double clip  # Infinite when off.
    double constants[3]
    double rate
    double decay
    bint stochastic  # Whether float16 values are rounded at random.
    uint64_t seed

# Row i of `grad` belongs to row `ids[i]` of the weight and its states, or with no `ids` to row i.
cdef struct Rows:
    DataType dtype
    Index width
    const Index* ids
    const char* grad
    char* weight
    char* states[2]

# For FLOAT32 and FLOAT64.
cdef void update_rows(const Step* step, const Rows* rows, Index begin, Index end) noexcept nogil
# For FLOAT16. Row i draws the random numbers of row `first + i`. Return False if memory has run out.
cdef bint update_half_rows(const Step* step, const Rows* rows, Index begin, Index end, Index first) noexcept nogil
