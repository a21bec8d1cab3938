"""The features of a table's cells. Saved models depend on these definitions, which the manual gives."""

import numpy as np

from libc.math cimport copysign, fabs, floor
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from mxcy._core.platform cimport Index, ceil_div

cpdef enum Feature:
    CATEGORY, EXACT, DECILE, OCTAVE, DAY, WEEKDAY, HOUR

cdef enum:
    PERCENTILES = 99
    # So many rows fit in the fastest cache, so that going through them column by column costs little.
    TILE = 64


cdef class Synonyms:
    """Replaces a few tokens by others. Each has a slot to itself, so that a look-up has no branch."""

    cdef uint64_t[:, ::1] pairs
    cdef uint64_t mask
    cdef tuple given

    def __cinit__(self, tokens, replacements):
        tokens, replacements = np.asarray(tokens, np.uint64), np.asarray(replacements, np.uint64)
        self.mask, self.given = 63, (tokens, replacements)
        while len(np.unique(tokens & np.uint64(self.mask))) < len(np.unique(tokens)):
            self.mask = 2 * self.mask + 1
            if self.mask >= 1 << 20:
                raise ValueError("it has too many words for missing values")
        pairs = np.zeros((self.mask + 1, 2), np.uint64)
        pairs[tokens & np.uint64(self.mask)] = np.c_[tokens, replacements]
        self.pairs = pairs

    def __reduce__(self):
        return Synonyms, self.given

    def replaced(self, const uint64_t[:] tokens not None):
        cdef uint64_t[::1] result = np.empty(tokens.shape[0], np.uint64)
        cdef Index i
        for i in range(tokens.shape[0]):
            result[i] = replaced(&self.pairs[0, 0], self.mask, tokens[i])
        return np.asarray(result)


cdef inline uint64_t replaced(const uint64_t* pairs, uint64_t mask, uint64_t token) noexcept nogil:
    cdef const uint64_t* pair = pairs + 2 * (token & mask)
    return pair[1] if pair[0] == token else token


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double remainder(double value, double divisor) noexcept nogil:
    return value - divisor * floor(value / divisor)


cdef inline double number_of(Feature feature, double cell, const double* percentiles) noexcept nogil:
    cdef Index below = 0, i
    if feature == DECILE:
        for i in range(9, PERCENTILES, 10):
            below += percentiles[i] < cell
        return below
    if feature == OCTAVE:
        return copysign(<int64_t>(bits_of(fabs(cell) + 1) >> 52) - 1023, cell)
    if feature == HOUR:
        return remainder(floor(cell / 3600), 24)
    if feature == WEEKDAY:
        return remainder(floor(cell / 86400), 7)
    return floor(cell / 86400) if feature == DAY else cell


def feature_keys(const double[:, ::1] cells not None, const int64_t[:, ::1] fields not None,
                 const double[:, ::1] percentiles not None, const uint64_t[::1] salts not None,
                 Synonyms in_categories not None, Synonyms in_numbers not None):
    """Return a key for each row and field. A field is a column, a `Feature`, and a row of `percentiles`."""
    cdef uint64_t[:, ::1] keys = np.empty((cells.shape[0], fields.shape[0]), np.uint64)
    cdef const uint64_t* categories = &in_categories.pairs[0, 0]
    cdef const uint64_t* numbers = &in_numbers.pairs[0, 0]
    cdef uint64_t category_mask = in_categories.mask, number_mask = in_numbers.mask, salt, token
    cdef Index tile, first, end, field, column, row
    cdef Feature feature
    cdef double cell
    with nogil:
        for tile in range(ceil_div(cells.shape[0], TILE)):
            first, end = tile * TILE, min((tile + 1) * TILE, cells.shape[0])
            for field in range(fields.shape[0]):
                column, feature, salt = fields[field, 0], <Feature>fields[field, 1], salts[field]
                if feature == CATEGORY:
                    for row in range(first, end):
                        keys[row, field] = replaced(categories, category_mask, bits_of(cells[row, column])) ^ salt
                    continue
                for row in range(first, end):
                    cell = cells[row, column]
                    # Adding 0 turns -0 into 0.
                    token = bits_of(number_of(feature, cell, &percentiles[fields[field, 2], 0]) + 0.0)
                    keys[row, field] = (token if cell == cell else replaced(numbers, number_mask, bits_of(cell))) ^ salt
    return np.asarray(keys)


def ranks(const double[:, ::1] cells not None, const int64_t[::1] columns not None,
          const double[:, ::1] percentiles not None):
    """Return each number's place among its column's `percentiles`, from -2 to 2, and 0 for other cells."""
    cdef float[:, ::1] result = np.empty((cells.shape[0], columns.shape[0]), np.float32)
    cdef Index row, field, below, through, step
    cdef const double* steps
    cdef double cell
    with nogil:
        for row in range(cells.shape[0]):
            for field in range(columns.shape[0]):
                cell, steps, below, through, step = cells[row, columns[field]], &percentiles[field, 0], 0, 0, 64
                while step:
                    below += step * (steps[min(below + step, <Index>PERCENTILES) - 1] < cell)
                    through += step * (steps[min(through + step, <Index>PERCENTILES) - 1] <= cell)
                    step >>= 1
                below = min(below, <Index>PERCENTILES) + min(through, <Index>PERCENTILES)
                result[row, field] = 2.0 * below / <double>PERCENTILES - 2 if cell == cell else 0
    return np.asarray(result)
