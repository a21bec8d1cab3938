// Softmax and its gradient, in T. The second pass finds a short line in the cache.

#include "teams.cuh"

KERNEL softmax(Lines lines, Index logarithmic, const T* data, T* out) {
    const auto load = [&](Index at) { return data[at]; };
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Powers<T> found = own.powers<T>(load);
        const T factor = logarithmic ? log((T)found.total) : 1 / (T)found.total;
        own.each(load, [&](T value, Index at, Index) {
            const T shifted = value - found.peak;
            out[at] = logarithmic ? shifted - factor : exp(shifted) * factor;
        });
    }
}

struct Outcome {
    T grad, result;
};

KERNEL softmax_gradient(Lines lines, Index logarithmic, const T* grad, const T* result, T* out) {
    const auto load = [&](Index at) { return Outcome{grad[at], result[at]}; };
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const T total = own.sum(load, [&](Outcome x) { return logarithmic ? x.grad : x.grad * x.result; });
        own.each(load, [&](Outcome x, Index at, Index) {
            out[at] = logarithmic ? x.grad - exp(x.result) * total : x.result * (x.grad - total);
        });
    }
}
