// The logarithm of the gamma function, and its derivative, for positive float32 values. They are computed in double
// precision, which leaves room for the cancellation near their zeros, and in a form that compilers vectorise.
#pragma once
#include "platform.h"

BEGIN_INLINED

// For normal positive x, to 13 digits: x = 2^twos * m, and log(m) = 2 atanh((m - 1) / (m + 1)).
static inline double plain_log(double x) {
    int64_t bits;
    memcpy(&bits, &x, 8);
    const int32_t twos = (int32_t)((bits - 0x3FE6A09E667F3BCD) >> 32) >> 20;
    bits -= (int64_t)twos * (INT64_C(1) << 52);
    memcpy(&x, &bits, 8);
    const double s = (x - 1) / (x + 1), z = s * s, tail = 2. / 9 + z * (2. / 11 + z * (2. / 13 + z * (2. / 15)));
    return twos * 0.6931471805599453 + s * (2 + z * (2. / 3 + z * (2. / 5 + z * (2. / 7 + z * tail))));
}

// Both move x up by 8, where Stirling's series is exact to 12 digits. (x + k) * (x + 7 - k) is `pair` + k * (7 - k).
static inline float positive_gammaln(float value) {
    const double x = value, pair = x * (x + 7), moved = x + 8, r = 1 / moved, z = r * r;
    const double series = r * (1. / 12 - z * (1. / 360 - z * (1. / 1260 - z * (1. / 1680 - z * (1. / 1188)))));
    const double result = (moved - 0.5) * plain_log(moved) - moved + 0.9189385332046727 + series -
                          plain_log(pair * (pair + 6) * (pair + 10) * (pair + 12));
    return ((value == 1) | (value == 2)) ? 0 : (float)result;
}

static inline float positive_digamma(float value) {
    const double x = value, pair = x * (x + 7), moved = x + 8, r = 1 / moved, z = r * r;
    const double low = pair * (pair + 6), high = (pair + 10) * (pair + 12);
    const double passed = (2 * x + 7) * ((2 * pair + 6) * high + (2 * pair + 22) * low) / (low * high);
    const double series = z * (1. / 12 - z * (1. / 120 - z * (1. / 252 - z * (1. / 240 - z * (1. / 132)))));
    return plain_log(moved) - r / 2 - series - passed;
}

END_INLINED
