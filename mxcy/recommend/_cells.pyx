"""The loops over every byte of a table: splitting it into cells, and reading cells as numbers, digests and codes.

Streaming needs them: DuckDB hands out part of a result only as Python objects, and knows no line numbers.
"""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map

cdef extern from * nogil:
    """
    #include <charconv>
    static inline bool read_double(const char *begin, const char *end, double *value) {
        auto result = std::from_chars(begin, end, *value);
        return result.ec == std::errc() && result.ptr == end;
    }
    """
    bint read_double(const char* begin, const char* end, double* value)

cpdef enum Spelling:
    COMMA = 1
    POINT = 2
    GROUPED = 4  # Such as 1.382, whose mark may separate thousands.
    LIKE_ID = 8  # A leading zero, or more digits than a double keeps.

cdef enum:
    LONGEST_NUMBER = 400


cdef inline int blank_at(const char* at) noexcept nogil:
    """Return the length of the space, tab, line end or no-break space at `at`, or 0."""
    if at[0] == c' ' or at[0] == c'\t' or at[0] == c'\n':
        return 1
    return 2 if <uint8_t>at[0] == 0xC2 and <uint8_t>at[1] == 0xA0 else 0


cdef inline int separator_at(const char* at, const char* separator, int length) noexcept nogil:
    """Return the length of the separator at `at`, or 0. No separator at all stands for any blank."""
    cdef int i
    if length == 0:
        return at[0] == c' ' or at[0] == c'\t'
    for i in range(length):
        if at[i] != separator[i]:
            return 0
    return length


cdef inline const char* skip_blanks(const char* at, const char* separator, int length) noexcept nogil:
    while at[0] != c'\n' and blank_at(at) and not (length and separator_at(at, separator, length)):
        at += blank_at(at)
    return at


def split(bytes text not None, bytes separator not None, int64_t line, bint keeps_blank_rows):
    """Split whole lines, the first of which is number `line`, into cells without their quotes and outer blanks.

    Return the cells' joined text, their bounds in it, each row's bounds among the cells, its line and whether its
    quotes are malformed, and then the offset and the line of the rest: a row whose quote is still open.
    """
    if not text.endswith(b"\n") or b"\n" in separator or b"\0" in separator:
        raise ValueError("The text must end with a line end, which cannot be part of the separator.")
    letters = np.frombuffer(text, np.uint8)
    cdef Py_ssize_t most_rows = np.count_nonzero(letters == 10), rows = 0, cells = 0, size = 0, begin, end
    cdef Py_ssize_t marks = np.count_nonzero(letters == separator[0] if separator else letters <= 32)
    cdef uint8_t[::1] joined = np.empty(len(text) + 1, np.uint8), malformed = np.zeros(most_rows + 1, np.uint8)
    cdef int64_t[::1] bounds = np.zeros(most_rows + marks + 1, np.int64), firsts = np.zeros(most_rows + 1, np.int64)
    cdef int64_t[::1] lines = np.empty(most_rows + 1, np.int64)
    cdef const char* start = text
    cdef const char* stop = start + len(text)
    cdef const char* mark = separator
    cdef const char* at = start
    cdef const char* rest = start
    cdef char* out = <char*>&joined[0]
    cdef int length = len(separator), step
    cdef int64_t rest_line = line
    with nogil:
        while at < stop:
            # Files that were joined with `cat` have byte order marks in the middle.
            if stop - at > 3 and not memcmp(at, b"\xef\xbb\xbf", 3):
                at += 3
            while True:
                at = skip_blanks(at, mark, length)
                begin = size
                if at[0] == c'"':
                    at += 1
                    while at < stop and not (at[0] == c'"' and at[1] != c'"'):
                        line += at[0] == c'\n'
                        if size > begin or not blank_at(at):
                            out[size] = at[0]
                            size += 1
                            at += 1 + (at[0] == c'"')
                        else:
                            at += blank_at(at)
                    if at == stop:
                        break
                    at = skip_blanks(at + 1, mark, length) if length else at + 1
                    malformed[rows] |= at[0] != c'\n' and not separator_at(at, mark, length)
                while at[0] != c'\n' and not separator_at(at, mark, length):
                    out[size] = at[0]
                    size += 1
                    at += 1
                while size > begin:
                    end = size - (2 if size - begin > 1 and <uint8_t>out[size - 1] == 0xA0 else 1)
                    if <uint8_t>out[size - 1] == 0xC2 or blank_at(out + end) != size - end:
                        break
                    size = end
                cells += 1
                bounds[cells] = size
                step = separator_at(at, mark, length)
                at = at + step if length else skip_blanks(at, mark, 0)
                if not step or (not length and at[0] == c'\n'):
                    break
            if at == stop:
                break
            if keeps_blank_rows or size > bounds[firsts[rows]]:
                lines[rows] = rest_line
                rows += 1
                firsts[rows] = cells
            cells = firsts[rows]
            at += 1
            line += 1
            rest, rest_line = at, line
    return (
        out[:size], np.asarray(bounds[:firsts[rows] + 1]), np.asarray(firsts[:rows + 1]), np.asarray(lines)[:rows],
        np.asarray(malformed)[:rows].view(bool), rest - start, rest_line,
    )


cdef int check(bytes text, const int64_t[::1] begins, const int64_t[::1] ends) except -1:
    cdef Py_ssize_t i, size = len(text)
    if begins.shape[0] != ends.shape[0]:
        raise ValueError("Each cell needs a begin and an end.")
    for i in range(begins.shape[0]):
        if not 0 <= begins[i] <= ends[i] <= size:
            raise IndexError(f"Cell {i} is outside the text.")
    return 0


cdef inline bint is_digit(char letter) noexcept nogil:
    return c'0' <= letter <= c'9'


cdef inline double number_in(const char* at, const char* end, uint8_t* spelling) noexcept nogil:
    cdef char pointed[LONGEST_NUMBER]
    cdef double value = 0
    cdef bint negative = at < end and at[0] == c'-'
    cdef int signs = at < end and (negative or at[0] == c'+')
    at += signs
    cdef Py_ssize_t i, digits = 0, length = end - at
    if not 0 < length <= LONGEST_NUMBER:
        return NAN
    while digits < length and is_digit(at[digits]):
        value = 10 * value + (at[digits] - c'0')
        digits += 1
    cdef char mark = at[digits] if digits < length else 0
    cdef bint marked = mark == c'.' or mark == c','
    if digits < length and not (marked or (digits and mark | 32 == c'e')):
        return NAN
    if digits < length or digits > 15:
        for i in range(length):
            pointed[i] = c'.' if at[i] == c',' else at[i]
        if not read_double(pointed, pointed + length, &value):
            return NAN
    if marked:
        spelling[0] = COMMA if mark == c',' else POINT
        if 1 <= digits <= 3 and length == digits + 4 and at[0] != c'0':
            if is_digit(at[digits + 1]) and is_digit(at[digits + 2]) and is_digit(at[digits + 3]):
                spelling[0] |= GROUPED
    if not signs and (digits > 15 or (at[0] == c'0' and length > 1 and (digits > 1 or not marked))):
        spelling[0] |= LIKE_ID
    return -value if negative and value else value


def numbers(bytes text not None, const int64_t[::1] begins not None, const int64_t[::1] ends not None):
    """Return each cell as a finite number with a decimal point or comma, or else NaN, and its `Spelling` flags."""
    check(text, begins, ends)
    cdef double[::1] values = np.empty(begins.shape[0])
    cdef uint8_t[::1] spellings = np.zeros(begins.shape[0], np.uint8)
    cdef const char* letters = text
    cdef Py_ssize_t i
    with nogil:
        for i in range(begins.shape[0]):
            values[i] = number_in(letters + begins[i], letters + ends[i], &spellings[i])
    return np.asarray(values), np.asarray(spellings)


cdef inline uint64_t mix(uint64_t key) noexcept nogil:
    key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9ULL
    key = (key ^ (key >> 27)) * 0x94D049BB133111EBULL
    return key ^ (key >> 31)


def mixed(const uint64_t[::1] keys not None):
    """Return the keys through SplitMix64's finaliser, which is one to one and spreads each bit over all."""
    cdef uint64_t[::1] result = np.empty(keys.shape[0], np.uint64)
    cdef Py_ssize_t i
    for i in range(keys.shape[0]):
        result[i] = mix(keys[i])
    return np.asarray(result)


def digests(bytes text not None, const int64_t[::1] begins not None, const int64_t[::1] ends not None):
    """Return the 64-bit FNV-1a hash of each cell, `mixed`. Saved models depend on this definition."""
    check(text, begins, ends)
    cdef uint64_t[::1] result = np.empty(begins.shape[0], np.uint64)
    cdef const uint8_t* letters = text
    cdef uint64_t state
    cdef Py_ssize_t i, at
    with nogil:
        for i in range(begins.shape[0]):
            state = 0xCBF29CE484222325ULL
            for at in range(begins[i], ends[i]):
                state = (state ^ letters[at]) * 0x100000001B3ULL
            result[i] = mix(state)
    return np.asarray(result)


cdef class Words:
    """The distinct cells of a column, in order of first appearance."""

    cdef unordered_map[string, int32_t] positions
    cdef readonly list words

    def __cinit__(self):
        self.words = []

    def codes(self, bytes text not None, const int64_t[::1] begins not None, const int64_t[::1] ends not None):
        """Return each cell's position among the words, to which new ones are added."""
        check(text, begins, ends)
        cdef int32_t[::1] result = np.empty(begins.shape[0], np.int32)
        cdef const char* letters = text
        cdef int32_t* successor
        cdef string word
        cdef Py_ssize_t i
        for i in range(begins.shape[0]):
            word.assign(letters + begins[i], <size_t>(ends[i] - begins[i]))
            successor = &self.positions[word]
            if not successor[0]:
                self.words.append(letters[begins[i]:ends[i]].decode())
                successor[0] = len(self.words)
            result[i] = successor[0] - 1
        return np.asarray(result)


cdef class KeyIndex:
    """Finds the positions of distinct 64-bit keys."""

    cdef const uint64_t[::1] keys
    cdef int32_t[::1] slots  # Open addressing, at most a quarter full. -1 is free.

    def __cinit__(self, const uint64_t[::1] keys not None):
        if keys.shape[0] >= 1 << 31:
            raise ValueError("There are too many keys.")
        self.keys = keys
        self.slots = np.full(4 << int(keys.shape[0]).bit_length(), -1, np.int32)
        cdef Py_ssize_t i
        for i in range(keys.shape[0]):
            self.slots[self.slot_of(keys[i])] = i

    cdef inline Py_ssize_t slot_of(self, uint64_t key) noexcept:
        cdef Py_ssize_t mask = self.slots.shape[0] - 1, slot = mix(key) & mask
        while self.slots[slot] >= 0 and self.keys[self.slots[slot]] != key:
            slot = (slot + 1) & mask
        return slot

    def find(self, const uint64_t[::1] keys not None):
        """Return each key's position, or -1."""
        cdef int32_t[::1] result = np.empty(keys.shape[0], np.int32)
        cdef Py_ssize_t i
        for i in range(keys.shape[0]):
            result[i] = self.slots[self.slot_of(keys[i])]
        return np.asarray(result)
