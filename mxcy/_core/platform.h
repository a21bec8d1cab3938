// What Cython cannot spell: function attributes, atomics and processor instructions.
#pragma once
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

// A function with this return type is compiled once for each instruction set, and chosen at load time. Before GCC 12,
// and in clang, a version can name only one feature, so the one for AVX2 has no fused multiply-add. Define it before
// its first use, or clang 14 silently gives it an empty body.
#if !defined(__x86_64__) || !defined(__GLIBC__) || (defined(__clang__) && __clang_major__ < 14)
#define HOT_VOID __attribute__((flatten)) void
#define HAS_VERSIONS 0
#elif defined(__clang__)
#define HOT_VOID __attribute__((target_clones("avx512dq", "avx2", "default"))) void
#elif __GNUC__ < 12
#define HOT_VOID __attribute__((target_clones("default", "avx2", "avx512f"), flatten)) void
#else
#define HOT_VOID __attribute__((target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4"), flatten)) void
#endif
#ifndef HAS_VERSIONS
#define HAS_VERSIONS 1
#endif

// What a version calls has its instructions only if it is inlined. GCC's `flatten` sees to that. clang has to be told
// of each function: of Cython's `inline` ones here, and of a header's between BEGIN_INLINED and END_INLINED.
#ifdef __clang__
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define BEGIN_INLINED _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define END_INLINED _Pragma("clang attribute pop")
#else
#define BEGIN_INLINED
#define END_INLINED
#endif

// Products have a loop for each width of vector, and choose by `vector_bits`.
#ifdef __x86_64__
#define FOR_AVX2 __attribute__((target("avx2,fma,bmi,bmi2"), flatten))
#define FOR_AVX512 __attribute__((target("avx2,fma,bmi,bmi2,avx512f,avx512vl,avx512dq,avx512bw"), flatten))
#define HAS(feature) __builtin_cpu_supports(feature)
static inline int vector_bits() {
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))) return 0;
    return HAS("avx512f") && HAS("avx512vl") && HAS("avx512dq") && HAS("avx512bw") ? 512 : 256;
}
#undef HAS
#else
static inline int vector_bits() { return 0; }
#endif

#ifdef __clang__
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "GCC " __VERSION__
#endif

#define FULLY_UNROLLED _Pragma("GCC unroll 16")

#if defined(__x86_64__)
#define cpu_relax() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define cpu_relax() __asm__ volatile("yield")
#else
#define cpu_relax() ((void)0)
#endif

#define atomic_get(place) __atomic_load_n(place, __ATOMIC_SEQ_CST)
#define atomic_set(place, value) __atomic_store_n(place, value, __ATOMIC_SEQ_CST)
#define atomic_add(place, amount) __atomic_add_fetch(place, amount, __ATOMIC_SEQ_CST)

#define MESSAGE_BYTES 256
#define kernel_fail(call, ...) (snprintf((call)->message, MESSAGE_BYTES, __VA_ARGS__), -1)

// Critical sections last a few dozen instructions, far less than a sleep and a wake-up.
static inline void spin_lock(int64_t *lock) {
    for (int spins = 0; __atomic_load_n(lock, __ATOMIC_RELAXED) || __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE);) {
        if (++spins < 200) cpu_relax(); else sched_yield();
    }
}

static inline void spin_unlock(int64_t *lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

static inline int64_t now_ns() {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline float bits_to_float(uint32_t bits) { float value; memcpy(&value, &bits, 4); return value; }
static inline uint32_t float_to_bits(float value) { uint32_t bits; memcpy(&bits, &value, 4); return bits; }

// Multiplying by 2^112 moves the exponent from binary16's bias to binary32's, subnormal values included.
static inline float half_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7fff, bits = float_to_bits(bits_to_float(magnitude << 13) * 0x1p112f);
    return bits_to_float(bits | (magnitude >= 0x7c00 ? 0x7f800000 : 0) | (uint32_t)(half & 0x8000) << 16);
}

// Rounds to nearest, ties to even. Adding 0.5 lets the processor do that for subnormal results.
static inline uint16_t float_to_half(float value) {
    uint32_t bits = float_to_bits(value), magnitude = bits & 0x7fffffff;
    uint32_t normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t subnormal = float_to_bits(bits_to_float(magnitude) + 0.5f) - float_to_bits(0.5f);
    uint32_t beyond = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    return (magnitude >= 143u << 23 ? beyond : magnitude < 113u << 23 ? subnormal : normal) | (bits >> 16 & 0x8000);
}
