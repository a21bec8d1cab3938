from libc.stdint cimport uint64_t

from mxcy._core.platform cimport Index
from mxcy._core.storage cimport DataType

# As in update_math.h.
cdef enum:
    MOST_ARRAYS = 4
    MOST_GIVEN = 10
    MOST_NORMS = 2
    MOST_READY = 16

# The attributes of an `ops.update_rules.Rule`.
cdef struct Rule:
    Index number
    Index array_count  # The weight and the states.
    Index square_bits
    Index per_row
    Index has_noise
    Index has_norms

cdef struct Step:
    Rule rule
    bint stochastic  # Whether float16 values are rounded at random.
    uint64_t seed
    double ready[MOST_READY]
    float ready_single[MOST_READY]

# Row i of `grad` belongs to row `ids[i]` of the arrays, or with no `ids` to row i.
cdef struct Rows:
    DataType dtype
    Index itemsize
    Index grad_itemsize  # A weight that has a copy may have a float16 gradient.
    Index width
    const Index* ids
    const char* grad
    char* arrays[MOST_ARRAYS]
    char* copy  # NULL, or float16 values that get the new weight too.

cdef void prepare_step(Step* step, const double* hyperparameters, const double* norms) noexcept nogil
# Return the rows from number `first` on.
cdef Rows rows_from(const Step* step, const Rows* rows, Index first) noexcept nogil
# Take a step on `count` rows, or with `squares` only add their part of the rule's squared norms. They draw the random
# numbers of the rows from `first` on. Return False if memory has run out.
cdef bint visit_rows(const Step* step, const Rows* rows, Index count, Index first, double* squares) noexcept nogil
