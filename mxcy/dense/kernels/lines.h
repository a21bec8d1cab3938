// Reductions of one line of values. Compilers do not reorder sums by themselves, and Cython cannot spell vector types.
#pragma once
#include "platform.h"

// A short loop that is unrolled first is no longer seen as one vector.
#define NOT_UNROLLED _Pragma("GCC unroll 1")
// No turn of the loop reads what an earlier one wrote.
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

BEGIN_INLINED

template <class T, int COUNT> struct Lanes {
    typedef T Vector __attribute__((vector_size(COUNT * sizeof(T))));

    // Combine the two halves of `values` until one is left.
    template <class Combine> static T folded(const T *values, const Combine &combine) {
        typename Lanes<T, COUNT / 2>::Vector low, high;
        memcpy(&low, values, sizeof(low)), memcpy(&high, values + COUNT / 2, sizeof(high));
        combine(low, high);
        T halves[COUNT / 2];
        memcpy(halves, &low, sizeof(low));
        if constexpr (COUNT == 2) return halves[0]; else return Lanes<T, COUNT / 2>::folded(halves, combine);
    }
};

// Return `term(0)` to `term(count - 1)` combined, in an order that depends on `count` alone.
template <class T, class Term, class Combine>
static inline T reduced(int64_t count, T start, const Term &term, const Combine &combine) {
    constexpr int LANES = 64 / sizeof(T);
    T total = start;
    int64_t at = 0;
    if (count >= LANES) {
        T even[LANES], odd[LANES];
        NOT_UNROLLED for (int j = 0; j < LANES; j++) even[j] = term(j), odd[j] = start;
        for (at = LANES; at + 2 * LANES <= count; at += 2 * LANES) {
            NOT_UNROLLED for (int j = 0; j < LANES; j++) combine(odd[j], term(at + j));
            NOT_UNROLLED for (int j = 0; j < LANES; j++) combine(even[j], term(at + LANES + j));
        }
        if (at + LANES <= count) {
            NOT_UNROLLED for (int j = 0; j < LANES; j++) combine(odd[j], term(at + j));
            at += LANES;
        }
        if (at < count) {
            // The last values, as a whole vector that reaches back over some that are counted already.
            int seen = at + LANES - count;
            NOT_UNROLLED for (int j = 0; j < LANES; j++) {
                T value = term(count - LANES + j);
                combine(even[j], j < seen ? start : value);
            }
        }
        NOT_UNROLLED for (int j = 0; j < LANES; j++) combine(even[j], odd[j]);
        return Lanes<T, LANES>::folded(even, combine);
    }
    for (; at < count; at++) combine(total, term(at));
    return total;
}

// Long sums are taken in runs, whose totals are added in double precision.
template <class T, class Term> static inline double summed(int64_t count, const Term &term) {
    constexpr int64_t RUN = 2048;
    double total = 0;
    for (int64_t first = 0; first < count; first += RUN) {
        total += reduced<T>(count - first < RUN ? count - first : RUN, 0, [&](int64_t at) { return term(first + at); },
                            [](auto &sum, const auto &value) { sum += value; });
    }
    return total;
}

template <class T> static inline double total_of(const T *values, int64_t count) {
    return summed<T>(count, [=](int64_t at) { return values[at]; });
}

// The sum of (a - a_centre) * (b - b_centre).
template <class T> static inline double moment_of(const T *a, T a_centre, const T *b, T b_centre, int64_t count) {
    return summed<T>(count, [=](int64_t at) { return (a[at] - a_centre) * (b[at] - b_centre); });
}

template <class T> static inline T inner(const T *a, const T *b, int64_t count) {
    return reduced<T>(count, 0, [=](int64_t at) { return a[at] * b[at]; },
                      [](auto &sum, const auto &value) { sum += value; });
}

// The inner products of `x` with four lines. They share the loads of `x`, and the sums across a vector.
template <class T> static inline void four_inner(T *out, const T *x, const T *const *lines, int64_t count) {
    typedef T Eight __attribute__((vector_size(8 * sizeof(T)), aligned(sizeof(T))));
    typedef T Four __attribute__((vector_size(4 * sizeof(T)), aligned(sizeof(T))));
    Eight sums[4] = {};
    int64_t at = 0;
    for (; at + 8 <= count; at += 8) {
        Eight shared = *(const Eight *)(x + at);
        FULLY_UNROLLED for (int i = 0; i < 4; i++) sums[i] += shared * *(const Eight *)(lines[i] + at);
    }
    Four halves[4], pairs[2];
    FULLY_UNROLLED for (int i = 0; i < 4; i++) {
        const Eight &sum = sums[i];
        halves[i] = Four{sum[0], sum[1], sum[2], sum[3]} + Four{sum[4], sum[5], sum[6], sum[7]};
    }
    auto add_neighbours = [](Four &result, const Four &a, const Four &b) {
        result = Four{a[0], a[2], b[0], b[2]} + Four{a[1], a[3], b[1], b[3]};
    };
    add_neighbours(pairs[0], halves[0], halves[1]), add_neighbours(pairs[1], halves[2], halves[3]);
    add_neighbours(halves[0], pairs[0], pairs[1]);
    for (; at < count; at++) halves[0] += x[at] * Four{lines[0][at], lines[1][at], lines[2][at], lines[3][at]};
    *(Four *)out = halves[0];
}

// NaN is passed over.
template <class T> static inline T largest(const T *values, int64_t count) {
    return reduced<T>(count, -__builtin_inff(), [=](int64_t at) { return values[at]; },
                      [](auto &peak, const auto &value) { peak = value > peak ? value : peak; });
}

// The largest value, or the smallest. NaN wins. There is at least one value.
template <class T> static inline T extreme_of(const T *values, int64_t count, bool is_largest) {
    auto term = [=](int64_t at) { return values[at]; };
    // The test for NaN does not wait for the running result, and so costs next to nothing.
    if (is_largest) {
        return reduced<T>(count, *values, term, [](auto &best, const auto &x) {
            auto larger = x > best ? x : best;
            best = x != x ? x : larger;
        });
    }
    return reduced<T>(count, *values, term, [](auto &best, const auto &x) {
        auto smaller = x < best ? x : best;
        best = x != x ? x : smaller;
    });
}

END_INLINED
