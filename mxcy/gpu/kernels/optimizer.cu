// The optimizers' rules on many tables of T, dense or lazily. A thread has LANES neighbouring values of one row.

#include "parts.cuh"

// In the order of `ops.optimizer.STATE_COUNTS`.
enum { SGD, MOMENTUM, ADAM, ADAGRAD, GROUP_ADAGRAD, FTRL };
typedef Work<T> Real;
typedef Pack<T, LANES> Piece;

struct Rule {
    Index kind;
    double rescale, clip;  // The limit is infinite when off.
    double constants[3];

    __device__ Real clipped(Real g) const { return g > (Real)clip ? (Real)clip : g < -(Real)clip ? -(Real)clip : g; }
};

struct Update {
    T *weight, *first, *second;
    Table<T> grad;
    Index width, is_lazy;
    double rate, decay;

    // The rows that are visited: those that the gradient stores, or all.
    __device__ Index visits() const { return is_lazy ? *grad.count : grad.rows; }
    __device__ Index row(Index visit) const { return is_lazy ? grad.indices[visit] : visit; }
    __device__ Index stored(Index visit) const { return is_lazy ? visit : grad.locate(visit); }
};

// `x` and `y` are the states. GROUP_ADAGRAD's has been brought up to date before.
__device__ inline void step(const Rule& rule, Real rate, Real decay, Real g, Real& w, Real& x, Real& y) {
    const Real a = rule.constants[0], b = rule.constants[1], c = rule.constants[2];
    // Adam alone adds the decay before it clips.
    g = rule.clipped(rule.kind == ADAM ? g * (Real)rule.rescale + decay * w : g * (Real)rule.rescale);
    if (rule.kind == SGD) {
        w -= rate * (g + decay * w);
    } else if (rule.kind == MOMENTUM) {
        x = a * x - rate * (g + decay * w);
        w += x;
    } else if (rule.kind == ADAM) {
        x = a * x + (Real)(1 - rule.constants[0]) * g;
        y = b * y + (Real)(1 - rule.constants[1]) * g * g;
        w -= rate * x / (sqrt(y) + c);
    } else if (rule.kind == FTRL) {
        const Real root = sqrt(y + g * g);
        x += g - (root - sqrt(y)) * w / rate;
        y += g * g;
        w = fabs(x) <= a ? 0 : (copysign(a, x) - x) / ((b + root) / rate + decay);
    } else {
        // Epsilon sits under the root, as in MXNet; PyTorch adds it outside.
        if (rule.kind == ADAGRAD) x += g * g;
        w -= rate * (g / sqrt(x + a) + decay * w);
    }
}

KERNEL update(UNIFORM Jobs<Update> jobs, UNIFORM Rule rule, Fault fault) {
    if (fault.is_waiting()) return;
    const Update& job = jobs.of[blockIdx.y];
    const Index pieces = job.width / LANES;
    const bool has_first = job.first && rule.kind != GROUP_ADAGRAD;
    FOR_EACH(item, job.visits() * pieces) {
        const Index visit = item / pieces, column = (item - visit * pieces) * LANES;
        const Index stored = job.stored(visit), row = job.row(visit), at = row * job.width + column;
        Piece grad = {}, first = {}, second = {};
        if (stored >= 0) grad = *(const Piece*)(job.grad.data + stored * job.width + column);
        Piece weight = *(const Piece*)(job.weight + at);
        if (has_first) first = *(const Piece*)(job.first + at);
        if (job.second) second = *(const Piece*)(job.second + at);
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            Real w = weight.at[lane], x = rule.kind == GROUP_ADAGRAD ? job.first[row] : first.at[lane];
            Real y = second.at[lane];
            step(rule, job.rate, job.decay, grad.at[lane], w, x, y);
            weight.at[lane] = w;
            first.at[lane] = x;
            second.at[lane] = y;
        }
        *(Piece*)(job.weight + at) = weight;
        if (has_first) *(Piece*)(job.first + at) = first;
        if (job.second) *(Piece*)(job.second + at) = second;
    }
}

// GROUP_ADAGRAD's history gets the mean of each row's squared gradient. A warp has one row.
KERNEL add_mean_squares(UNIFORM Jobs<Update> jobs, UNIFORM Rule rule, Fault fault) {
    if (fault.is_waiting()) return;
    const Update& job = jobs.of[blockIdx.y];
    FOR_EACH(thread, job.visits() * WARP) {
        const Index visit = thread / WARP, stored = job.stored(visit), row = job.row(visit);
        Real total = 0;
        for (Index column = thread % WARP; stored >= 0 && column < job.width; column += WARP) {
            const Real g = rule.clipped((Real)job.grad.data[stored * job.width + column] * (Real)rule.rescale);
            total += g * g;
        }
        total = across_lanes(total, WARP, Add());
        if (thread % WARP == 0) job.first[row] = (Real)job.first[row] + total / greater<Index>(1, job.width);
    }
}
