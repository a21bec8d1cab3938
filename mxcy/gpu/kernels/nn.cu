// Softmax and its gradient, in T.

#include "teams.cuh"

KERNEL_FOR(TEAM_BLOCKS)
softmax(Lines lines, Index logarithmic, const T* data, T* out) {
    const auto load = [&](Index at) { return data[at]; };
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Share share(own, load);
        const Powers<T> found = share.powers<T>();
        const T factor = logarithmic ? log((T)found.total) : 1 / (T)found.total;
        share.each([&](T value, Index at, Index) {
            const T shifted = value - found.peak;
            out[at] = logarithmic ? shifted - factor : exp(shifted) * factor;
        });
    }
}

struct Outcome {
    T grad, result;
};

KERNEL_FOR(TEAM_BLOCKS)
softmax_gradient(Lines lines, Index logarithmic, const T* grad, const T* result, T* out) {
    const auto load = [&](Index at) { return Outcome{grad[at], result[at]}; };
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Share share(own, load);
        const T total = share.sum([&](Outcome x) { return logarithmic ? x.grad : x.grad * x.result; });
        share.each([&](Outcome x, Index at, Index) {
            out[at] = logarithmic ? x.grad - exp(x.result) * total : x.result * (x.grad - total);
        });
    }
}
