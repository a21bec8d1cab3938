// The rules of `ops.optimizer`, on many tables.

#include "updating.cuh"

// In the order of `ops.optimizer.STATE_COUNTS`.
enum { SGD, MOMENTUM, ADAM, ADAGRAD, GROUP_ADAGRAD, FTRL };

struct Rule {
    Index kind;
    double rescale, clip;  // The limit is infinite when off.
    double constants[3];

    __device__ T clipped(T g) const { return g > (T)clip ? (T)clip : g < -(T)clip ? -(T)clip : g; }
};

// `x` and `y` are the states. GROUP_ADAGRAD's has been brought up to date before.
__device__ inline void step(const Rule& rule, T rate, T decay, T g, T& w, T& x, T& y) {
    const T a = rule.constants[0], b = rule.constants[1], c = rule.constants[2];
    // Adam alone adds the decay before it clips.
    g = rule.clipped(rule.kind == ADAM ? g * (T)rule.rescale + decay * w : g * (T)rule.rescale);
    if (rule.kind == SGD) {
        w -= rate * (g + decay * w);
    } else if (rule.kind == MOMENTUM) {
        x = a * x - rate * (g + decay * w);
        w += x;
    } else if (rule.kind == ADAM) {
        x = a * x + (T)(1 - rule.constants[0]) * g;
        y = b * y + (T)(1 - rule.constants[1]) * g * g;
        w -= rate * x / (sqrt(y) + c);
    } else if (rule.kind == FTRL) {
        const T root = sqrt(y + g * g);
        x += g - (root - sqrt(y)) * w / rate;
        y += g * g;
        w = fabs(x) <= a ? 0 : (copysign(a, x) - x) / ((b + root) / rate + decay);
    } else {
        // Epsilon sits under the root, as in MXNet; PyTorch adds it outside.
        if (rule.kind == ADAGRAD) x += g * g;
        w -= rate * (g / sqrt(x + a) + decay * w);
    }
}

KERNEL update(UNIFORM Jobs<Update> jobs, UNIFORM Keeping keeping, UNIFORM Rule rule, Fault fault) {
    if (fault.is_waiting()) return;
    const Update& job = jobs.of[blockIdx.y];
    for_each_value<3, true>(job, keeping, [&](T* values, T grad, Index row, Index) {
        if (job.per_row) values[1] = keeping.widened(job.per_row[row], MOST_ARRAYS);
        step(rule, job.rate, job.decay, grad, values[0], values[1], values[2]);
    });
}

// GROUP_ADAGRAD's history gets the mean of each row's squared gradient. A warp has one row.
KERNEL add_mean_squares(UNIFORM Jobs<Update> jobs, UNIFORM Keeping keeping, UNIFORM Rule rule, Fault fault) {
    if (fault.is_waiting()) return;
    const Update& job = jobs.of[blockIdx.y];
    FOR_EACH(thread, job.visits() * WARP) {
        const Index visit = thread / WARP, stored = job.stored(visit), row = job.row(visit);
        T total = 0;
        for (Index column = thread % WARP; stored >= 0 && column < job.width; column += WARP) {
            const T g = rule.clipped((T)job.grad.data[stored * job.width + column] * (T)rule.rescale);
            total += g * g;
        }
        total = across_lanes(total, WARP, Add());
        if (thread % WARP) continue;
        total = keeping.widened(job.per_row[row], MOST_ARRAYS) + total / greater<Index>(1, job.width);
        job.per_row[row] = keeping.narrowed(total, MOST_ARRAYS, row);
    }
}
