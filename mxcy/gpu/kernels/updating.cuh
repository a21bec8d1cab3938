// Changing rows of many tables, dense or lazily, by any rule. A thread has LANES neighbouring values of one row.
// Gradients are stored as GRAD, and weights and states as KEPT. The rule computes in T.

#include "generator.cuh"
#include "parts.cuh"

constexpr int MOST_ARRAYS = 4;

struct Update {
    KEPT* arrays[MOST_ARRAYS];  // The weight, and then the states that have its shape.
    KEPT* per_row;              // A state with one value for each row.
    Half* copy;                 // Gets the new weight too.
    Table<GRAD> grad;
    Index width, is_lazy;
    double rate, decay;

    // The rows that are visited: those that the gradient stores, or all.
    __device__ Index visits() const { return is_lazy ? *grad.count : grad.rows; }
    __device__ Index row(Index visit) const { return is_lazy ? grad.indices[visit] : visit; }
    __device__ Index stored(Index visit) const { return is_lazy ? visit : grad.locate(visit); }
};

// float16 values are kept as `sparse.updating.StepRows` says.
struct Keeping {
    Index squares;  // A bit for each of the arrays, and then one for `per_row`.
    Index is_stochastic, seed;

    // Every value of a launch has its own generator for each `use`.
    __device__ Generator generator(int use, Index at) const {
        return Generator(seed, (at * MOST_JOBS + blockIdx.y) * (MOST_ARRAYS + 2) + use);
    }

    __device__ T widened(KEPT kept, int array) const {
        const T value = kept;
        return sizeof(KEPT) == 2 && (squares >> array & 1) && value < 0 ? value * value : value;
    }

    __device__ KEPT narrowed(T value, int array, Index at) const {
        if (sizeof(KEPT) != 2 || !is_stochastic) return value;
        if (squares >> array & 1) value = -sqrt(value);
        // That of the spacing between float16 values, in float32's bias.
        const unsigned exponent = greater(__float_as_uint(value) >> 23 & 0xFFu, 113u) - 10;
        const float scaled = value * __uint_as_float((254 - exponent) << 23), below = floor(scaled);
        const float noise = (float)(unsigned)(generator(array, at).bits() >> 40) * (1.0f / (1 << 24));
        return (below + (scaled - below > noise)) * __uint_as_float(exponent << 23);
    }
};

// Call `step(values, grad, row, at)` for each value of the visited rows. With WRITES, it changes the `values`.
template <int ARRAYS, bool WRITES, typename Step>
__device__ inline void for_each_value(const Update& job, const Keeping& keeping, const Step& step) {
    typedef Pack<KEPT, LANES> Piece;
    const Index pieces = job.width / LANES;
    FOR_EACH(item, job.visits() * pieces) {
        const Index visit = item / pieces, column = (item - visit * pieces) * LANES;
        const Index stored = job.stored(visit), row = job.row(visit), at = row * job.width + column;
        Pack<GRAD, LANES> grad = {};
        Pack<Half, LANES> copy;
        Piece kept[ARRAYS] = {};
        if (stored >= 0) grad = *(const Pack<GRAD, LANES>*)(job.grad.data + stored * job.width + column);
#pragma unroll
        for (int i = 0; i < ARRAYS; ++i) {
            if (job.arrays[i]) kept[i] = *(const Piece*)(job.arrays[i] + at);
        }
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            T values[ARRAYS];
#pragma unroll
            for (int i = 0; i < ARRAYS; ++i) values[i] = keeping.widened(kept[i].at[lane], i);
            step(values, (T)grad.at[lane], row, at + lane);
#pragma unroll
            for (int i = 0; i < ARRAYS; ++i) {
                if (job.arrays[i]) kept[i].at[lane] = keeping.narrowed(values[i], i, at + lane);
            }
            copy.at[lane] = (float)values[0];
        }
#pragma unroll
        for (int i = 0; i < ARRAYS; ++i) {
            if (WRITES && job.arrays[i]) *(Piece*)(job.arrays[i] + at) = kept[i];
        }
        if (WRITES && job.copy) *(Pack<Half, LANES>*)(job.copy + at) = copy;
    }
}
