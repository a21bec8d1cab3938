// The softmax cross-entropy of lines of scores, in T.

#include "teams.cuh"

// A bad value becomes 0, so that the kernels that follow stay within their arrays.
KERNEL check_integers(Values data, Index count, Index limit, Index padding, Fault fault, Index* out) {
    FOR_EACH(at, count) {
        out[at] = padding && data.get<double>(at) < 0 ? -1 : greater<Index>(0, checked_id(data, at, limit, fault));
    }
}

// Without `grad`, write each line's loss. With it, turn the scores into their gradients.
KERNEL cross_entropy(Lines lines, double smoothing, T* scores, const T* bias, const Index* labels, const T* grad,
                     T* losses) {
    FOR_EACH_MEMBER(thread, lines) {
        const Member own(lines, thread);
        const Index label = own.length ? labels[own.line] : -1;
        const auto score = [&](Index at) { return bias ? scores[at] + bias[at - own.start] : scores[at]; };
        T peak = -3e38f;
        own.each([&](Index at, Index) { peak = greater(score(at), peak); });
        peak = across_team(peak, own.width, [](T a, T b) { return greater(a, b); });
        const double total = own.sum([&](Index at) { return exp(score(at) - peak); });
        if (grad) {
            own.each([&](Index at, Index step) {
                const double target = smoothing / lines.length + (step == label) * (1 - smoothing);
                scores[at] = label < 0 ? 0 : (T)(exp(score(at) - peak) / total - target) * grad[own.line];
            });
            continue;
        }
        const double mean = smoothing ? own.sum(score) / lines.length : 0;
        if (!own.leads()) continue;
        const double picked = label < 0 ? 0 : score(own.start + label);
        losses[own.line] = label < 0 ? 0 : log(total) + (peak - picked) + (smoothing ? smoothing * (picked - mean) : 0);
    }
}

// Add the sum of the `rows` rows of `values` to `total`.
KERNEL add_rows(const T* values, Index rows, Index width, T* total) {
    FOR_EACH(column, width) {
        T sum = 0;
        for (Index row = 0; row < rows; ++row) sum += values[row * width + column];
        total[column] += sum;
    }
}
