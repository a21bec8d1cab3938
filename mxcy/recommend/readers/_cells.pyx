"""Reading cells of text as numbers, tokens and ids. Each function takes a text and the bounds of cells in it."""

import numpy as np

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset
from libcpp.string cimport string
from libcpp.vector cimport vector

from mxcy._core.platform cimport Index, ceil_div, prefetch
from mxcy.recommend.data._keys cimport FNV_OFFSET, FNV_PRIME, digest, mix, text_token, token_of

from mxcy.recommend.data._keys import KeyTable
from mxcy.recommend.messages import InputError, shown

cdef extern from * nogil:
    """
    #include <charconv>
    template <typename Number> static inline bool read_number(const char *begin, const char *end, Number *value) {
        auto result = std::from_chars(begin, end, *value);
        return result.ec == std::errc() && result.ptr == end;
    }
    template <typename Number> static inline char *write_number(char *at, Number value) {
        return std::to_chars(at, at + 20, value).ptr;
    }
    """
    char* write_signed "write_number"(char* at, int64_t value)
    char* write_unsigned "write_number"(char* at, uint64_t value)
    bint read_double "read_number"(const char* begin, const char* end, double* value)
    bint read_integer "read_number"(const char* begin, const char* end, int64_t* value)

cpdef enum Spelling:
    COMMA = 1
    POINT = 2
    GROUPED = 4  # Such as 1.382, whose mark may separate thousands.
    LIKE_ID = 8  # A leading zero, or more digits than a double keeps.

cdef enum:
    LONGEST_NUMBER = 400
    LONGEST_MISSING = 4
    LONGEST_INTEGER = 20
    LONGEST_PADDED = 16
    FILTER = 4096
    AHEAD = 16
    # So many rows fit in the fastest cache, so that going through them column by column costs little.
    TILE = 64

cdef struct Column:
    const char* letters
    const char* stop
    const int32_t* begins
    const int32_t* ends
    const uint8_t* filter  # By its last bits, whether a token may be that of a missing value.
    Index begin_step, end_step, position
    Index numbers, texts, empty, first_text, first_comma, first_point, decimal
    double largest_whole

cdef uint8_t KEPT_BYTES[2 * LONGEST_PADDED]
cdef uint64_t INVERSE_POWERS[LONGEST_PADDED + 1]
memset(KEPT_BYTES, 255, LONGEST_PADDED)
INVERSE_POWERS[:] = [pow(int(FNV_PRIME), -power, int(1) << 64) for power in list(range(LONGEST_PADDED + 1))]


cdef inline bint is_digit(char letter) noexcept nogil:
    return c'0' <= letter <= c'9'


cdef inline double number_in(const char* at, const char* end, uint8_t* spelling) noexcept nogil:
    cdef char pointed[LONGEST_NUMBER]
    cdef double value = 0
    if at == end or at[0] > c'9':
        return NAN
    cdef bint negative = at[0] == c'-'
    cdef int signs = negative or at[0] == c'+'
    at += signs
    cdef Index i, digits = 0, length = end - at
    if not 0 < length <= LONGEST_NUMBER:
        return NAN
    while digits < length and is_digit(at[digits]):
        value = 10 * value + (at[digits] - c'0')
        digits += 1
    cdef char mark = at[digits] if digits < length else 0
    cdef bint marked = mark == c'.' or mark == c','
    if digits < length and not (marked or (digits and mark | 32 == c'e')):
        return NAN
    if mark == c',':
        for i in range(length):
            pointed[i] = c'.' if at[i] == c',' else at[i]
        if not read_double(pointed, pointed + length, &value):
            return NAN
    elif (digits < length or digits > 15) and not read_double(at, end, &value):
        return NAN
    if marked:
        spelling[0] = COMMA if mark == c',' else POINT
        if 1 <= digits <= 3 and length == digits + 4 and at[0] != c'0':
            if is_digit(at[digits + 1]) and is_digit(at[digits + 2]) and is_digit(at[digits + 3]):
                spelling[0] |= GROUPED
    if not signs and (digits > 15 or (at[0] == c'0' and length > 1 and (digits > 1 or not marked))):
        spelling[0] |= LIKE_ID
    return -value if negative and value else value


cdef inline bint is_among(uint64_t token, const uint64_t* tokens, Index count) noexcept nogil:
    cdef bint found = False
    cdef Index i
    for i in range(count):
        found |= token == tokens[i]
    return found


cdef inline uint64_t padded_token(const char* at, Index length, Index padded) noexcept nogil:
    """`text_token` in `padded` steps, a multiple of 4, since a loop over the cell's own length would be mispredicted.

    A byte of zero only multiplies FNV's state by its prime, which the inverse undoes.
    """
    cdef uint64_t state = FNV_OFFSET
    cdef uint32_t word, mask
    cdef Index i
    for i in range(0, padded, 4):
        memcpy(&word, at + i, 4)
        memcpy(&mask, KEPT_BYTES + LONGEST_PADDED - length + i, 4)
        word &= mask
        state = (state ^ word & 255) * FNV_PRIME
        state = (state ^ word >> 8 & 255) * FNV_PRIME
        state = (state ^ word >> 16 & 255) * FNV_PRIME
        state = (state ^ word >> 24) * FNV_PRIME
    return token_of(mix(state * INVERSE_POWERS[padded - length]))


cdef void read_tile(Column* column, Index first, Index last, double* out, Index step, bint ids_are_text,
                    const uint64_t* missing, Index missing_count) noexcept nogil:
    cdef Column c = column[0]
    cdef const char* at
    cdef Index i, length, padded = 0
    cdef double value
    cdef uint64_t token
    cdef uint8_t spelling
    for i in range(first, last):
        padded = max(padded, c.ends[i * c.end_step] - c.begins[i * c.begin_step])
    padded = min((padded + 3) & ~3, <Index>LONGEST_PADDED)
    for i in range(first, last):
        at, spelling = c.letters + c.begins[i * c.begin_step], 0
        length = c.letters + c.ends[i * c.end_step] - at
        value = number_in(at, at + length, &spelling)
        if value == value and not (ids_are_text and spelling & LIKE_ID):
            out[i * step] = value
            c.numbers += 1
            if not spelling:
                c.largest_whole = max(c.largest_whole, fabs(value))
                continue
            c.decimal |= 0 if spelling & GROUPED else spelling
            c.first_comma = i if c.first_comma < 0 and spelling & COMMA else c.first_comma
            c.first_point = i if c.first_point < 0 and spelling & POINT else c.first_point
            continue
        if length <= padded and at + padded <= c.stop:
            token = padded_token(at, length, padded)
        else:
            token = text_token(at, at + length)
        memcpy(out + i * step, &token, 8)
        if c.filter[token % FILTER] and is_among(token, missing, missing_count):
            c.empty += length == 0
        else:
            c.first_text = c.first_text if c.texts else i
            c.texts += 1
    column[0] = c


def read(list columns not None, double[:, :] out not None, bint ids_are_text, const uint64_t[::1] missing not None):
    """Write each cell's finite number, or else the NaN that is its token. Return the fields of each `Census`.

    A column is a text, the begins and the ends of its cells, and its position in `out`.
    """
    cdef const uint8_t[::1] text
    cdef const int32_t[:] begins, ends
    cdef vector[Column] states
    cdef Index rows = out.shape[0], position, tile, at
    cdef uint8_t filter[FILTER]
    memset(filter, 0, FILTER)
    for at in range(missing.shape[0]):
        filter[missing[at] % FILTER] = True
    for text, begins, ends, position in columns:
        if not (begins.shape[0] == ends.shape[0] == rows and 0 <= position < out.shape[1]):
            raise ValueError("A column does not fit its place.")
        states.push_back(Column(
            <const char*>&text[0], <const char*>&text[0] + text.shape[0], &begins[0], &ends[0], &filter[0],
            begins.strides[0] // 4, ends.strides[0] // 4, position, 0, 0, 0, -1, -1, -1, 0, -1,
        ))
    with nogil:
        for tile in range(ceil_div(rows, TILE)):
            for at in range(<Index>states.size()):
                read_tile(&states[at], tile * TILE, min((tile + 1) * TILE, rows), &out[0, states[at].position],
                          out.strides[0] // 8, ids_are_text, &missing[0], missing.shape[0])
    return [
        (c.numbers, c.texts, c.empty, c.first_text, c.first_comma, c.first_point, c.decimal, c.largest_whole)
        for c in states
    ]


def are_missing(const uint8_t[::1] text not None, const int32_t[:] begins not None, const int32_t[:] ends not None,
                const uint64_t[::1] missing not None):
    """Return which cells have one of the tokens that are `missing`, none of which starts with a digit."""
    cdef uint8_t[::1] found = np.zeros(begins.shape[0], np.uint8)
    cdef uint64_t token
    cdef const char* letters = <const char*>&text[0]
    cdef Index i
    with nogil:
        for i in range(begins.shape[0]):
            if begins[i] == ends[i] or (not is_digit(letters[begins[i]]) and ends[i] - begins[i] <= LONGEST_MISSING):
                token = text_token(letters + begins[i], letters + ends[i])
                found[i] = is_among(token, &missing[0], missing.shape[0])
    return np.asarray(found).view(bool)


def first_rounded(const uint8_t[::1] text not None, const int32_t[:] begins not None, const int32_t[:] ends not None):
    """Return the first cell that is a long number as programs write floats, such as 1.23457E+11, or else -1."""
    cdef const char* letters = <const char*>&text[0]
    cdef uint8_t spelling = 0
    cdef double least
    cdef Index i
    for i in range(begins.shape[0]):
        if ends[i] - begins[i] > 4 and (letters[ends[i] - 3] == c'+' or letters[ends[i] - 2] == c'.'):
            least = 1e10 if letters[ends[i] - 3] == c'+' else 1LL << 53
            if fabs(number_in(letters + begins[i], letters + ends[i], &spelling)) >= least:
                return i
    return -1


def integers(const uint8_t[::1] text not None, const int32_t[:] begins not None, const int32_t[:] ends not None):
    """Return the cells as int64 if each is written exactly as that prints, and else None."""
    cdef int64_t[::1] values = np.empty(begins.shape[0], np.int64)
    cdef const char* letters = <const char*>&text[0]
    cdef const char* at
    cdef Index i = 0, length
    with nogil:
        while i < begins.shape[0]:
            at, length = letters + begins[i], ends[i] - begins[i]
            if not read_integer(at, at + length, &values[i]) or (length > 1 and at[at[0] == c'-'] == c'0'):
                break
            i += 1
    return np.asarray(values) if i == begins.shape[0] else None


def bag_parts(const uint8_t[::1] text not None, const int32_t[:] begins not None, const int32_t[:] ends not None):
    """Return the cell, the begin and the end of each part of the cells that have a `|`."""
    cdef const char* letters = <const char*>&text[0]
    cdef const char* bar
    cdef vector[int32_t] found
    cdef int32_t i, begin, end
    with nogil:
        for i in range(begins.shape[0]):
            begin, end = begins[i], 0
            while begin < ends[i]:
                bar = <const char*>memchr(letters + begin, c'|', ends[i] - begin)
                if not bar and not end:
                    break
                end = bar - letters if bar else ends[i]
                if end > begin:
                    found.push_back(i)
                    found.push_back(begin)
                    found.push_back(end)
                begin = end = end + 1
    parts = np.array(<int32_t[:found.size()]>found.data()) if found.size() else np.empty(0, np.int32)
    return parts.reshape(-1, 3).T.copy()


def joined(list values not None):
    """Return texts as one, with their bounds. None and NaN are empty, and another value raises TypeError."""
    cdef int64_t[::1] bounds = np.zeros(len(values) + 1, np.int64)
    cdef string letters
    cdef const char* word
    cdef Py_ssize_t i, length = 0
    for i in range(len(values)):
        value = values[i]
        if isinstance(value, str):
            word = PyUnicode_AsUTF8AndSize(value, &length)
            letters.append(word, length)
        elif not (value is None or (isinstance(value, float) and value != value)):
            raise TypeError(f"{type(value).__name__} is not text.")
        bounds[i + 1] = letters.size()
    return <bytes>letters, np.asarray(bounds)


def gathered(const uint8_t[::1] text not None, const int64_t[::1] bounds not None, const int64_t[:] rows not None):
    """Like `joined`, for some rows of the texts between `bounds`. Row -1 is empty."""
    cdef int64_t[::1] own = np.zeros(rows.shape[0] + 1, np.int64)
    cdef string letters
    cdef Index i
    for i in range(rows.shape[0]):
        if rows[i] >= bounds.shape[0] - 1:
            raise IndexError(f"There is no row {rows[i]}.")
        if rows[i] >= 0:
            letters.append(<const char*>&text[bounds[rows[i]]], bounds[rows[i] + 1] - bounds[rows[i]])
        own[i + 1] = letters.size()
    return <bytes>letters, np.asarray(own)


def decimals(const int64_t[::1] numbers not None, bint is_signed):
    """Return integers as one text, with their bounds."""
    cdef uint8_t[::1] text = np.empty(LONGEST_INTEGER * numbers.shape[0] + 1, np.uint8)
    cdef int32_t[::1] bounds = np.zeros(numbers.shape[0] + 1, np.int32)
    cdef char* letters = <char*>&text[0]
    cdef char* at = letters
    cdef Index i
    with nogil:
        for i in range(numbers.shape[0]):
            at = write_signed(at, numbers[i]) if is_signed else write_unsigned(at, <uint64_t>numbers[i])
            bounds[i + 1] = at - letters
    return np.asarray(text), np.asarray(bounds)


def words(const uint8_t[::1] text not None, const int32_t[:] begins not None, const int32_t[:] ends not None):
    cdef const char* letters = <const char*>&text[0]
    return [letters[begins[i]:ends[i]].decode() for i in range(begins.shape[0])]


cdef class Words:
    """The distinct cells of a column, in order of first appearance."""

    cdef object table
    cdef string letters
    cdef vector[size_t] bounds
    cdef readonly list words

    def __cinit__(self):
        self.table, self.words = KeyTable(), []
        self.bounds.push_back(0)

    def codes(self, const uint8_t[::1] text not None, const int32_t[:] begins not None, const int32_t[:] ends not None):
        """Return each cell's position among the words, to which new ones are added."""
        cdef const char* letters = <const char*>&text[0]
        cdef uint64_t[::1] keys = np.empty(begins.shape[0], np.uint64)
        cdef Index i
        cdef size_t code, length
        with nogil:
            for i in range(begins.shape[0]):
                keys[i] = digest(letters + begins[i], letters + ends[i])
        cdef int32_t[::1] codes = self.table.add(keys)
        cdef size_t known = self.bounds.size() - 1
        for i in range(begins.shape[0]):
            if i + 2 * AHEAD < begins.shape[0]:
                prefetch(self.bounds.data() + codes[i + 2 * AHEAD])
                prefetch(self.letters.data() + self.bounds[min(<size_t>codes[i + AHEAD], known)])
            code, length = codes[i], ends[i] - begins[i]
            if code + 1 == self.bounds.size():
                self.letters.append(letters + begins[i], length)
                self.bounds.push_back(self.letters.size())
                self.words.append(letters[begins[i]:ends[i]].decode())
            elif length != self.bounds[code + 1] - self.bounds[code] or memcmp(
                letters + begins[i], self.letters.data() + self.bounds[code], length
            ):
                other = letters[begins[i]:ends[i]].decode()
                raise InputError(f"The ids {shown(self.words[code])} and {shown(other)} have one hash. Change one.")
        return np.asarray(codes)


def vowpal_features(const uint8_t[::1] text not None, const int32_t[:] begins not None,
                    const int32_t[:] ends not None):
    """Read words `name` or `name:value`. Return the digests of the names, and the values, which are NaN if bad."""
    cdef const char* letters = <const char*>&text[0]
    cdef const char* colon
    cdef uint64_t[::1] keys = np.empty(begins.shape[0], np.uint64)
    cdef double[::1] values = np.empty(begins.shape[0])
    cdef uint8_t spelling = 0
    cdef Index i
    with nogil:
        for i in range(begins.shape[0]):
            colon = <const char*>memchr(letters + begins[i], c':', ends[i] - begins[i])
            keys[i] = mix(digest(letters + begins[i], colon if colon else letters + ends[i]))
            values[i] = number_in(colon + 1, letters + ends[i], &spelling) if colon else 1
    return np.asarray(keys), np.asarray(values)
