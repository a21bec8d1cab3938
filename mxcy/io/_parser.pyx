"""LibSVM and libffm text to rows. A block is cut into pieces at line ends, and the pieces are parsed in parallel."""

from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memmove, memset
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, hot_void, real
from mxcy._core.threads cimport parallel_for
from mxcy.io._rows cimport Row, Rows

cdef extern from * nogil:
    """
    #include <charconv>
    #include <locale.h>
    #include <stdlib.h>
    static inline const char *read_rounded(const char *begin, const char *end, double *value) {
        auto result = std::from_chars(begin, end, *value);
        if (result.ec == std::errc::result_out_of_range) {
            // from_chars does not say on which side. strtod gives 0 or an infinity.
            static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
            *value = strtod_l(begin, nullptr, plain);
        }
        return result.ec == std::errc::invalid_argument ? nullptr : result.ptr;
    }
    """
    const char* read_rounded(const char* begin, const char* end, double* value)
    int trailing_zeros "__builtin_ctzll"(unsigned long long value)

# Bytes that the text must have to spare: a closing line end, and room to read eight bytes at a time.
SLACK = 16

cdef enum:
    PIECE_BYTES = 65536
    MOST_DIGITS = 18  # Any number of this many digits fits into 63 bits.
    EXACT_DIGITS = 15  # And any of this many into a double.

cdef enum Fault:
    NO_FAULT, BAD_LABEL, NO_LABEL, ROUNDED_LABEL, BAD_QUERY, BAD_ENTRY, BAD_VALUE, BAD_COLUMN, NO_MEMORY,
    BAD_FIELD

CAUSES = {
    BAD_LABEL: "the label {word!r} is not a finite {dtype} number",
    NO_LABEL: "the line starts with {word!r}, and not with a label",
    ROUNDED_LABEL: "float32 would change the label {word}. Pass dtype='float64', or dtype='float32' to round it",
    BAD_QUERY: "{word!r} is not qid: and a whole number",
    BAD_ENTRY: "{word!r} is not of the form {form}",
    BAD_VALUE: "the value in {word!r} is not a finite {dtype} number",
    BAD_COLUMN: "the index in {word!r} is outside [0, {width})",
    BAD_FIELD: "the field in {word!r} is outside [0, {fields})",
}

cdef double[EXACT_DIGITS + 1] POWERS_OF_TEN = [10**exponent for exponent in range(EXACT_DIGITS + 1)]
cdef uint64_t[9] WHOLE_POWERS_OF_TEN = [10**exponent for exponent in range(9)]

cdef struct Piece:
    const char* begin
    const char* end  # Just after a line end, which stops every scan.
    Index first_row
    Index first_entry
    Index rows  # An upper bound until the piece is parsed, like `entries`.
    Index entries
    Fault fault
    const char* culprit

cdef struct Block:
    Piece* pieces
    Row* rows
    Index* columns
    char* values
    Index itemsize
    Index width
    Index fields  # 0 for LibSVM, whose entries have none.
    bint needs_label
    bint exact_labels


cdef inline bint is_blank(char letter) noexcept nogil:
    return letter == c' ' or letter == c'\t'


cdef inline bint ends_line(char letter) noexcept nogil:
    return letter == c'\n' or letter == c'\r'


cdef inline bint ends_row(char letter) noexcept nogil:
    return ends_line(letter) or letter == c'#'


cdef inline bint ends_word(char letter) noexcept nogil:
    return is_blank(letter) or ends_row(letter)


cdef inline const char* skip_blanks(const char* at) noexcept nogil:
    while is_blank(at[0]):
        at += 1
    return at


cdef inline const char* read_digits(const char* at, uint64_t* number) noexcept nogil:
    """Append the digits at `at` to `number`, eight at a time, and return their end. Too many wrap around."""
    cdef uint64_t word, others
    cdef int count
    while True:
        memcpy(&word, at, 8)
        word ^= 0x3030303030303030ULL
        # The top bit of each byte above 9. A carry can only spoil bytes after the first of those.
        others = ((word + 0x7676767676767676ULL) | word) & 0x8080808080808080ULL
        count = trailing_zeros(others) >> 3 if others else 8
        if count == 0:
            return at
        # Neighbours are merged into pairs, then fours, then all eight.
        word <<= 64 - 8 * count
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
        word = (word * 10000 + (word >> 32)) & 0xFFFFFFFFULL
        number[0] = number[0] * WHOLE_POWERS_OF_TEN[count] + word
        at += count
        if others:
            return at


cdef inline const char* read_number(const char* at, const char* end, double limit, double* value) noexcept nogil:
    """Read a word as the nearest double, and return its end, or NULL if it is no number within `limit`."""
    cdef bint negative = at[0] == c'-'
    if negative or at[0] == c'+':
        at += 1
    cdef const char* begin = at
    cdef const char* point
    cdef uint64_t digits = <uint8_t>(at[0] - c'0')
    cdef Index decimals = 0
    # Most values have one digit before the point.
    if digits < 10 and <uint8_t>(at[1] - c'0') >= 10:
        at += 1
    else:
        digits = 0
        at = read_digits(at, &digits)
    cdef Index count = at - begin
    if at[0] == c'.':
        point = at + 1
        at = read_digits(point, &digits)
        decimals = at - point
    if count + decimals == 0:
        return NULL
    if count + decimals <= EXACT_DIGITS and ends_word(at[0]):
        # Both operands are exact, so the quotient is rounded once.
        value[0] = <double><Index>digits / POWERS_OF_TEN[decimals]
    else:
        at = read_rounded(begin, end, value)
        if not (at and ends_word(at[0]) and value[0] <= limit):
            return NULL
    if negative:
        value[0] = -value[0]
    return at


cdef Index sort_row(Index* columns, real* values, Index count) noexcept nogil:
    """Sort a row by column, and add up repeats in their order. Return the new count, or -1 without memory."""
    cdef pair[Index, Index]* keys = <pair[Index, Index]*>allocate(count * (sizeof(pair[Index, Index]) + sizeof(real)))
    if not keys:
        return -1
    cdef real* unsorted = <real*>(keys + count)
    cdef Index i, kept = 0
    for i in range(count):
        keys[i].first, keys[i].second, unsorted[i] = columns[i], i, values[i]
    sort(keys, keys + count)
    for i in range(count):
        if kept and columns[kept - 1] == keys[i].first:
            values[kept - 1] += unsorted[keys[i].second]
        else:
            columns[kept], values[kept] = keys[i].first, unsorted[keys[i].second]
            kept += 1
    release(keys)
    return kept


cdef const char* stop(Piece* piece, Fault fault, const char* culprit) noexcept nogil:
    piece.fault = fault
    piece.culprit = culprit
    return NULL


cdef inline const char* read_head(const Block* block, Piece* piece, const char* at, Row* row) noexcept nogil:
    """Read a row's label and qid, and return the start of its entries, or NULL."""
    cdef uint64_t whole = 0
    cdef bint narrow = block.itemsize == sizeof(float)
    cdef const char* after = read_number(at, piece.end, FLT_MAX if narrow else DBL_MAX, &row.label)
    if after:
        if block.exact_labels and fabs(row.label) > 1 << 24 and <float>row.label != row.label:
            if read_digits(at + (at[0] == c'-' or at[0] == c'+'), &whole) == after:
                return stop(piece, ROUNDED_LABEL, at)
        at = skip_blanks(after)
    elif read_digits(at, &whole)[0] != c':' and memcmp(at, b"qid:", 4):
        return stop(piece, BAD_LABEL, at)
    elif block.needs_label:
        return stop(piece, NO_LABEL, at)
    else:
        row.label = 0
    if memcmp(at, b"qid:", 4):
        return at
    after = read_digits(at + 4, &whole)
    if after == at + 4 or not ends_word(after[0]):
        return stop(piece, BAD_QUERY, at)
    return skip_blanks(after)


cdef inline const char* read_entries(const Block* block, Piece* piece, const char* at, Row* row,
                                     real* values) noexcept nogil:
    """Read the rest of a row into the entries from `row.first` on, and return its end, or NULL."""
    cdef Index* columns = block.columns + row.first
    cdef const char* word
    cdef const char* digits
    cdef uint64_t column, field = 0, width = block.width, fields = block.fields
    cdef Index count = 0, previous = -1
    cdef bint ascending = True
    cdef double value
    values += row.first
    while not ends_row(at[0]):
        word = at
        if fields:
            field = 0
            at = read_digits(word, &field)
            if at == word or at[0] != c':':
                return stop(piece, BAD_ENTRY, word)
            if field >= fields or at - word > MOST_DIGITS:
                return stop(piece, BAD_FIELD, word)
            at += 1
        digits = at
        column = 0
        at = read_digits(digits, &column)
        if at == digits or at[0] != c':':
            return stop(piece, BAD_ENTRY, word)
        if column >= width or at - digits > MOST_DIGITS:
            return stop(piece, BAD_COLUMN, word)
        column += field * width
        at = read_number(at + 1, piece.end, FLT_MAX if real is float else DBL_MAX, &value)
        if not at:
            return stop(piece, BAD_VALUE, word)
        ascending &= <Index>column > previous
        previous = columns[count] = column
        values[count] = <real>value
        count += 1
        at = skip_blanks(at)
    row.count = count if ascending else sort_row(columns, values, count)
    return at if row.count >= 0 else stop(piece, NO_MEMORY, at)


cdef hot_void parse_piece(const Block* block, Piece* piece, real* values) noexcept nogil:
    cdef const char* at = piece.begin
    cdef Index entry = piece.first_entry
    cdef Row* row = block.rows + piece.first_row
    while at < piece.end:
        # Files that were joined with `cat` have byte order marks in the middle.
        at = skip_blanks(at if memcmp(at, b"\xef\xbb\xbf", 3) else at + 3)
        if not ends_row(at[0]):
            row.first = entry
            at = read_head(block, piece, at, row)
            if at:
                at = read_entries(block, piece, at, row, values)
            if not at:
                return
            entry += row.count
            row += 1
        while not ends_line(at[0]):
            at += 1
        at += 1
    piece.rows = row - (block.rows + piece.first_row)


cdef hot_void bound_piece(Piece* piece) noexcept nogil:
    """Count line ends and colons: there are no more rows or entries than that."""
    cdef const char* at = piece.begin
    cdef Index i, count
    cdef uint8_t line_ends, colons  # Narrow counters fill a vector with many lanes.
    while at < piece.end:
        count = min(<Index>(piece.end - at), 192)
        line_ends = colons = 0
        for i in range(count):
            line_ends += (at[i] == c'\n') | (at[i] == c'\r')
            colons += at[i] == c':'
        piece.rows += line_ends
        piece.entries += colons
        at += count


cdef void bound_chunk(void* context, Index begin, Index end) noexcept nogil:
    bound_piece((<Block*>context).pieces + begin)


cdef void parse_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Block* block = <const Block*>context
    if block.itemsize == sizeof(float):
        parse_piece(block, block.pieces + begin, <float*>block.values)
    else:
        parse_piece(block, block.pieces + begin, <double*>block.values)


cdef str cause_of(const Piece* piece, Index width, Index fields, dtype):
    if piece.fault == NO_MEMORY:
        raise MemoryError("Could not allocate the memory to sort a row.")
    cdef Index length = 0
    while length < 60 and not ends_word(piece.culprit[length]):
        length += 1
    word = piece.culprit[:length].decode(errors="replace")
    form = "field:index:value" if fields else "index:value"
    cause = CAUSES[piece.fault].format(word=word, width=width, fields=fields, form=form, dtype=dtype)
    if piece.fault == BAD_COLUMN and not fields and word.startswith(f"{width}:"):
        cause += f". Indices count from 0, so a file that counts from 1 needs the shape ({width + 1},)"
    return cause


def parse_libsvm(Rows rows not None, char[::1] text not None, Index size, Index width, bint needs_label,
                 bint exact_labels, Index fields=0):
    """Append the lines in the first `size` bytes of `text` to `rows`. Columns must be below `width`.

    With `fields`, entries are libffm's, and go to the column `field * width + index`.
    Return None, or else the offset and the cause of the first fault.
    """
    if not (0 <= size <= text.shape[0] - SLACK and width >= 0 and fields >= 0):
        raise ValueError(f"{size} bytes of rows of width {width} do not fit into {text.shape[0]} bytes.")
    memset(&text[size], c'\n', SLACK)
    cdef const char* begin = &text[0]
    cdef const char* last = &text[size]
    cdef const char* end
    cdef vector[Piece] pieces
    while begin < last:
        end = begin + min(<Index>(last - begin), <Index>PIECE_BYTES)
        end = <const char*>memchr(end, c'\n', last + 1 - end) + 1
        pieces.push_back(Piece(begin, end, 0, 0, 0, 0, NO_FAULT, NULL))
        begin = end

    cdef Block block = Block(
        pieces.data(), NULL, NULL, NULL, rows.itemsize, width, fields, needs_label, exact_labels
    )
    cdef Index i, count = pieces.size(), row = rows.row_count, entry = rows.entry_count
    with nogil:
        parallel_for(count, 1, bound_chunk, &block)
    for i in range(count):
        pieces[i].first_row, pieces[i].first_entry = row, entry
        row += pieces[i].rows
        entry += pieces[i].entries
    rows.make_room(row - rows.row_count, entry - rows.entry_count)
    block.rows = rows.rows
    block.columns = rows.columns
    block.values = rows.values
    with nogil:
        parallel_for(count, 1, parse_chunk, &block)

    rows.entry_count = entry
    for i in range(count):
        if pieces[i].fault:
            return pieces[i].culprit - <const char*>&text[0], cause_of(&pieces[i], width, fields, rows.dtype)
        memmove(rows.rows + rows.row_count, rows.rows + pieces[i].first_row, pieces[i].rows * sizeof(Row))
        rows.row_count += pieces[i].rows
    return None
