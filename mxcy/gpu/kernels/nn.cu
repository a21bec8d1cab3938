// Softmax and its gradient, in T. The passes after the first find a line in the cache.

#include "teams.cuh"

struct Larger {
    __device__ T operator()(T a, T b) const { return greater(a, b); }
};

// A NaN may be lost in the peak, but then reaches all of its line through the total.
KERNEL softmax(Lines lines, Index logarithmic, const T* data, T* out) {
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        T peak = own.length ? data[own.start] : 0;
        own.each([&](Index at, Index) { peak = greater(peak, data[at]); });
        peak = across_team(peak, own.width, Larger());
        const double total = own.sum([&](Index at) { return exp(data[at] - peak); });
        const T factor = logarithmic ? log(total) : 1 / total;
        own.each([&](Index at, Index) {
            const T shifted = data[at] - peak;
            out[at] = logarithmic ? shifted - factor : exp(shifted) * factor;
        });
    }
}

KERNEL softmax_gradient(Lines lines, Index logarithmic, const T* grad, const T* result, T* out) {
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const T total = own.sum([&](Index at) { return logarithmic ? grad[at] : grad[at] * result[at]; });
        own.each([&](Index at, Index) {
            out[at] = logarithmic ? grad[at] - exp(result[at]) * total : result[at] * (grad[at] - total);
        });
    }
}
