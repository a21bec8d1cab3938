// Reductions of an array seen as (outer, length, inner), over runs of its middle axis, in T.
// The order of the additions depends on the sizes alone.

#include "primitives.cuh"

enum { SUM, PRODUCTS, PROD, MAX, MIN };

struct Reduction {
    const T* data;
    const T* factors;  // What PRODUCTS multiplies the values by before it sums them.
    T* out;            // Of (outer, runs, inner).
    const Index* count;  // If not null, the middle axis is that many times as long: the entries of a sparse array.
    Index mode, outer, length, inner, run, runs;

    __device__ T operator()(T a, T b) const {
        return mode <= PRODUCTS ? a + b : mode == PROD ? a * b : mode == MAX ? f_maximum(a, b) : f_minimum(a, b);
    }

    // Combine every `stride`-th value from `base` on, at the steps from `first` to `end`.
    __device__ T fold(Index base, Index stride, Index first, Index end, Index step) const {
        T total = mode <= PRODUCTS ? 0 : mode == PROD ? 1 : data[base];
#pragma unroll 4
        for (Index i = first; i < end; i += step) {
            const Index at = base + i * stride;
            total = (*this)(total, mode == PRODUCTS ? data[at] * factors[at] : data[at]);
        }
        return total;
    }

    __device__ Index end_of(Index first) const { return lesser(first + run, count ? *count * length : length); }
};

// `inner` is 1, and `width` lanes share each run.
KERNEL reduce_rows(UNIFORM Reduction job, Index width) {
    const Index count = job.outer * job.runs;
    FOR_EACH(thread, ceil_div(count * width, WARP) * WARP) {
        const Index item = lesser(thread >> log2_of(width), count - 1), row = job.runs == 1 ? item : item / job.runs;
        const Index first = (item - row * job.runs) * job.run;
        T total = job.fold(row * job.length, 1, first + (thread & (width - 1)), job.end_of(first), width);
        total = across_lanes(total, width, job);
        if (thread == item * width) job.out[item] = total;
    }
}

KERNEL reduce_columns(UNIFORM Reduction job) {
    FOR_EACH(item, job.outer * job.runs * job.inner) {
        const Index line = item / job.inner, first = line % job.runs * job.run;
        const Index base = line / job.runs * job.length * job.inner + item % job.inner;
        job.out[item] = job.fold(base, job.inner, first, job.end_of(first), 1);
    }
}
