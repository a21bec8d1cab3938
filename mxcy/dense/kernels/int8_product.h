// Products of 7-bit codes and int8 weights, summed exactly in 32 bits, so every processor gives the same result.
#pragma once
#include "platform.h"

// `codes` has a multiple of four rows of `depth` bytes, and `depth` is a multiple of eight. `weights` is panels of 16
// filters, each as [depth / 4][16][4]. `totals` has 64 values for each row, and takes up to four panels.
struct Int8Product {
    const uint8_t *codes;
    const int8_t *weights;
    int32_t *totals;
    int64_t rows, depth, panels;
    bool has_headroom;  // Two pairs of products can be added in 16 bits, which saves one instruction in six.
};

#ifdef __x86_64__
template <int BYTES> struct Int8Vectors;

// clang takes an instruction only in a function that has its instruction set, so each width has its own.
#define DEFINE_INT8_VECTORS(BYTES, TARGET)                                                                      \
    template <> struct Int8Vectors<BYTES> {                                                                     \
        typedef int32_t Totals __attribute__((vector_size(BYTES), aligned(1), may_alias));                      \
        typedef int16_t Pairs __attribute__((vector_size(BYTES)));                                              \
        typedef int32_t Quad __attribute__((aligned(1), may_alias));                                            \
        TARGET static void keep_in_register(Pairs &values) { asm("" : "+v"(values)); }                          \
        TARGET static void repeat(Totals &out, const Quad *quad) {                                              \
            asm("vpbroadcastd %1, %0" : "=v"(out) : "m"(*quad));                                                \
        }                                                                                                       \
        TARGET static void multiply(Pairs &out, const Totals &codes, const Totals &weights) {                   \
            asm("vpmaddubsw %2, %1, %0" : "=v"(out) : "v"(codes), "v"(weights));                                \
        }                                                                                                       \
        TARGET static void add(Totals &totals, const Pairs &pairs, const Pairs &ones) {                         \
            Totals wide;                                                                                        \
            asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(totals), "=&v"(wide) : "v"(pairs), "v"(ones));  \
        }                                                                                                       \
    };
DEFINE_INT8_VECTORS(32, FOR_AVX2)
DEFINE_INT8_VECTORS(64, FOR_AVX512)

template <int BYTES, int VECTORS, bool HEADROOM>
__attribute__((always_inline)) inline void int8_columns(const Int8Product &p, int64_t first) {
    typedef Int8Vectors<BYTES> Vectors;
    typedef typename Vectors::Totals Vector;
    typedef typename Vectors::Pairs Pairs;
    typedef typename Vectors::Quad Quad;
    constexpr int LANES = BYTES / 4, ROWS = VECTORS == 2 ? 2 : 4;
    Pairs ones = Pairs{} + 1;
    Vectors::keep_in_register(ones);
    for (int64_t row = 0; row < p.rows; row += ROWS) {
        Vector totals[ROWS][VECTORS] = {}, weights[VECTORS][2];
        for (int64_t k = 0; k < p.depth; k += 8) {
            _Pragma("GCC unroll 4") for (int v = 0; v < VECTORS; v++) {
                int64_t filter = first + v * LANES;
                const int8_t *at = p.weights + filter / 16 * 16 * p.depth + k * 16 + filter % 16 * 4;
                weights[v][0] = *(const Vector *)at, weights[v][1] = *(const Vector *)(at + 64);
            }
            _Pragma("GCC unroll 4") for (int i = 0; i < ROWS; i++) {
                const Quad *quads = (const Quad *)(p.codes + (row + i) * p.depth + k);
                Vector codes[2];
                Vectors::repeat(codes[0], quads), Vectors::repeat(codes[1], quads + 1);
                _Pragma("GCC unroll 4") for (int v = 0; v < VECTORS; v++) {
                    Pairs pairs[2];
                    Vectors::multiply(pairs[0], codes[0], weights[v][0]);
                    Vectors::multiply(pairs[1], codes[1], weights[v][1]);
                    if (HEADROOM) pairs[0] += pairs[1]; else Vectors::add(totals[i][v], pairs[1], ones);
                    Vectors::add(totals[i][v], pairs[0], ones);
                }
            }
        }
        _Pragma("GCC unroll 4") for (int i = 0; i < ROWS; i++) {
            _Pragma("GCC unroll 4") for (int v = 0; v < VECTORS; v++) {
                *(Vector *)(p.totals + (row + i) * 64 + first + v * LANES) = totals[i][v];
            }
        }
    }
}

template <bool HEADROOM> FOR_AVX512 static void int8_avx512(const Int8Product &p) {
    if (p.panels == 4) return int8_columns<64, 4, HEADROOM>(p, 0);
    for (int64_t panel = 0; panel < p.panels; panel++) int8_columns<64, 1, HEADROOM>(p, panel * 16);
}

template <bool HEADROOM> FOR_AVX2 static void int8_avx2(const Int8Product &p) {
    for (int64_t panel = 0; panel < p.panels; panel++) int8_columns<32, 2, HEADROOM>(p, panel * 16);
}
#endif

static void int8_product(const Int8Product &p, int bits) {
#ifdef __x86_64__
    if (bits == 512) return p.has_headroom ? int8_avx512<true>(p) : int8_avx512<false>(p);
    if (bits == 256) return p.has_headroom ? int8_avx2<true>(p) : int8_avx2<false>(p);
#endif
    for (int64_t row = 0; row < p.rows; row++) {
        for (int64_t panel = 0; panel < p.panels; panel++) {
            int32_t totals[16] = {};
            for (int64_t k = 0; k < p.depth; k += 4) {
                const uint8_t *c = p.codes + row * p.depth + k;
                const int8_t *w = p.weights + (panel * p.depth + k) * 16;
                for (int j = 0; j < 16; j++, w += 4) totals[j] += c[0] * w[0] + c[1] * w[1] + c[2] * w[2] + c[3] * w[3];
            }
            memcpy(p.totals + row * 64 + panel * 16, totals, sizeof(totals));
        }
    }
}
