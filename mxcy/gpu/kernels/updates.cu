// A step that is a formula, on many tables. Each table has NUMBERS numbers in memory, which start with its norms.

#include "primitives.cuh"
#include "teams.cuh"
#include "updating.cuh"

// As in `ops.optimizer.UpdateManyByFormula`.
constexpr int NORMS = 2, NUMBERS = 32, GRADIENT = MOST_ARRAYS, NOISE = GRADIENT + 1, FIRST_NUMBER = NOISE + 1;

// `x` holds the weight, the states, the gradient, the noise and the numbers. `y` gets the values whose norms are
// wanted, and then the new weight and states. The launcher writes this. What it does not read is compiled away.
__device__ inline void evaluate(const T* x, T* y, bool& divided_by_zero);

// Call `use(values, y)` for each value of this block's table.
template <bool WRITES, typename Use>
__device__ inline void for_each_result(const Update& job, const Keeping& keeping, const double* numbers,
                                       const Use& use) {
    T x[FIRST_NUMBER + NUMBERS];
#pragma unroll
    for (int i = 0; i < NUMBERS; ++i) x[FIRST_NUMBER + i] = numbers[blockIdx.y * NUMBERS + i];
    for_each_value<MOST_ARRAYS, WRITES>(job, keeping, [&](T* values, T grad, Index, Index at) {
        T y[NORMS + MOST_ARRAYS] = {};
        bool unused = false;
#pragma unroll
        for (int i = 0; i < MOST_ARRAYS; ++i) x[i] = values[i];
        x[GRADIENT] = grad;
        x[NOISE] = keeping.generator(MOST_ARRAYS + 1, at).normal();
        evaluate(x, y, unused);
        use(values, y);
    });
}

KERNEL update(UNIFORM Jobs<Update> jobs, UNIFORM Keeping keeping, const double* numbers, Fault fault) {
    if (fault.is_waiting()) return;
    for_each_result<true>(jobs.of[blockIdx.y], keeping, numbers, [](T* values, const T* y) {
#pragma unroll
        for (int i = 0; i < MOST_ARRAYS; ++i) values[i] = y[NORMS + i];
    });
}

// Each block leaves its part of the squared norms in `sums`, which is (tables, NORMS, blocks).
KERNEL sum_squares(UNIFORM Jobs<Update> jobs, UNIFORM Keeping keeping, const double* numbers, double* sums) {
    double totals[NORMS] = {};
    for_each_result<false>(jobs.of[blockIdx.y], keeping, numbers, [&](T*, const T* y) {
#pragma unroll
        for (int i = 0; i < NORMS; ++i) totals[i] += (double)y[i] * y[i];
    });
#pragma unroll
    for (int i = 0; i < NORMS; ++i) {
        const double total = across_team(totals[i], THREADS, Add());
        if (!threadIdx.x) sums[((Index)blockIdx.y * NORMS + i) * gridDim.x + blockIdx.x] = total;
    }
}

// A block has one norm.
KERNEL find_norms(const double* sums, Index blocks, double* numbers) {
    double total = 0;
    for (Index at = threadIdx.x; at < blocks; at += THREADS) total += sums[blockIdx.x * blocks + at];
    total = across_team(total, THREADS, Add());
    if (!threadIdx.x) numbers[blockIdx.x / NORMS * NUMBERS + blockIdx.x % NORMS] = sqrt(total);
}
