// The rules of `ops.update_rules`, on many tables. `blockIdx.y` chooses the table.

#include "teams.cuh"
#include "updating.cuh"

using rules::MOST_NORMS, rules::MOST_READY, rules::with_rule;

// As in optimizer.py. So many keep a launch's arguments within 4 KiB.
constexpr int MOST_TABLES = 22;

struct Step {
    Update tables[MOST_TABLES];
};

// Return the numbers that the rule reads. `norms` has MOST_NORMS for each table, or is null while they are unknown.
__device__ inline const T* prepared(Index number, const Update& job, const double* norms) {
    __shared__ T ready[MOST_READY];
    if (!threadIdx.x) {
        double known[MOST_NORMS] = {}, wide[MOST_READY] = {};
        for (int i = 0; norms && i < MOST_NORMS; ++i) known[i] = norms[blockIdx.y * MOST_NORMS + i];
        with_rule(number, [&](auto rule) { rule.prepare(job.given, known, wide); });
        for (int i = 0; i < MOST_READY; ++i) ready[i] = wide[i];
    }
    __syncthreads();
    return ready;
}

KERNEL update(UNIFORM Step step, UNIFORM Keeping keeping, Index number, Index has_noise, const double* norms,
              Fault fault) {
    const Update& job = step.tables[blockIdx.y];
    const T* ready = prepared(number, job, norms);
    if (fault.is_waiting()) return;
    for_each_value<true>(job, keeping, [&](T* values, T grad, Index row, Index at) {
        if (job.per_row) values[1] = keeping.widened(job.per_row[row], 1);
        const T noise = has_noise ? Generator(~keeping.own_seed(), at).normal() : 0;
        with_rule(number, [&](auto rule) { rule.step(values, grad, noise, ready); });
    });
}

// A state with one value for each row gets the mean square of what the rule measures. A warp has one row.
KERNEL add_mean_squares(UNIFORM Step step, UNIFORM Keeping keeping, Index number, Fault fault) {
    const Update& job = step.tables[blockIdx.y];
    const T* ready = prepared(number, job, nullptr);
    if (fault.is_waiting()) return;
    FOR_EACH(thread, job.visits() * WARP) {
        const Index visit = thread / WARP, stored = job.stored(visit), row = job.row(visit);
        T total = 0;
        for (Index column = thread % WARP; column < job.width; column += WARP) {
            const T values[MOST_ARRAYS] = {keeping.widened(job.arrays[0][row * job.width + column], 0)};
            const T grad = stored < 0 ? T(0) : (T)job.grad.data[stored * job.width + column];
            T measured[MOST_NORMS] = {};
            with_rule(number, [&](auto rule) { rule.measure(values, grad, ready, measured); });
            total += measured[0] * measured[0];
        }
        total = across_lanes(total, WARP, Add());
        if (thread % WARP) continue;
        total = keeping.widened(job.per_row[row], 1) + total / greater<Index>(1, job.width);
        job.per_row[row] = keeping.narrowed(total, 1, row);
    }
}

// Each block leaves its part of the squared norms in `sums`, which is (tables, MOST_NORMS, blocks).
KERNEL sum_squares(UNIFORM Step step, UNIFORM Keeping keeping, Index number, double* sums) {
    const T* ready = prepared(number, step.tables[blockIdx.y], nullptr);
    double totals[MOST_NORMS] = {};
    for_each_value<false>(step.tables[blockIdx.y], keeping, [&](T* values, T grad, Index, Index) {
        T measured[MOST_NORMS] = {};
        with_rule(number, [&](auto rule) { rule.measure(values, grad, ready, measured); });
#pragma unroll
        for (int i = 0; i < MOST_NORMS; ++i) totals[i] += (double)measured[i] * measured[i];
    });
#pragma unroll
    for (int i = 0; i < MOST_NORMS; ++i) {
        const double total = across_team(totals[i], THREADS, Add());
        if (!threadIdx.x) sums[((Index)blockIdx.y * MOST_NORMS + i) * gridDim.x + blockIdx.x] = total;
    }
}

// A block has one norm.
KERNEL find_norms(const double* sums, Index blocks, double* norms) {
    double total = 0;
    for (Index at = threadIdx.x; at < blocks; at += THREADS) total += sums[blockIdx.x * blocks + at];
    total = across_team(total, THREADS, Add());
    if (!threadIdx.x) norms[blockIdx.x] = sqrt(total);
}
