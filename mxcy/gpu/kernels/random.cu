// Sampling.

#include "generator.cuh"
#include "parts.cuh"

// A seed, or where one lies. A graph has its arguments built in, so the host puts each run's seeds into memory.
struct Seed {
    const Index* stored;
    Index given;

    __device__ operator Index() const { return stored ? *stored : given; }
};

__device__ inline bool are_valid(Index kind, double a, double b) {
    if (!is_finite(a) || !is_finite(b)) return false;
    if (kind == UNIFORM_REAL) return a <= b;
    if (kind == NORMAL) return b >= 0;
    if (kind == GAMMA) return a > 0 && b > 0;
    if (kind == EXPONENTIAL) return a > 0;
    return kind == NEGATIVE_BINOMIAL ? a > 0 && b > 0 && b <= 1 : a >= 0 && b >= 0;
}

__device__ inline double rounded(double value, Index dtype) {
    return dtype == FLOAT64 ? value : dtype == FLOAT32 ? (float)value : (float)Half((float)value);
}

// One number, or if there are `values`, one for each run of draws.
struct Parameter {
    Values values;
    double number;

    __device__ double of(Index draw, Index run) const { return values.data ? values.get<double>(draw / run) : number; }
};

KERNEL draw(Seed seed, Index kind, Parameter first, Parameter second, Index run, Index count, Values out,
            Fault fault) {
    FOR_EACH(at, count) {
        const double a = first.of(at, run), b = second.of(at, run);
        Generator generator(seed, at);
        double value = 0;
        if (!are_valid(kind, a, b)) fault.report(a, at, __double_as_longlong(b));
        else if (kind == NORMAL && out.dtype != FLOAT64) value = a + b * generator.normal<float>();
        else value = rounded(generator.draw(kind, a, b), out.dtype);
        // What rounds up to the upper bound goes to the lower one, which rounding reaches from one side only.
        const bool is_outside = value < rounded(a, out.dtype) || value >= rounded(b, out.dtype);
        out.set(at, kind == UNIFORM_REAL && is_outside ? a : value);
    }
}

KERNEL dropout_mask(Seed seed, double p, Index count, Values out) {
    const double kept = 1 / (1 - p);
    FOR_EACH(at, count) out.set(at, Generator(seed, at).unit() > p ? kept : 0);
}

KERNEL draw_integers(Seed seed, Index low, Index last, Index count, Values out) {
    // A range of 0 stands for all 2 ** 64. Below `uneven`, the words would favour some values.
    const Word range = (Word)last - (Word)low + 1, uneven = range ? (0 - range) % range : 0;
    FOR_EACH(at, count) {
        Generator generator(seed, at);
        Word bits = generator.bits();
        while (bits < uneven) bits = generator.bits();
        out.set(at, (Index)(low + (range ? bits % range : bits)));
    }
}

// A block has one row. Its last bound is 0 if it cannot be drawn from.
KERNEL sum_weights(Values weights, Index rows, Index classes, double* bounds, Fault fault) {
    for (Index row = blockIdx.x; row < rows; row += gridDim.x) {
        double carried = 0, total;
        for (Index at = threadIdx.x; at - threadIdx.x < classes; at += THREADS) {
            const double given = at < classes ? weights.get<double>(row * classes + at) : 0;
            const double weight = given >= 0 ? given : __longlong_as_double(-1LL);  // NaN, which spoils the total.
            const double bound = carried + sum_before(weight, total) + weight;
            carried += total;
            if (at < classes - 1) bounds[row * classes + at] = bound;
        }
        if (threadIdx.x) continue;
        const bool is_valid = carried > 0 && is_finite(carried);
        bounds[(row + 1) * classes - 1] = is_valid ? carried : 0;
        if (!is_valid) fault.report(0, row, classes);
    }
}

KERNEL draw_classes(Seed seed, Values weights, const double* bounds, Index rows, Index classes, Index draws,
                    Values out, Values logarithms, Fault fault) {
    FOR_EACH(at, rows * draws) {
        const Index first = at / draws * classes;
        const double total = bounds[first + classes - 1];
        Generator generator(seed, at);
        Index found;
        // The bounds are rounded sums, so once in a long while they lead to a class that has no weight.
        do {
            const double target = generator.unit() * total;
            found = 0;
            for (Index end = classes - 1; found < end;) {
                const Index middle = (found + end) / 2;
                if (bounds[first + middle] <= target) found = middle + 1;
                else end = middle;
            }
        } while (total > 0 && weights.get<double>(first + found) == 0);
        out.set(at, found);
        if (out.get<double>(at) != (double)found) fault.report(0, found, out.dtype);
        if (logarithms.data) logarithms.set(at, log(weights.get<double>(first + found)));
    }
}
