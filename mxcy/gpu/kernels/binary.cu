// Arithmetic in T at the stored places of a sparse array. What an operand does not store counts as zero.

#include "parts.cuh"
#include "primitives.cuh"

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, FIRST };
constexpr int MOST_AXES = 16;

// An array of any storage type, broadcast to the result's shape.
struct Operand {
    Table<T> table;
    Index* indptr;  // Of a CSR matrix, which has the result's shape.
    Index width;    // The values in one of its own rows.
    Index ndim;     // Of the walk within a row, from the last axis to the first.
    Index lengths[MOST_AXES], strides[MOST_AXES];

    // `guess` is the result's own entry, since operands often have its pattern.
    __device__ T at(Index row, Index column, Index guess) const {
        if (indptr) {
            const Pattern pattern = {(Index*)table.count, indptr, (Index*)table.indices, table.rows};
            const Index entry = pattern.find(row, column);
            return entry < 0 ? 0 : table.data[entry];
        }
        const Index stored = table.locate(table.rows == 1 ? 0 : row, guess);
        Index offset = 0;
        for (int axis = 0; axis < ndim; ++axis) {
            const Index above = axis + 1 < ndim ? column / lengths[axis] : 0;
            offset += (column - above * lengths[axis]) * strides[axis];
            column = above;
        }
        return stored < 0 ? 0 : table.data[stored * width + offset];
    }
};

// Each stored entry or row of `places` has `width` values. With `columns`, the result is dense, in rows that long.
KERNEL combine(Pattern places, Index width, UNIFORM Operand left, UNIFORM Operand right, Index function, T* out,
               Index columns, Fault fault) {
    FOR_EACH(item, *places.count * width) {
        const Index entry = item / width, index = places.indices[entry];
        const Index row = places.indptr ? places.line_of(entry) : index, column = places.indptr ? index : item % width;
        const T a = left.at(row, column, entry), b = function == FIRST ? 0 : right.at(row, column, entry);
        bool divided_by_zero = false;
        out[columns ? row * columns + column : item] = function == DIVIDE     ? f_divide(a, b, divided_by_zero)
                                                       : function == MULTIPLY ? a * b
                                                       : function == SUBTRACT ? a - b
                                                                              : a + b;
        if (divided_by_zero) fault.report(0, item, 0);
    }
}

// The sum of each row of a CSR matrix, or of its squares.
KERNEL sum_lines(Pattern own, const T* data, Index squares, T* out) {
    FOR_EACH(thread, own.lines * WARP) {
        const Index line = thread / WARP;
        T total = 0;
        for (Index at = own.start(line) + thread % WARP; at < own.start(line + 1); at += WARP) {
            total += squares ? data[at] * data[at] : data[at];
        }
        total = across_lanes(total, WARP, Add());
        if (thread % WARP == 0) out[line] = total;
    }
}
