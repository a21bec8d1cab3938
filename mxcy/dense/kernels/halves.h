// Runs of float16 values, with the processor's own conversions, which compilers do not vectorise by themselves.
#pragma once
#include "platform.h"

#if defined(__x86_64__)
#include <immintrin.h>
#define HALF_LANES 8
#define HALF_TARGET __attribute__((target("avx2,fma,f16c")))
#define load_halves(place) _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(place)))
#define store_halves(place, values) \
    _mm_storeu_si128((__m128i *)(place), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT))
#define load_floats _mm256_loadu_ps
#define store_floats _mm256_storeu_ps
// Every processor with AVX2 has F16C, which older compilers cannot ask for by name.
#define has_half_lanes() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define HALF_LANES 4
#define HALF_TARGET
#define load_halves(place) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(place)))
#define store_halves(place, values) vst1_u16(place, vreinterpret_u16_f16(vcvt_f16_f32(values)))
#define load_floats vld1q_f32
#define store_floats vst1q_f32
#define has_half_lanes() true
#endif

#ifdef HALF_LANES
HALF_TARGET static inline void widen_lanes(float *out, const uint16_t *halves, int64_t count) {
    for (int64_t i = 0; i < count; i += HALF_LANES) store_floats(out + i, load_halves(halves + i));
}

HALF_TARGET static inline void narrow_lanes(uint16_t *out, const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i += HALF_LANES) store_halves(out + i, load_floats(values + i));
}

HALF_TARGET static inline void add_lanes(float *totals, const uint16_t *halves, float weight, int64_t count) {
    for (int64_t i = 0; i < count; i += HALF_LANES)
        store_floats(totals + i, load_floats(totals + i) + load_halves(halves + i) * weight);
}

// Do the whole vectors among `count` values, and give their number of values.
#define in_lanes(function, count, ...) \
    (has_half_lanes() ? (function(__VA_ARGS__, count & -HALF_LANES), count & -HALF_LANES) : 0)
#else
#define in_lanes(function, count, ...) 0
#endif

static inline void widen_halves(float *out, const uint16_t *halves, int64_t count) {
    for (int64_t i = in_lanes(widen_lanes, count, out, halves); i < count; i++) out[i] = half_to_float(halves[i]);
}

static inline void narrow_floats(uint16_t *out, const float *values, int64_t count) {
    for (int64_t i = in_lanes(narrow_lanes, count, out, values); i < count; i++) out[i] = float_to_half(values[i]);
}

static inline void add_halves(float *totals, const uint16_t *halves, float weight, int64_t count) {
    for (int64_t i = in_lanes(add_lanes, count, totals, halves, weight); i < count; i++)
        totals[i] += weight * half_to_float(halves[i]);
}
