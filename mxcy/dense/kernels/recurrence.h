// The product in one step of a recurrent layer: a few rows times a matrix that was packed once.
#pragma once
#include <algorithm>

#include "platform.h"

// c = a @ b. The packed `b` is a run of panels, each of `depth` rows of `panel_width()` columns.
struct StepProduct {
    int64_t rows, panels, depth;
    const float *a;
    int64_t a_row_step;
    const float *b;
    float *c;
    int64_t c_row_step;
    // Taking the panels in the opposite order at each step starts with those that are still in the cache.
    bool descending;
    // Memory that the caller reads next. It is fetched bit by bit, behind the arithmetic.
    const char *upcoming;
    int64_t upcoming_bytes;
};

BEGIN_INLINED

template <int BYTES, int VECTORS> struct StepKernel {
    typedef float Vector __attribute__((vector_size(BYTES), aligned(4)));
    static constexpr int64_t LANES = BYTES / 4, WIDTH = LANES * VECTORS, MOST_ROWS = 6;

    struct Stream {
        uintptr_t address;
        int64_t step;
        void fetch() { __builtin_prefetch((const void *)address, 0, 2), address += step; }
    };

    template <int ROWS>
    static void tile(const StepProduct &p, int64_t rows, const float *a, const float *b, float *c, Stream &next_panel,
                     Stream &upcoming) {
        if constexpr (ROWS > 1) {
            if (rows < ROWS) return tile<ROWS - 1>(p, rows, a, b, c, next_panel, upcoming);
        }
        Vector totals[ROWS][VECTORS] = {};
        auto add = [&] {
            FULLY_UNROLLED for (int i = 0; i < ROWS; i++) {
                FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) {
                    totals[i][v] += a[i * p.a_row_step] * ((const Vector *)b)[v];
                }
            }
            a++, b += WIDTH;
        };
        for (int64_t pairs = p.depth / 2; pairs; pairs--) {
            next_panel.fetch(), add();
            next_panel.fetch(), upcoming.fetch(), add();
        }
        if (p.depth % 2) add();
        FULLY_UNROLLED for (int i = 0; i < ROWS; i++) {
            FULLY_UNROLLED for (int v = 0; v < VECTORS; v++) ((Vector *)(c + i * p.c_row_step))[v] = totals[i][v];
        }
    }

    static void run(const StepProduct p) {
        int64_t tiles = (p.rows + MOST_ROWS - 1) / MOST_ROWS, size = p.depth * WIDTH;
        int64_t fetches = p.panels * tiles * (p.depth / 2) + 1;
        Stream upcoming = {(uintptr_t)p.upcoming, std::min<int64_t>(64, p.upcoming_bytes / fetches + 1)};
        int64_t panel_step = std::min<int64_t>(64, WIDTH * 4 / tiles + 1);
        int64_t least = p.rows / tiles, larger = p.rows % tiles;
        for (int64_t done = 0; done < p.panels; done++) {
            int64_t panel = p.descending ? p.panels - 1 - done : done;
            const float *b = p.b + panel * size;
            int64_t ahead = done + 1 == p.panels ? 0 : p.descending ? -size : size;
            Stream next_panel = {(uintptr_t)(b + ahead), panel_step};
            for (int64_t at = 0, row = 0; at < tiles; row += least + (at++ < larger)) {
                float *c = p.c + row * p.c_row_step + panel * WIDTH;
                tile<MOST_ROWS>(p, least + (at < larger), p.a + row * p.a_row_step, b, c, next_panel, upcoming);
            }
        }
    }
};

END_INLINED

#ifdef __x86_64__
FOR_AVX512 static void step_avx512(const StepProduct &p) { StepKernel<64, 4>::run(p); }
FOR_AVX2 static void step_avx2(const StepProduct &p) { StepKernel<32, 2>::run(p); }
#endif

static int64_t panel_width() {
    if (vector_bits() == 512) return StepKernel<64, 4>::WIDTH;
    return vector_bits() ? StepKernel<32, 2>::WIDTH : StepKernel<16, 2>::WIDTH;
}

__attribute__((flatten)) static void step_product(const StepProduct &p) {
#ifdef __x86_64__
    if (vector_bits()) return vector_bits() == 512 ? step_avx512(p) : step_avx2(p);
#endif
    StepKernel<16, 2>::run(p);
}
