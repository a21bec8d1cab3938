// Changing rows of many tables, dense or lazily, by any rule. A thread has LANES neighbouring values of one row.
// Gradients are stored as GRAD, and weights and states as KEPT. The rule computes in T.

#include "generator.cuh"
#include "parts.cuh"

#define ON_DEVICE __device__
__device__ inline unsigned float_to_bits(float value) { return __float_as_uint(value); }
__device__ inline float bits_to_float(unsigned bits) { return __uint_as_float(bits); }
#include "../../dense/kernels/update_math.h"

using rules::MOST_ARRAYS;

struct Update {
    KEPT* arrays[MOST_ARRAYS];  // The weight, and then the states that have its shape.
    KEPT* per_row;              // A state with one value for each row.
    Half* copy;                 // Gets the new weight too.
    Table<GRAD> grad;
    Index width, is_lazy;
    double given[rules::MOST_GIVEN];  // The hyperparameters.

    // The rows that are visited: those that the gradient stores, or all.
    __device__ Index visits() const { return is_lazy ? *grad.count : grad.rows; }
    __device__ Index row(Index visit) const { return is_lazy ? grad.indices[visit] : visit; }
    __device__ Index stored(Index visit) const { return is_lazy ? visit : grad.locate(visit); }
};

// How values are drawn and kept. `array` counts the weight and then the states.
struct Keeping {
    Index square_bits, is_stochastic, seed;

    __device__ Word own_seed() const { return Generator(seed, blockIdx.y).bits(); }

    __device__ T widened(KEPT kept, int array) const {
        const T value = kept;
        return sizeof(KEPT) == 2 && (square_bits >> array & 1) ? rules::restored_square(value) : value;
    }

    __device__ KEPT narrowed(T value, int array, Index at) const {
        if (sizeof(KEPT) != 2 || !is_stochastic) return value;
        if (square_bits >> array & 1) value = rules::stored_square(value);
        return rules::rounded_at_random(value, own_seed(), array, at);
    }
};

// Call `step(values, grad, row, at)` for each value of the visited rows. With WRITES, it changes the `values`.
template <bool WRITES, typename Step>
__device__ inline void for_each_value(const Update& job, const Keeping& keeping, const Step& step) {
    typedef Pack<KEPT, LANES> Piece;
    const Index pieces = job.width / LANES;
    FOR_EACH(item, job.visits() * pieces) {
        const Index visit = item / pieces, column = (item - visit * pieces) * LANES;
        const Index stored = job.stored(visit), row = job.row(visit), at = row * job.width + column;
        Pack<GRAD, LANES> grad = {};
        Pack<Half, LANES> copy;
        Piece kept[MOST_ARRAYS] = {};
        if (stored >= 0) grad = *(const Pack<GRAD, LANES>*)(job.grad.data + stored * job.width + column);
#pragma unroll
        for (int i = 0; i < MOST_ARRAYS; ++i) {
            if (job.arrays[i]) kept[i] = *(const Piece*)(job.arrays[i] + at);
        }
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            T values[MOST_ARRAYS];
#pragma unroll
            for (int i = 0; i < MOST_ARRAYS; ++i) values[i] = keeping.widened(kept[i].at[lane], i);
            step(values, (T)grad.at[lane], row, at + lane);
#pragma unroll
            for (int i = 0; i < MOST_ARRAYS; ++i) {
                if (job.arrays[i]) kept[i].at[lane] = keeping.narrowed(values[i], i, at + lane);
            }
            copy.at[lane] = (float)values[0];
        }
#pragma unroll
        for (int i = 0; i < MOST_ARRAYS; ++i) {
            if (WRITES && job.arrays[i]) *(Piece*)(job.arrays[i] + at) = kept[i];
        }
        if (WRITES && job.copy) *(Pack<Half, LANES>*)(job.copy + at) = copy;
    }
}
