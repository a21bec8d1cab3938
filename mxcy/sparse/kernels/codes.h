// The sum of a bag of quantized rows, in vectors: compilers widen bytes to floats poorly by themselves.
#pragma once
#include "platform.h"

// A row is a scale, a lowest value and the codes. With 4 bits, byte j has value j of both halves of the row.
struct CodedBag {
    const uint8_t *table;
    int64_t row_bytes, width;
    const int64_t *ids;
    const float *weights;  // Null for ones.
    int64_t first, last;
    int64_t horizon;  // The last entry whose row may be asked for ahead of time.
    float *out;
};

BEGIN_INLINED

template <int BITS> struct CodeSums {
    static constexpr int LANES = 8, HEADER_BYTES = 8, AHEAD = 16;
    typedef float Floats __attribute__((vector_size(4 * LANES)));
    typedef int32_t Codes __attribute__((vector_size(4 * LANES)));

    // Writes the lanes that fall within the `count` values of `out`.
    static void store(float *out, int64_t count, int64_t column, const Floats &totals) {
        if (0 <= column && column + LANES <= count) return (void)memcpy(out + column, &totals, sizeof(Floats));
        for (int64_t j = column < 0 ? 0 : column; j < column + LANES && j < count; j++) out[j] = totals[j - column];
    }

    template <int VECTORS> static void tile(const CodedBag &bag, int64_t size, int64_t column) {
        Floats low[VECTORS] = {}, high[VECTORS] = {};
        float header[2], lowest = 0;
        for (int64_t entry = bag.first; entry < bag.last; entry++) {
            if (column <= 0) {
                int64_t coming = bag.ids[entry + AHEAD < bag.horizon ? entry + AHEAD : bag.horizon] * bag.row_bytes;
                for (int64_t at = 0; at < bag.row_bytes; at += 64) __builtin_prefetch(bag.table + coming + at);
                __builtin_prefetch(bag.table + coming + bag.row_bytes - 1);
            }
            const uint8_t *row = bag.table + bag.ids[entry] * bag.row_bytes;
            memcpy(header, row, HEADER_BYTES);
            float weight = bag.weights ? bag.weights[entry] : 1, scale = weight * header[0];
            lowest += weight * header[1];
            FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) {
                const uint8_t *at = row + HEADER_BYTES + column + v * LANES;
                Codes codes = {at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]};
                low[v] += scale * __builtin_convertvector(BITS == 8 ? codes : codes & 15, Floats);
                if (BITS == 4) high[v] += scale * __builtin_convertvector(codes >> 4, Floats);
            }
        }
        FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) {
            store(bag.out, size, column + v * LANES, low[v] + lowest);
            if (BITS == 4) store(bag.out + size, bag.width - size, column + v * LANES, high[v] + lowest);
        }
    }

    static void run(const CodedBag &bag) {
        int64_t size = (bag.width * BITS + 7) / 8, column = 0;
        for (; size - column >= BITS * LANES; column += BITS * LANES) tile<BITS>(bag, size, column);
        if (BITS == 8 && size - column >= 4 * LANES) tile<4>(bag, size, column), column += 4 * LANES;
        if (size - column >= 2 * LANES) tile<2>(bag, size, column), column += 2 * LANES;
        // The last vector ends with the row. It may begin in the one before, or in the header.
        for (; column < size; column += LANES) tile<1>(bag, size, size - column < LANES ? size - LANES : column);
    }
};

static inline void sum_coded_bag(int64_t bits, const CodedBag &bag) {
    bits == 8 ? CodeSums<8>::run(bag) : CodeSums<4>::run(bag);
}

END_INLINED
