// Making the pattern of a sparse result, and moving values of any data type into it.
// Each place gets a mark, or each line a length. The sums of those before it say where it goes.

#include "parts.cuh"

constexpr int RUN = 8, TILE = THREADS * RUN;

__device__ inline void move(const Values& target, Index to, const void* source, Index from) {
    const Index dtype = target.dtype;
    if (dtype == FLOAT32 || dtype == INT32) ((unsigned*)target.data)[to] = ((const unsigned*)source)[from];
    else if (dtype == FLOAT64 || dtype == INT64) ((Word*)target.data)[to] = ((const Word*)source)[from];
    else if (dtype == FLOAT16) ((short*)target.data)[to] = ((const short*)source)[from];
    else ((char*)target.data)[to] = ((const char*)source)[from];
}

// By its bits, since arithmetic would take the smallest float32 values for zeros.
__device__ inline bool is_nonzero(const Values& values, Index at) {
    return values.dtype == FLOAT32 ? ((const unsigned*)values.data)[at] << 1 != 0 : values.get<double>(at) != 0;
}

// Sums of the values before each one. There is room for one more than `count`, which gets the total.

KERNEL sum_within_tiles(Index* values, Index count, Index* of_tiles) {
    const Index first = ((Index)blockIdx.x * THREADS + threadIdx.x) * RUN;
    Index own = 0, total;
    for (Index at = first; at < lesser(first + RUN, count); ++at) own += values[at];
    Index sum = sum_before(own, total);
    for (Index at = first; at < lesser(first + RUN, count + 1); ++at) {
        const Index value = at < count ? values[at] : 0;
        values[at] = sum;
        sum += value;
    }
    if (of_tiles && !threadIdx.x) of_tiles[blockIdx.x] = total;
}

KERNEL add_earlier_tiles(Index* values, Index count, const Index* of_tiles) {
    FOR_EACH(at, count + 1) values[at] += of_tiles[at / TILE];
}

// Two patterns

// Mark those of the `bound` entries of `own` that `other` has too, or with `wanted` 0 those that it lacks.
KERNEL mark_shared(Pattern own, Pattern other, Index wanted, Index bound, Index* marks) {
    FOR_EACH(at, bound) marks[at] = at < *own.count && (other.find(own.line_of(at), own.indices[at]) >= 0) == wanted;
}

KERNEL keep_marked(Pattern own, const Index* before, Pattern out) {
    FOR_EACH(at, *own.count) {
        if (before[at + 1] > before[at]) out.indices[before[at]] = own.indices[at];
    }
    FOR_EACH(line, out.lines + 1) out.set_start(line, before[own.start(line)]);
}

// All of `left`, and the marked entries of `right`.
KERNEL unite(Pattern left, Pattern right, const Index* before, Pattern out) {
    FOR_EACH(at, *left.count) out.indices[at + before[right.rank(left.line_of(at), left.indices[at])]] = left.indices[at];
    FOR_EACH(at, *right.count) {
        const Index index = right.indices[at];
        if (before[at + 1] > before[at]) out.indices[left.rank(right.line_of(at), index) + before[at]] = index;
    }
    FOR_EACH(line, out.lines + 1) out.set_start(line, left.start(line) + before[right.start(line)]);
}

// Other storage types

// Write the stored values into dense rows of `columns` values. With `before`, only the marked rows are there.
KERNEL spread(Pattern own, const void* data, Index columns, const Index* before, Values out) {
    const Index width = own.indptr ? 1 : columns;
    FOR_EACH(item, *own.count * width) {
        const Index at = item / width, row = own.indptr ? own.line_of(at) : own.indices[at];
        if (before && before[row + 1] == before[row]) continue;
        move(out, (before ? before[row] : row) * columns + (own.indptr ? own.indices[at] : item % width), data, item);
    }
}

// The marks start as zeros. The values are those of a CSR matrix, or with no pattern `size` dense ones.
KERNEL mark_nonzero_rows(Pattern own, Values values, Index size, Index columns, Index* marks) {
    FOR_EACH(at, own.count ? *own.count : size) {
        if (is_nonzero(values, at)) marks[own.count ? own.line_of(at) : at / columns] = 1;
    }
}

KERNEL list_marked_rows(const Index* before, Index rows, Pattern out) {
    FOR_EACH(row, rows + 1) {
        if (row == rows) *out.count = before[row];
        else if (before[row + 1] > before[row]) out.indices[before[row]] = row;
    }
}

// A warp counts a row's nonzero values into `starts`, or once there is an `out` writes them from there on.
KERNEL pick_nonzero(Table<char> table, Index columns, Index* starts, Pattern out, Values out_data) {
    const Values values = {(void*)table.data, out_data.dtype};
    FOR_EACH(thread, table.rows * WARP) {
        const Index row = thread / WARP, stored = table.locate(row), lane = thread % WARP;
        Index next = out.count ? starts[row] : 0;
        for (Index column = lane; stored >= 0 && column - lane < columns; column += WARP) {
            const bool is_kept = column < columns && is_nonzero(values, stored * columns + column);
            const unsigned kept = __ballot_sync(WHOLE_WARP, is_kept);
            if (is_kept && out.count) {
                const Index to = next + __popc(kept & ((1u << lane) - 1));
                out.indices[to] = column;
                move(out_data, to, table.data, stored * columns + column);
            }
            next += __popc(kept);
        }
        if (!out.count && !lane) starts[row] = next;
    }
}

// The rows of an optimizer's step

// Copy the rows that `own` stores out of a table, and add zeros up to `bound` rows.
KERNEL read_rows(Pattern own, Index bound, Table<char> table, Index width, Values out) {
    FOR_EACH(item, bound * width) {
        const Index at = item / width, stored = at < *own.count ? table.locate(own.indices[at], at) : -1;
        if (stored < 0) out.set(item, 0.0f);
        else move(out, item, table.data, stored * width + item % width);
    }
}

// Copy them back into a dense table. With no pattern, that is one row.
KERNEL write_rows(Pattern own, const void* rows, Index width, Values table, Fault fault) {
    if (fault.is_waiting()) return;
    FOR_EACH(item, own.count ? *own.count * width : width) {
        move(table, own.count ? own.indices[item / width] * width + item % width : item, rows, item);
    }
}

// CSR matrices

struct Span {
    Index start, step, length;
};

// A thread counts a row's entries into `starts`, or once there is an `out` writes them from there on.
// The rows are `chosen`, or if that is null those of the span.
KERNEL select_entries(Pattern own, const void* data, const Index* chosen, Span rows, Span columns, Index* starts,
                      Pattern out, Values out_data) {
    FOR_EACH(line, rows.length) {
        const Index row = chosen ? chosen[line] : rows.start + line * rows.step;
        // A bad position goes on as 0, which a matrix with no rows lacks.
        const Index first = own.start(row), end = own.lines ? own.start(row + 1) : first;
        Index next = out.count ? starts[line] : 0;
        for (Index step = 0; step < end - first; ++step) {
            const Index at = columns.step > 0 ? first + step : end - 1 - step, distance = own.indices[at] - columns.start;
            if (distance % columns.step || (Word)(distance / columns.step) >= (Word)columns.length) continue;
            if (out.count) {
                out.indices[next] = distance / columns.step;
                move(out_data, next, data, at);
            }
            ++next;
        }
        if (!out.count) starts[line] = next;
    }
}

// Put a matrix under the `above` lines that `out` already has.
KERNEL append(Pattern own, const void* data, Index above, Pattern out, Values out_data) {
    const Index first = out.indptr[above];
    FOR_EACH(at, *own.count) {
        out.indices[first + at] = own.indices[at];
        move(out_data, first + at, data, at);
    }
    FOR_EACH(line, own.lines) out.set_start(above + line + 1, first + own.start(line + 1));
}

// `groups` are those of the columns.
KERNEL transpose(Pattern groups, const Occurrence* occurrences, const void* data, Pattern out, Values out_data) {
    FOR_EACH(at, groups.indptr[*groups.count]) {
        out.indices[at] = occurrences[at].row;
        move(out_data, at, data, occurrences[at].position);
    }
    FOR_EACH(line, out.lines + 1) out.set_start(line, groups.indptr[lower_bound(groups.indices, 0, *groups.count, line)]);
}

// The product of two matrices has a term for each entry of `left` with each entry of that row of `right`.
KERNEL count_terms(Pattern left, Pattern right, Index bound, Index* lengths) {
    FOR_EACH(at, bound) lengths[at] = at < *left.count ? right.start(left.indices[at] + 1) - right.start(left.indices[at]) : 0;
}

// For each term: its flat place in the product, its left factor, and the position of its right one.
KERNEL list_terms(Pattern left, const void* data, Pattern right, const Index* starts, Index columns, Index* places,
                  Values factors, Index* positions) {
    FOR_EACH(term, starts[*left.count]) {
        const Index at = lower_bound(starts, 0, *left.count, term + 1) - 1;
        positions[term] = right.start(left.indices[at]) + term - starts[at];
        places[term] = left.line_of(at) * columns + right.indices[positions[term]];
        move(factors, term, data, at);
    }
}

KERNEL fold_places(Pattern flat, Index columns, Pattern out) {
    FOR_EACH(at, *flat.count) out.indices[at] = flat.indices[at] % columns;
    FOR_EACH(line, out.lines + 1) out.set_start(line, flat.rank(0, line * columns));
}
