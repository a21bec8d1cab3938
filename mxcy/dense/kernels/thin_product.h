// A matrix product that keeps six rows of the result in vector registers. BLAS copies both factors into a layout of
// its own, which a small or thin product never repays. Here the factors are read where they lie, if they can be.
#pragma once
#include <algorithm>
#include <type_traits>
#include <utility>

#include "platform.h"

// c = a @ b, or with `accumulate` c += a @ b. Steps count values, so that either factor may be transposed.
template <class T> struct ThinProduct {
    int64_t m, n, k;
    const T *a;
    int64_t a_row_step, a_step;
    const T *b;
    int64_t b_step, b_column_step;
    T *c;
    int64_t c_row_step;
    bool accumulate;
    bool symmetrize;  // Use a square `a` plus its transpose.
    bool has_successor;  // Another product of the same sizes follows directly in the memory of all three matrices.
    const T *bias;  // Without `accumulate`, the row that the sums start from, or null.
};

#ifdef __x86_64__
BEGIN_INLINED

template <class T, int BYTES, int MOST_VECTORS> struct ThinKernel {
    typedef T Vector __attribute__((vector_size(BYTES), aligned(sizeof(T))));
    typedef std::conditional_t<sizeof(T) == 4, int32_t, int64_t> Mask __attribute__((vector_size(BYTES)));
    static constexpr int64_t LANES = BYTES / sizeof(T), ROWS = 6, PANEL = LANES * MOST_VECTORS;
    static constexpr int64_t DEPTH = 256, PANELS = (128 << 10) / (DEPTH * PANEL * sizeof(T));
    static constexpr int64_t TURNED_ROWS = 128, TURNED_STEP = DEPTH / 2 + LANES;

    static bool accepts(const ThinProduct<T> &p) {
        return p.k && p.n >= LANES && (!p.symmetrize || (LANES <= p.m && p.m <= TURNED_ROWS));
    }

    static void fetch(const T *address) { __builtin_prefetch(address, 0, 2); }

    // At the edges, the last row and the last vector are moved back onto their neighbours, and computed twice.
    template <int VECTORS> static void tile(const ThinProduct<T> &p) {
        Vector totals[ROWS][VECTORS];
        const T *a[ROWS];
        auto column = [&](int v) { return v + 1 < VECTORS ? v * LANES : p.n - LANES; };
        auto result = [&](int64_t i, int v) { return p.c + std::min(i, p.m - 1) * p.c_row_step + column(v); };
        FULLY_UNROLLED for (int64_t i = 0; i < ROWS; i++) {
            a[i] = p.a + std::min(i, p.m - 1) * p.a_row_step;
            FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) {
                const T *start = p.accumulate ? result(i, v) : p.bias ? p.bias + column(v) : nullptr;
                totals[i][v] = p.accumulate || p.bias ? *(const Vector *)start : Vector{};
            }
        }
        if (!p.has_successor) {
            FULLY_UNROLLED for (int i = 0; i < ROWS; i++) {
                FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) fetch(result(i, v) + ROWS * p.c_row_step);
                if (p.a_step == 1) fetch(a[i] + ROWS * p.a_row_step), fetch(a[i] + ROWS * p.a_row_step + LANES);
            }
        }
        const T *b = p.b;
        _Pragma("GCC unroll 2") for (int64_t left = p.k, at = 0; left; left--, at += p.a_step, b += p.b_step) {
            FULLY_UNROLLED for (int i = 0; i < ROWS; i++) {
                FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) {
                    totals[i][v] += a[i][at] * *(const Vector *)(b + column(v));
                }
            }
        }
        FULLY_UNROLLED for (int i = 0; i < ROWS; i++) {
            FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) *(Vector *)result(i, v) = totals[i][v];
        }
    }

    template <int VECTORS = MOST_VECTORS> static void fitted_tile(const ThinProduct<T> &p) {
        if constexpr (VECTORS > 1) {
            if (p.n <= (VECTORS - 1) * LANES) return fitted_tile<VECTORS - 1>(p);
        }
        tile<VECTORS>(p);
    }

    // Take values from `a` and `b` in turn, from the position FIRST on.
    template <int FIRST, int... AT>
    static void interleave(Vector &out, const Vector &a, const Vector &b, std::integer_sequence<int, AT...>) {
#ifdef __clang__
        out = __builtin_shufflevector(a, b, (FIRST + AT / 2 + AT % 2 * LANES)...);
#else
        out = __builtin_shuffle(a, b, Mask{(FIRST + AT / 2 + AT % 2 * LANES)...});
#endif
    }

    // A square of values, read as rows and written as columns. Each round interleaves the two halves of the rows.
    // The square at `addend`, if there is one, is added as it is.
    static void transpose(T *out, int64_t out_step, const T *in, int64_t in_step, const T *addend = nullptr) {
        constexpr std::make_integer_sequence<int, LANES> positions{};
        Vector rows[LANES], mixed[LANES];
        FULLY_UNROLLED for (int i = 0; i < LANES; i++) rows[i] = *(const Vector *)(in + i * in_step);
        FULLY_UNROLLED for (int done = 1; done < LANES; done *= 2) {
            FULLY_UNROLLED for (int i = 0; i < LANES / 2; i++) {
                interleave<0>(mixed[2 * i], rows[i], rows[i + LANES / 2], positions);
                interleave<LANES / 2>(mixed[2 * i + 1], rows[i], rows[i + LANES / 2], positions);
            }
            FULLY_UNROLLED for (int i = 0; i < LANES; i++) rows[i] = mixed[i];
        }
        FULLY_UNROLLED for (int i = 0; i < LANES; i++) {
            *(Vector *)(out + i * out_step) = addend ? rows[i] + *(const Vector *)(addend + i * in_step) : rows[i];
        }
    }

    // Fill `rows` x `columns` values, both at least LANES. The last squares are moved back onto their neighbours.
    static void transpose_all(T *out, int64_t out_step, const T *in, int64_t in_step, int64_t rows, int64_t columns,
                              bool add_original = false) {
        for (int64_t j = 0; j < columns; j += LANES) {
            for (int64_t i = 0; i < rows; i += LANES) {
                int64_t row = std::min(i, rows - LANES), column = std::min(j, columns - LANES);
                const T *addend = add_original ? in + row * in_step + column : nullptr;
                transpose(out + row * out_step + column, out_step, in + column * in_step + row, in_step, addend);
            }
        }
    }

    static void pack(T *out, const T *b, int64_t depth, int64_t width, const ThinProduct<T> &p) {
        if (p.b_column_step == 1) {
            for (int64_t i = 0; i < depth; i++) {
                for (int64_t j = 0; j < width; j += LANES) {
                    int64_t at = std::min(j, width - LANES);
                    fetch(b + i * p.b_step + at + PANEL);
                    *(Vector *)(out + i * PANEL + at) = *(const Vector *)(b + i * p.b_step + at);
                }
            }
        } else if (depth >= LANES) {
            transpose_all(out, PANEL, b, p.b_column_step, depth, width);
        } else {
            for (int64_t i = 0; i < depth; i++) {
                for (int64_t j = 0; j < width; j++) out[i * PANEL + j] = b[j * p.b_column_step + i];
            }
        }
    }

    // Each run of rows asks for its share of the next matrix, so that waiting for memory overlaps with computing.
    static void fetch_share(const T *matrix, int64_t size, int64_t row, int64_t rows) {
        float per_row = float(size) / rows;
        const T *next = matrix + size + int64_t(row * per_row);
        for (const T *end = next + int64_t(ROWS * per_row); next < end; next += 64 / sizeof(T)) fetch(next);
    }

    static void run(const ThinProduct<T> &p) {
        alignas(64) T packed[PANELS][DEPTH * PANEL];
        ThinProduct<T> panels[PANELS];
        alignas(64) T turned[TURNED_ROWS * TURNED_STEP];
        int64_t blocks = (p.k - 1) / (p.a_step == 1 ? DEPTH : DEPTH / 2) + 1;
        bool in_place = p.b_column_step == 1 && p.k * p.b_step * sizeof(T) <= 16 << 10;
        for (int64_t block = 0; block < blocks; block++) {
            int64_t first = p.k * block / blocks, depth = p.k * (block + 1) / blocks - first;
            const T *a = p.a + first * p.a_step;
            int64_t a_row_step = p.a_row_step, a_step = p.a_step;
            // A transposed left factor costs a cache line for each step, so one that is read often is turned first.
            if (p.symmetrize || (a_step != 1 && p.n > PANEL && LANES <= std::min(p.m, depth) && p.m <= TURNED_ROWS)) {
                transpose_all(turned, TURNED_STEP, a, std::max(a_row_step, a_step), p.m, depth, p.symmetrize);
                a = turned, a_row_step = TURNED_STEP, a_step = 1;
            }
            for (int64_t column = 0; column < p.n;) {
                int count = 0;
                for (; count < PANELS && column < p.n; count++) {
                    // No panel is narrower than one vector.
                    int64_t left = p.n - column;
                    int64_t width = left <= PANEL ? left : left < PANEL + LANES ? PANEL - LANES : PANEL;
                    const T *b = p.b + first * p.b_step + column * p.b_column_step;
                    if (!in_place) pack(packed[count], b, depth, width, p);
                    panels[count] = {p.m, width, depth, a, a_row_step, a_step,
                                     in_place ? b : packed[count], in_place ? p.b_step : PANEL, 1,
                                     p.c + column, p.c_row_step, p.accumulate || block > 0, false, p.has_successor,
                                     p.bias ? p.bias + column : nullptr};
                    column += width;
                }
                for (int64_t row = 0; row < p.m; row += ROWS) {
                    if (p.has_successor) {
                        fetch_share(p.a, p.m * p.k, row, p.m);
                        fetch_share(p.b, p.k * p.n, row, p.m);
                        fetch_share(p.c, p.m * p.n, row, p.m);
                    }
                    for (int i = 0; i < count; i++) {
                        ThinProduct<T> part = panels[i];
                        part.m -= row, part.a += row * a_row_step, part.c += row * p.c_row_step;
                        fitted_tile(part);
                    }
                }
            }
        }
    }
};

END_INLINED

template <class T> FOR_AVX512 static void thin_avx512(const ThinProduct<T> &p) { ThinKernel<T, 64, 4>::run(p); }
template <class T> FOR_AVX2 static void thin_avx2(const ThinProduct<T> &p) { ThinKernel<T, 32, 2>::run(p); }
#endif

// Returns false, and leaves the product to BLAS, if it is empty or narrower than a vector, or on other processors.
template <class T> static bool thin_product(const ThinProduct<T> &p) {
#ifdef __x86_64__
    if (ThinKernel<T, 64, 4>::accepts(p) && vector_bits() == 512) return thin_avx512(p), true;
    if (ThinKernel<T, 32, 2>::accepts(p) && vector_bits()) return thin_avx2(p), true;
#endif
    return false;
}
