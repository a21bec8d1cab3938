// The softmax cross-entropy of lines of scores, in T.

#include "teams.cuh"

// A bad value becomes 0, so that the kernels that follow stay within their arrays.
KERNEL check_integers(Values data, Index count, Index limit, Index padding, Fault fault, Index* out) {
    FOR_EACH(at, count) {
        out[at] = padding && data.get<double>(at) < 0 ? -1 : greater<Index>(0, checked_id(data, at, limit, fault));
    }
}

// All but `scores` and `labels` may be null. A line's probabilities are exp(score - normalizer).
struct Scoring {
    const T* scores;
    const Index* labels;
    double smoothing;
    const T *bias, *grad, *known_normalizers;
    T *losses, *normalizers;
    T* errors;  // The gradient of the scores, which it may overwrite.
};

KERNEL_FOR(TEAM_BLOCKS)
cross_entropy(Lines lines, Scoring job) {
    const T spread = job.smoothing / lines.length, aimed = 1 - job.smoothing + spread;
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Index line = own.length ? own.line : 0, label = job.labels[line];
        const auto score = [&](Index at) { return job.scores[at] + (job.bias ? job.bias[at - own.start] : 0); };
        const Share share(own, score);
        const Powers<T> found = job.known_normalizers ? Powers<T>{job.known_normalizers[line], 1} : share.powers<T>();
        const double mean = job.losses && job.smoothing ? share.sum() / lines.length : 0;
        // Only this thread overwrites the label's score.
        if (job.losses && own.has(greater<Index>(0, label))) {
            const double picked = label < 0 ? 0 : score(own.start + label * own.inner), logarithm = log(found.total);
            const double smoothed = job.smoothing ? job.smoothing * (picked - mean) : 0;
            job.losses[line] = label < 0 ? 0 : logarithm + (found.peak - picked) + smoothed;
            if (job.normalizers) job.normalizers[line] = found.peak + logarithm;
        }
        if (!job.errors) continue;
        const T inverse = 1 / (T)found.total, grad = job.grad ? job.grad[line] : 1;
        share.each([&](T value, Index at, Index step) {
            const T target = step == label ? aimed : spread;
            job.errors[at] = label < 0 ? 0 : (exp(value - found.peak) * inverse - target) * grad;
        });
    }
}

// Padding gets zeros, whatever its factor.
KERNEL scale_rows(const T* values, const T* factors, const Index* labels, Index rows, Index width, T* out) {
    FOR_EACH(at, rows * width) out[at] = labels[at / width] < 0 ? 0 : values[at] * factors[at / width];
}

// Add the sum of the `rows` rows of `values` to `total`.
KERNEL add_rows(const T* values, Index rows, Index width, T* total) {
    FOR_EACH(column, width) {
        T sum = 0;
#pragma unroll 8
        for (Index row = 0; row < rows; ++row) sum += values[row * width + column];
        total[column] += sum;
    }
}
