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

#ifdef MXCY_CLONES
template <int BYTES> struct Int8Vectors {
    typedef int32_t Totals __attribute__((vector_size(BYTES), aligned(1), may_alias));
    typedef int16_t Pairs __attribute__((vector_size(BYTES)));
};

template <int BYTES, int VECTORS, bool HEADROOM>
__attribute__((always_inline)) inline void int8_columns(const Int8Product &p, int64_t first) {
    typedef typename Int8Vectors<BYTES>::Totals Vector;
    typedef typename Int8Vectors<BYTES>::Pairs Pairs;
    typedef int32_t Quad __attribute__((aligned(1), may_alias));
    constexpr int LANES = BYTES / 4, ROWS = VECTORS == 2 ? 2 : 4;
    Pairs ones = Pairs{} + 1;
    asm("" : "+v"(ones));  // Keeps it in a register.
    for (int64_t row = 0; row < p.rows; row += ROWS) {
        Vector totals[ROWS][VECTORS] = {}, weights[VECTORS][2], wide;
        for (int64_t k = 0; k < p.depth; k += 8) {
            _Pragma("GCC unroll 4") for (int v = 0; v < VECTORS; v++) {
                int64_t filter = first + v * LANES;
                const int8_t *at = p.weights + filter / 16 * 16 * p.depth + k * 16 + filter % 16 * 4;
                weights[v][0] = *(const Vector *)at, weights[v][1] = *(const Vector *)(at + 64);
            }
            _Pragma("GCC unroll 4") for (int i = 0; i < ROWS; i++) {
                const Quad *quads = (const Quad *)(p.codes + (row + i) * p.depth + k);
                Vector codes[2];
                asm("vpbroadcastd %1, %0" : "=v"(codes[0]) : "m"(quads[0]));
                asm("vpbroadcastd %1, %0" : "=v"(codes[1]) : "m"(quads[1]));
                _Pragma("GCC unroll 4") for (int v = 0; v < VECTORS; v++) {
                    Pairs pairs[2];
                    asm("vpmaddubsw %2, %1, %0" : "=v"(pairs[0]) : "v"(codes[0]), "v"(weights[v][0]));
                    asm("vpmaddubsw %2, %1, %0" : "=v"(pairs[1]) : "v"(codes[1]), "v"(weights[v][1]));
                    if (HEADROOM) pairs[0] += pairs[1];
                    _Pragma("GCC unroll 2") for (int half = 0; half < 2 - HEADROOM; half++) {
                        asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                            : "+v"(totals[i][v]), "=&v"(wide) : "v"(pairs[half]), "v"(ones));
                    }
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

template <bool HEADROOM> __attribute__((target("arch=x86-64-v4"))) static void int8_avx512(const Int8Product &p) {
    if (p.panels == 4) return int8_columns<64, 4, HEADROOM>(p, 0);
    for (int64_t panel = 0; panel < p.panels; panel++) int8_columns<64, 1, HEADROOM>(p, panel * 16);
}

template <bool HEADROOM> __attribute__((target("arch=x86-64-v3"))) static void int8_avx2(const Int8Product &p) {
    for (int64_t panel = 0; panel < p.panels; panel++) int8_columns<32, 2, HEADROOM>(p, panel * 16);
}
#endif

// The width in bits of the vectors that the hot loops use on this processor, or 0 for the compiler's default.
static inline int vector_bits() {
#ifdef MXCY_CLONES
    return __builtin_cpu_supports("x86-64-v4") ? 512 : __builtin_cpu_supports("x86-64-v3") ? 256 : 0;
#else
    return 0;
#endif
}

static void int8_product(const Int8Product &p, int bits) {
#ifdef MXCY_CLONES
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
