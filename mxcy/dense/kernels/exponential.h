// exp and its relatives in float32, in a form that compilers vectorise.
#pragma once
#include "platform.h"

BEGIN_INLINED

// Returns `part` and sets `twos` so that exp(x) = 2^twos * (1 + part), for |x| <= 104. NaN stays NaN.
static inline float split_exp(float x, int32_t &twos) {
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves that in the low bits.
    float shifted = x * 1.44269504f + 0x1.8p23f, whole = shifted - 0x1.8p23f;
    float r = x - whole * 0.693359375f + whole * 2.12194440e-4f;  // log(2) in two parts, of which the first is exact.
    twos = float_to_bits(shifted) - float_to_bits(0x1.8p23f);
    float tail = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
    return r + r * r * (1.f / 2 + r * (1.f / 6 + r * tail));
}

static inline float power_of_two(int32_t twos) { return bits_to_float((uint32_t)(twos + 127) << 23); }

// Two factors reach the subnormal numbers and infinity. A certain 0 is not left to an underflow, which is slow.
static inline float single_exp(float x) {
    int32_t twos;
    float part = split_exp(x < -104.f ? 0.f : x > 89.f ? 89.f : x, twos);
    return (x < -104.f ? 0.f : 1 + part) * power_of_two(twos >> 1) * power_of_two(twos - (twos >> 1));
}

// The lower limit keeps results away from subnormal numbers, which are slow.
static inline float gate_sigmoid(float x) {
    int32_t twos;
    float part = split_exp(x < -40.f ? 40.f : x > 40.f ? -40.f : -x, twos), scale = power_of_two(twos);
    return 1 / (scale * part + (scale + 1));
}

// From exp(2x) - 1, so that it stays accurate near 0.
static inline float gate_tanh(float x) {
    int32_t twos;
    float part = split_exp(x > 10.f ? 20.f : x < -10.f ? -20.f : 2 * x, twos), scale = power_of_two(twos);
    float less_one = scale * part + (scale - 1);
    return less_one / (less_one + 2);
}

static inline float single_tanh(float x) { return __builtin_copysignf(gate_tanh(__builtin_fabsf(x)), x); }

// 1 + x = 2^twos * (1 + f), with 1 + f between the roots of 1/2 and 2, and log(1 + f) = 2 atanh(f / (2 + f)).
static inline float single_log1p(float x) {
    float sum = 1 + x;
    int32_t twos = (int32_t)(float_to_bits(sum) - float_to_bits(0.70710678f)) >> 23;
    float f = bits_to_float(float_to_bits(sum) - ((uint32_t)twos << 23)) - 1, s = f / (2 + f), z = s * s;
    float series = z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7 + z * (2.f / 9))));
    float lost = (x - (sum - 1)) / sum;  // What rounding the sum took from its logarithm.
    float result = twos * 0.693359375f + (f - (s * (f - series) - (lost - twos * 2.12194440e-4f)));
    bool is_its_own = (x == 0) | (x == __builtin_inff());
    return x == -1 ? -__builtin_inff() : x < -1 ? __builtin_nanf("") : is_its_own ? x : result;
}

// For x <= 0, as softmax has it. What is below exp(-64) is 0, which keeps products with it from becoming subnormal.
static inline float softmax_exp(float x) {
    int32_t twos;
    float part = split_exp(x, twos), scale = x < -64.f ? 0.f : power_of_two(twos);
    return x < -64.f ? 0.f : scale * part + scale;
}

static inline double softmax_exp(double x) { return __builtin_exp(x); }

// A minimax rational function, within 6 units in the last place. Beyond 3.92 the result rounds to 1.
static inline float single_erf(float x) {
    float z = x * x;
    float above = 0.0527488068f + z * (0.00376564357f + z * (0.000284883514f + z * 2.05008496e-6f));
    float below = 0.11410936f + z * (0.0149692697f + z * (0.00116254238f + z * 3.80917336e-5f));
    above = 1.12837911f + z * (0.190407068f + z * above), below = 1 + z * (0.502076626f + z * below);
    float size = __builtin_fabsf(x) * above / below;
    return __builtin_copysignf(((z > 3.92f * 3.92f) | (size > 1)) ? 1 : size, x);
}

static inline float single_normal_cdf(float x) { return single_erf(x * 0.70710678f) * 0.5f + 0.5f; }
static inline float single_normal_density(float x) { return softmax_exp(x * x * -0.5f) * 0.39894228f; }

// From -88.4 down the power of two is infinite, and the result 0 where it would be subnormal.
static inline float single_sigmoid(float x) {
    int32_t twos;
    float part = split_exp(x < -89.f ? 89.f : x > 40.f ? -40.f : -x, twos);
    return 1 / ((1 + part) * power_of_two(twos) + 1);
}

// log(1 + e) = 2 atanh(e / (2 + e)), for e = exp(-|x|), which is at most 1.
static inline float single_softrelu(float x) {
    float e = single_exp(-__builtin_fabsf(x)), s = e / (2 + e), z = s * s;
    float tail = 2.f / 9 + z * (2.f / 11 + z * (2.f / 13 + z * (2.f / 15)));
    return (x < 0 ? 0 : x) + s * (2 + z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7 + z * tail))));
}

END_INLINED
