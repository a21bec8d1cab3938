// The normalisations of single examples, in T.

#include "teams.cuh"

// With `groups`, `gamma` and `beta` have a value for each of that many lines. Otherwise they run along the line.
KERNEL standardize(Lines lines, Index groups, double eps, const T* data, const T* gamma, const T* beta, T* out,
                   T* means, T* deviations) {
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const T mean = own.sum([&](Index at) { return data[at]; }) / lines.length;
        const double squares = own.sum([&](Index at) { return (data[at] - mean) * (data[at] - mean); });
        const T deviation = sqrt(squares / lines.length + eps), inverse = 1 / deviation;
        const Index group = groups ? own.line % groups : 0;
        own.each([&](Index at, Index step) {
            const Index chosen = groups ? group : step;
            out[at] = (data[at] - mean) * inverse * gamma[chosen] + beta[chosen];
        });
        if (own.leads()) {
            means[own.line] = mean;
            deviations[own.line] = deviation;
        }
    }
}

KERNEL divide_by_norm(Lines lines, double eps, const T* data, T* out, T* norms) {
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const T norm = sqrt(own.sum([&](Index at) { return data[at] * data[at]; }) + eps);
        own.each([&](Index at, Index) { out[at] = data[at] / norm; });
        if (own.leads()) norms[own.line] = norm;
    }
}
