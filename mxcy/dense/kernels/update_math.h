// What optimizers compute, for CPUs and GPUs alike. Whoever includes this defines ON_DEVICE and the casts of bits.
//
// Each rule is a structure. `prepare` turns its hyperparameters and NORMS norms into READY numbers. `measure` gives the
// values of which those are the norms, or with PER_ROW the value whose mean square over a row is added to the row's
// state before the step. `step` changes the `values` of ARRAYS arrays: the weight and the states.

namespace rules {

constexpr int MOST_ARRAYS = 4, MOST_GIVEN = 10, MOST_NORMS = 2, MOST_READY = 16;

#define UNLIMITED bits_to_float(0x7f800000u)

// A NaN in `value` stays.
template <class T> ON_DEVICE inline T at_least(T value, T lowest) { return value < lowest ? lowest : value; }
template <class T> ON_DEVICE inline T at_most(T value, T highest) { return value > highest ? highest : value; }
template <class T> ON_DEVICE inline T sign(T value) { return value > 0 ? T(1) : value < 0 ? T(-1) : value; }

// Squares would leave the range of float16, so under stochastic rounding a state of squares holds minus their roots.
ON_DEVICE inline float stored_square(float square) { return -sqrt(square); }
ON_DEVICE inline float restored_square(float stored) { return stored < 0 ? stored * stored : stored; }

// Return the float16 value below or above `value`, with odds that leave its mean as it is.
ON_DEVICE inline float rounded_at_random(float value, unsigned long long seed, int array, unsigned position) {
    seed = (seed + array) * 0xBF58476D1CE4E5B9ULL;
    unsigned bits = (unsigned)seed + position * 0x9E3779B9u;
    bits = (bits ^ bits >> 16 ^ (unsigned)(seed >> 32)) * 0x85EBCA6Bu;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
    const float noise = (float)(int)(bits >> 8) * (1.0f / (1 << 24));
    // That of the spacing between float16 values, in float32's bias.
    const unsigned exponent = at_least<unsigned>(float_to_bits(value) >> 23 & 0xFFu, 113u) - 10;
    const float scaled = value * bits_to_float((254 - exponent) << 23), below = floor(scaled);
    return (below + (scaled - below > noise ? 1.0f : 0.0f)) * bits_to_float(exponent << 23);
}

}  // namespace rules

#include "_generated_rules.h"
