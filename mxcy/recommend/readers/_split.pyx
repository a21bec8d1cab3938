"""Splitting delimited text into cells.

DuckDB's reader has no lines for messages, no byte ranges for ranks, and loses rows to a stray quote.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, strncmp

from mxcy._core.platform cimport Index, ceil_div

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(unsigned long long value)

cpdef enum Fault:
    NONE, UNCLOSED, MALFORMED, SWALLOWED, WRONG_WIDTH, TOO_WIDE

cdef enum Quoting:
    DOUBLED, BACKSLASH, LITERAL

cdef enum:
    PADDING = 16
    RUN = 4096

# Files that were joined with `cat` have it in the middle.
cdef const char* BYTE_ORDER_MARK = b"\xef\xbb\xbf"

cdef struct Splitter:
    char* text
    const char* stop
    char* spare  # Behind the text: where the next quoted cell goes, without its escapes.
    const char* separator
    int length  # Of the separator. With 0, any run of blanks separates.
    uint64_t first, other  # The bytes that may begin a separator, each eight times.
    char quote
    bint is_csv
    Index width, most_columns
    int32_t* begins
    int32_t* ends

cdef struct Row:
    const char* end
    char* spare
    Index cells, filled, breaks  # `filled` counts up to the last cell that is not empty.
    Fault fault


cdef inline int blank_at(const char* at) noexcept nogil:
    """Return the length of the space, tab, line end or no-break space at `at`, or 0."""
    if at[0] == c' ' or at[0] == c'\t' or at[0] == c'\n' or at[0] == c'\r':
        return 1
    return 2 if <uint8_t>at[0] == 0xC2 and <uint8_t>at[1] == 0xA0 else 0


cdef inline void strip(const char* text, int32_t* begin, int32_t* end) noexcept nogil:
    cdef int32_t first = begin[0], last = end[0]
    if first == last or (<signed char>text[first] > 32 and <signed char>text[last - 1] > 32):
        return
    while first < last and blank_at(text + first):
        first += blank_at(text + first)
    while first < last:
        if <uint8_t>text[last - 1] < 128 and blank_at(text + last - 1):
            last -= 1
        elif last - first > 1 and blank_at(text + last - 2) == 2:
            last -= 2
        else:
            break
    begin[0], end[0] = first, last


def strip_cells(const uint8_t[::1] text not None, int32_t[::1] begins not None, int32_t[::1] ends not None):
    """Move the bounds of cells past the blanks around them."""
    cdef Index i
    for i in range(begins.shape[0]):
        strip(<const char*>&text[0], &begins[i], &ends[i])


cdef inline bint is_separator(const Splitter* s, const char* at) noexcept nogil:
    if s.length == 0:
        return at[0] == c' ' or at[0] == c'\t'
    return at[0] == s.separator[0] and (
        s.length == 1 or (at + s.length < s.stop and not memcmp(at, s.separator, s.length))
    )


cdef inline const char* skip_blanks(const Splitter* s, const char* at) noexcept nogil:
    while at[0] != c'\n' and blank_at(at) and not (s.length and is_separator(s, at)):
        at += blank_at(at)
    return at


cdef inline uint64_t stops_in(const Splitter* s, const char* at) noexcept nogil:
    """Return a word whose lowest set bit is in the first of eight bytes that may end a cell."""
    cdef uint64_t word, ones = 0x0101010101010101ULL
    memcpy(&word, at, 8)
    cdef uint64_t a = word ^ s.first, b = word ^ s.other, c = word ^ (ones * 10)
    return ((a - ones) & ~a | (b - ones) & ~b | (c - ones) & ~c) & (ones << 7)


cdef inline const char* cell_end(const Splitter* s, const char* at) noexcept nogil:
    cdef uint64_t low, high
    while True:
        low, high = stops_in(s, at), stops_in(s, at + 8)
        if not low | high:
            at += 16
            continue
        # Without a branch, since the length of a cell cannot be predicted.
        at += (trailing_zeros(low | (high & -<uint64_t>(low == 0))) >> 3) + 8 * (low == 0)
        if s.length < 2 or at[0] == c'\n' or is_separator(s, at):
            return at
        at += 1


cdef inline const char* unquote(const Splitter* s, const char* at, Quoting quoting, Row* row) noexcept nogil:
    """Copy a quoted cell to the row's spare room, and return where it ends."""
    while at < s.stop:
        if at[0] == s.quote:
            if at[1] != s.quote:
                at = skip_blanks(s, at + 1) if s.length else at + 1
                if at[0] != c'\n' and not is_separator(s, at):
                    row.fault = MALFORMED
                return at
            at += 1
        elif at[0] == c'\\' and quoting == BACKSLASH and (at[1] == s.quote or at[1] == c'\\'):
            at += 1
        row.breaks += at[0] == c'\n'
        row.spare[0] = at[0]
        row.spare += 1
        at += 1
    row.fault = UNCLOSED
    return at


cdef inline Row read_row(const Splitter* s, const char* at, Quoting quoting) noexcept nogil:
    cdef Row row = Row(at, s.spare, 0, 0, 0, NONE)
    while True:
        if <signed char>at[0] <= 32:
            at = skip_blanks(s, at)
        if at[0] == s.quote and quoting != LITERAL:
            s.begins[row.cells] = row.spare - s.text
            at = unquote(s, at + 1, quoting, &row)
            s.ends[row.cells] = row.spare - s.text
            if row.fault:
                return row
        else:
            s.begins[row.cells] = at - s.text
            at = cell_end(s, at)
            s.ends[row.cells] = at - s.text
        strip(s.text, s.begins + row.cells, s.ends + row.cells)
        row.cells += 1
        if s.ends[row.cells - 1] > s.begins[row.cells - 1]:
            row.filled = row.cells
        if row.cells > s.most_columns:
            row.fault = TOO_WIDE
            return row
        if not s.length:
            at = skip_blanks(s, at)
        if at[0] == c'\n':
            row.end = at + 1
            if s.width and row.filled and not row.filled <= s.width <= row.cells:
                row.fault = WRONG_WIDTH
            return row
        at += s.length


cdef inline Index spaced_cells(const Splitter* s, Index cells) noexcept nogil:
    """Return how many cells of the row that was just read follow a space, as words follow the commas of prose."""
    cdef Index count = 0, i
    for i in range(1, cells if s.is_csv else 0):
        count += s.text[s.begins[i] - 1] == c' '
    return count


cdef bint has_rows_inside(const Splitter* s, const char* at, const char* end) noexcept nogil:
    """Whether the lines of one row look like rows themselves, so that two stray quotes may have joined them."""
    cdef Row top = read_row(s, at, LITERAL), line = top
    cdef Index lines = 0, alike = 0, spaced = spaced_cells(s, top.cells)
    cdef bint is_alike = False
    while line.end < end and line.fault != TOO_WIDE:
        line = read_row(s, line.end, LITERAL)
        is_alike = line.cells == top.cells and spaced_cells(s, line.cells) == spaced
        lines += line.filled > 0
        alike += is_alike
    return top.cells > 1 and not top.fault and (is_alike or alike > 2) and 2 * alike >= lines


cdef Row doubtful_row(const Splitter* s, const char* at, Row row, bint can_wait, bint trusts) noexcept nogil:
    """Settle a row whose reading with doubled quotes failed or took several lines."""
    cdef Row other = read_row(s, at, BACKSLASH)
    if not other.fault and not other.breaks:
        return other
    if can_wait and (row.fault == UNCLOSED or (row.fault and other.fault == UNCLOSED)):
        row.end = NULL
        return row
    cdef Quoting quoting = BACKSLASH if row.fault and not other.fault else DOUBLED
    row = other if quoting == BACKSLASH else row
    if not row.fault:
        if trusts or not has_rows_inside(s, at, row.end):
            return read_row(s, at, quoting)
        row.fault = SWALLOWED
    # CSV always has quoting, so there an open quote is damage. Files with tabs mostly have none.
    if trusts or (s.is_csv and (row.breaks or row.fault != MALFORMED)):
        return row
    other = read_row(s, at, LITERAL)
    return row if other.fault else other


def count_lines(bytes lines not None):
    """Like `lines.count(b"\\n")`, in a tenth of the time."""
    cdef const char* text = lines
    cdef Index size = len(lines), count = 0, first, i
    cdef uint8_t part
    with nogil:
        for first in range(0, size, 224):
            part = 0
            for i in range(first, min(first + 224, size)):
                part += text[i] == c'\n'
            count += part
    return count


def split_plain(bytes lines not None, char separator, Index width):
    """Return the begins and the ends of the cells if each line has `width` and is not blank, and else None.

    Quotes are plain text. Most blocks are like this, and finding their separators then takes no branch.
    """
    cdef Index size = len(lines), count = 1, run, first, i
    cdef Index rows = count_lines(lines), cells = rows * width
    if not 0 < cells <= size < 1 << 30 or not lines.endswith(b"\n"):
        return None
    cdef const char* text = lines
    # The bounds are the places of the separators and line ends, after that of an imagined first.
    cdef int32_t[::1] bounds = np.empty(cells + 2 + RUN, np.int32), begins = np.empty(cells, np.int32)
    cdef int32_t* ends = &bounds[1]
    cdef uint8_t stops[RUN]
    cdef uint8_t has_blanks = False
    cdef bint is_plain = True
    bounds[0] = -1
    with nogil:
        for run in range(ceil_div(size, RUN)):
            first = run * RUN
            for i in range(min(<Index>RUN, size - first)):
                stops[i] = (text[first + i] == separator) | (text[first + i] == c'\n')
                has_blanks |= (<signed char>text[first + i] <= 32) & (stops[i] ^ 1)
            for i in range(min(<Index>RUN, size - first)):
                bounds[count] = first + i
                count += stops[i]
            if count > cells + 1:
                break
        is_plain = count == cells + 1
        for i in range(cells if is_plain else 0):
            begins[i] = bounds[i] + 1
        for first in range(rows if is_plain else 0):
            is_plain &= text[ends[(first + 1) * width - 1]] == c'\n'
        for i in range(cells if is_plain and has_blanks else 0):
            strip(text, &begins[i], ends + i)
        for first in range(rows if is_plain else 0):
            i = first * width
            while i < (first + 1) * width and begins[i] == ends[i]:
                i += 1
            is_plain &= i < (first + 1) * width and strncmp(text + begins[first * width], BYTE_ORDER_MARK, 3) != 0
    return (np.asarray(begins), np.asarray(bounds)[1:cells + 1]) if is_plain else None


def split(bytes lines not None, bytes separator not None, quote, int64_t line, Index width, Index most_columns,
          Index longest_quote):
    """Split whole lines, the first of which is number `line`, into cells without their quotes and outer blanks.

    `quote` is a byte, or empty for none, or None to allow for stray ones. Rows are cut to a `width`, if there is one.
    A quote that is open for less than `longest_quote` bytes leaves its row for a later call.

    Return the text, the cells' begins and ends, each row's first cell and line, then the offset and the line at which
    the splitting stopped, the `Fault` there, and that row's number of cells.
    """
    if not lines.endswith(b"\n") or b"\n" in separator or len(lines) >= 1 << 30:
        raise ValueError("The text must be short and end with a line end, which cannot be part of the separator.")
    cdef Index size = len(lines), rows = 0, cells = 0
    cdef bint trusts = quote is not None
    cdef Splitter s
    s.quote, s.is_csv = (quote or b'"')[0], separator in (b",", b";")
    cdef bint has_quotes = memchr(<const char*>lines, s.quote, size) != NULL
    cdef Quoting quoting = DOUBLED if has_quotes and quote != b"" else LITERAL
    cdef uint8_t[::1] text = np.empty((size + PADDING) * (1 + (quoting != LITERAL)), np.uint8)
    cdef int32_t[::1] begins = np.empty(size + 1, np.int32), ends = np.empty(size + 1, np.int32)
    cdef int64_t[::1] firsts = np.empty(size // 2 + 2, np.int64), numbers = np.empty(size // 2 + 1, np.int64)
    s.text, s.separator, s.length = <char*>&text[0], separator, len(separator)
    s.stop, s.spare, s.width, s.most_columns = s.text + size, s.text + size + PADDING, width, most_columns
    s.first, s.other = 0x0101010101010101 * (separator or b" ")[0], 0x0101010101010101 * (separator or b"\t")[0]
    cdef const char* source = lines
    cdef const char* at = s.text
    cdef Row row = Row(at, s.spare, 0, 0, 0, NONE)
    with nogil:
        memcpy(s.text, source, size)
        text[size:size + PADDING] = 10
        while at < s.stop:
            if not memcmp(at, BYTE_ORDER_MARK, 3):
                at += 3
            s.begins, s.ends = &begins[cells], &ends[cells]
            row = read_row(&s, at, quoting)
            if (row.fault or row.breaks) and quoting != LITERAL:
                row = doubtful_row(&s, at, row, s.stop - at < longest_quote, trusts)
            if row.fault or not row.end:
                break
            if row.filled:
                firsts[rows], numbers[rows] = cells, line
                rows, cells = rows + 1, cells + (width or row.cells)
            at, s.spare, line = row.end, row.spare, line + 1 + row.breaks
        firsts[rows] = cells
    return (
        np.asarray(text), np.asarray(begins)[:cells], np.asarray(ends)[:cells], np.asarray(firsts)[:rows + 1],
        np.asarray(numbers)[:rows], at - s.text, line, row.fault if row.end else NONE, row.cells,
    )
