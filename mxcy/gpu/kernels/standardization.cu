// The normalisations of single examples, in T.

#include "teams.cuh"

// With `groups`, `gamma` and `beta` have a value for each of that many lines. Otherwise they run along the line.
KERNEL_FOR(TEAM_BLOCKS)
standardize(Lines lines, Index groups, double eps, const T* data, const T* __restrict__ gamma,
            const T* __restrict__ beta, T* out, T* means, T* deviations) {
    const auto load = [&](Index at) { return data[at]; };
    const double per_value = 1.0 / lines.length;
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Share share(own, load);
        // Taken from the first value, so that a line of equal values has just that mean.
        const T start = own.length ? data[own.start] : 0;
        const T mean = start + share.sum([&](T value) { return value - start; }) * per_value;
        const double squares = share.sum([&](T value) { return (value - mean) * (value - mean); });
        const T deviation = sqrt((T)(squares * per_value + eps)), inverse = 1 / deviation;
        const Index group = groups ? own.line % groups : 0;
        share.each([&](T value, Index at, Index step) {
            const Index chosen = groups ? group : step;
            out[at] = (value - mean) * inverse * gamma[chosen] + beta[chosen];
        });
        if (own.leads()) {
            means[own.line] = mean;
            deviations[own.line] = deviation;
        }
    }
}

struct Standardized {
    T value, scaled_grad;
};

// Of lines along the last axis, as `StandardizingGradient.compose` has it. `standard` gets the standardized data.
KERNEL_FOR(TEAM_BLOCKS)
layer_gradient(Lines lines, const T* grad, const T* data, const T* gamma, const T* means, const T* deviations,
               const T* mean_grads, const T* deviation_grads, T* data_grad, T* standard) {
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Index line = own.length ? own.line : 0;
        const T mean = means[line], inverse = 1 / deviations[line];
        const auto load = [&](Index at) {
            return Standardized{(data[at] - mean) * inverse, grad[at] * gamma[at - own.start]};
        };
        const Share share(own, load);
        const T total = share.sum([](Standardized x) { return x.scaled_grad; });
        const T along = share.sum([](Standardized x) { return x.scaled_grad * x.value; });
        const T through_mean = (mean_grads[line] - total * inverse) / lines.length;
        const T through_deviation = (deviation_grads[line] - along * inverse) / lines.length;
        share.each([&](Standardized x, Index at, Index) {
            data_grad[at] = x.scaled_grad * inverse + through_mean + x.value * through_deviation;
            standard[at] = x.value;
        });
    }
}

KERNEL_FOR(TEAM_BLOCKS)
divide_by_norm(Lines lines, double eps, const T* data, T* out, T* norms) {
    const auto load = [&](Index at) { return data[at]; };
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Share share(own, load);
        const T norm = sqrt(share.sum([](T value) { return value * value; }) + eps);
        share.each([&](T value, Index at, Index) { out[at] = value / norm; });
        if (own.leads()) norms[own.line] = norm;
    }
}
