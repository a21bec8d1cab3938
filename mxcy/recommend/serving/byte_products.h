// Products of bytes, with the processor's own instructions, which compilers do not use for sums that lie side by side.
#pragma once
#include <string.h>

#include "platform.h"

// A block has `quads` rows of 64 items by 4 unsigned bytes, and a query has 4 signed bytes for each row. `sums` gets 64
// products for each of COUNT queries.
#define BYTE_PRODUCTS(name) \
    template <int COUNT> static void name(const uint8_t *block, const int8_t *queries, int64_t quads, int32_t *sums)

static inline int32_t quad_at(const int8_t *place) {
    int32_t quad;
    memcpy(&quad, place, 4);
    return quad;
}

BYTE_PRODUCTS(plain_products) {
    memset(sums, 0, COUNT * 64 * sizeof(int32_t));
    for (int q = 0; q < COUNT; q++)
        for (int64_t row = 0; row < quads; row++) {
            const uint8_t *x = block + row * 256;
            const int8_t *y = queries + (q * quads + row) * 4;
            const int16_t a = y[0], b = y[1], c = y[2], d = y[3];
            for (int i = 0; i < 64; i++, x += 4) sums[q * 64 + i] += x[0] * a + x[1] * b + x[2] * c + x[3] * d;
        }
}

#if defined(__x86_64__)
#include <immintrin.h>

// Each pair of products is summed in 16 bits, so the bytes of a query must stay within 63.
template <int COUNT>
__attribute__((target("avx2"))) static void avx2_products(const uint8_t *block, const int8_t *queries, int64_t quads,
                                                          int32_t *sums) {
    const int WIDE = 8 / COUNT;
    for (int first = 0; first < 8; first += WIDE) {
        __m256i totals[COUNT][WIDE] = {};
        for (int64_t row = 0; row < quads; row++)
            FULLY_UNROLLED for (int q = 0; q < COUNT; q++) {
                __m256i y = _mm256_set1_epi32(quad_at(queries + (q * quads + row) * 4));
                FULLY_UNROLLED for (int i = 0; i < WIDE; i++) {
                    __m256i x = _mm256_loadu_si256((const __m256i *)(block + row * 256) + first + i);
                    __m256i four = _mm256_madd_epi16(_mm256_maddubs_epi16(x, y), _mm256_set1_epi16(1));
                    totals[q][i] = _mm256_add_epi32(totals[q][i], four);
                }
            }
        for (int q = 0; q < COUNT; q++) memcpy(sums + q * 64 + first * 8, totals[q], sizeof(totals[q]));
    }
}

template <int COUNT>
__attribute__((target("avx512f,avx512vnni"))) static void vnni_products(const uint8_t *block, const int8_t *queries,
                                                                        int64_t quads, int32_t *sums) {
    __m512i totals[COUNT][4];
    FULLY_UNROLLED for (int i = 0; i < 4 * COUNT; i++) totals[i / 4][i % 4] = _mm512_setzero_si512();
    for (int64_t row = 0; row < quads; row++)
        FULLY_UNROLLED for (int q = 0; q < COUNT; q++) {
            __m512i y = _mm512_set1_epi32(quad_at(queries + (q * quads + row) * 4));
            FULLY_UNROLLED for (int i = 0; i < 4; i++)
                totals[q][i] = _mm512_dpbusd_epi32(totals[q][i], _mm512_loadu_si512(block + row * 256 + i * 64), y);
        }
    FULLY_UNROLLED for (int i = 0; i < 4 * COUNT; i++) _mm512_storeu_si512(sums + i * 16, totals[i / 4][i % 4]);
}

#define best_instructions() (__builtin_cpu_supports("avx512vnni") ? 2 : __builtin_cpu_supports("avx2") ? 1 : 0)
#else
#define avx2_products plain_products
#define vnni_products plain_products
#define best_instructions() 0
#endif

// `count` is 1 or 4. `instructions` is 0 for plain C, 1 for AVX2 and 2 for AVX-512 VNNI.
#define for_count(name) (count == 1 ? name<1> : name<4>)(block, queries, quads, sums)
static inline void byte_products(int instructions, int count, const uint8_t *block, const int8_t *queries,
                                 int64_t quads, int32_t *sums) {
    instructions == 2 ? for_count(vnni_products) : instructions ? for_count(avx2_products) : for_count(plain_products);
}
