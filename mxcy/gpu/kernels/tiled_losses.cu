// The softmax cross-entropy of a product of at most WIDTH features, whose scores never leave the registers.
// A block has OWN_ROWS of one factor, and the run `blockIdx.y` of the other's rows. Each run has results of its own.

#include "tiles.cuh"

struct Product {
    Matrix data, weight;
    const Index* labels;
    const T* bias;
    double smoothing;
};

// What a run of classes gives for one example. `picked` is the label's score, if that is among them.
struct Partial {
    T peak, total, picked, sum;
};

// An example's probabilities are exp(score - normalizer). `aim` is its label's place among the block's rows.
struct alignas(16) Example {
    T normalizer, grad;
    int aim, is_padding;
};

// Return -1 if a label is not among the `count` classes from `first` on.
__device__ inline int place_among(int count, Index first, Index label) {
    return (Word)(label - first) < count ? label - first : -1;
}

// Fill `partials`, of (runs, examples). With MIXES, `mixed` gets the sums of the classes' rows times the powers.
template <bool MIXES> __device__ inline void sweep_classes(const Product& of, Index run, Partial* partials, T* mixed) {
    __shared__ Tile tile;
    __shared__ T biases[2][TILE];
    const Index first = (Index)blockIdx.x * OWN_ROWS, rows = of.data.rows, width = of.data.width;
    const Index begin = blockIdx.y * run, end = lesser(begin + run, of.weight.rows);
    Features own, sums = {};
    own.load(of.data, first, 0);
    Index labels[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) labels[half] = of.labels[lesser(first + own_row(half), rows - 1)];
    Softmax softmax;
    T picked[2] = {}, sum[2] = {};
    Tile::Fetched next;
    T next_bias;
    const auto fetch = [&](Index start) {
        const Index at = start + threadIdx.x % TILE;
        next = Tile::fetch(of.weight, start, 0);
        next_bias = at >= end ? ruled_out() : of.bias ? of.bias[at] : 0;
    };
    fetch(begin);
    for (Index start = begin; start < end; start += TILE) {
        // Two take turns, since slower warps may still read the last tile's.
        T* bias = biases[start / TILE % 2];
        if (threadIdx.x < TILE) bias[threadIdx.x] = next_bias;
        tile.put(next);
        fetch(start + TILE);
        if (first + strip_start() >= rows) continue;
        Scores scores = {};
        tile.add_products(own, scores);
        Scores::each([&](int half, int i) { scores.at[half][i] += bias[Scores::column(i)]; });
        const int aims[2] = {place_among(TILE, start, labels[0]), place_among(TILE, start, labels[1])};
        if (of.smoothing || aims[0] >= 0 || aims[1] >= 0) {
            const int count = lesser<Index>(TILE, end - start);
            Scores::each([&](int half, int i) {
                if (Scores::column(i) == aims[half]) picked[half] = scores.at[half][i];
                if (Scores::column(i) < count) sum[half] += scores.at[half][i];
            });
        }
        softmax.take(scores, [&](int half, T factor) { sums.scale(half, factor); });
        if (MIXES) tile.add_rows(scores, sums);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const Partial found = {softmax.peak[half], softmax.total(half), across_lanes(picked[half], 4, Add()),
                               across_lanes(sum[half], 4, Add())};
        const Index row = first + own_row(half);
        if (row < rows && !place_in_quad()) partials[blockIdx.y * rows + row] = found;
    }
    if (MIXES) sums.store({mixed + blockIdx.y * rows * width, width, rows, width}, first, 0);
}

KERNEL_FOR(TILE_BLOCKS)
score_classes(UNIFORM Product of, Index run, Partial* partials, T* mixed) {
    sweep_classes<false>(of, run, partials, mixed);
}

KERNEL_FOR(TILE_BLOCKS)
mix_classes(UNIFORM Product of, Index run, Partial* partials, T* mixed) {
    sweep_classes<true>(of, run, partials, mixed);
}

__device__ inline Partial joined(const Partial* partials, Index runs, Index rows, Index row) {
    T peak = LOWEST<T>;
    double total = 0, picked = 0, sum = 0;
    for (Index run = 0; run < runs; ++run) peak = fmax(peak, partials[run * rows + row].peak);
    for (Index run = 0; run < runs; ++run) {
        const Partial part = partials[run * rows + row];
        total += part.total * power_of(part.peak, peak);
        picked += part.picked;
        sum += part.sum;
    }
    return {peak, (T)total, (T)picked, (T)sum};
}

KERNEL write_losses(UNIFORM Product of, Index runs, const Partial* partials, T* losses, T* normalizers) {
    FOR_EACH(row, of.data.rows) {
        const Partial found = joined(partials, runs, of.data.rows, row);
        const T spread = of.smoothing ? of.smoothing * (found.picked - (double)found.sum / of.weight.rows) : 0;
        losses[row] = of.labels[row] < 0 ? 0 : log(found.total) + (found.peak - found.picked) + spread;
        if (normalizers) normalizers[row] = found.peak + log(found.total);
    }
}

// Of the losses' sum. `weight_sum` is the sum of the classes' rows, which only smoothing needs.
KERNEL write_data_grad(UNIFORM Product of, Index runs, const Partial* partials, const T* mixed, const T* normalizers,
                       const T* weight_sum, T* data_grad) {
    const Index rows = of.data.rows, width = of.data.width;
    FOR_EACH(at, rows * width) {
        const Index row = at / width, column = at - row * width, label = of.labels[row];
        T error = 0;
        for (Index run = 0; run < runs; ++run) {
            error += mixed[run * rows * width + at] * power_of(partials[run * rows + row].peak, normalizers[row]);
        }
        if (of.smoothing) error -= (T)(of.smoothing / of.weight.rows) * weight_sum[column];
        data_grad[at] = label < 0 ? 0 : error - (T)(1 - of.smoothing) * of.weight.data[label * width + column];
    }
}

// Each run's gradients are (classes, width) and (classes,).
KERNEL_FOR(TILE_BLOCKS)
sweep_examples(UNIFORM Product of, Index run, const T* grad, const T* normalizers, T* weight_grads, T* bias_grads) {
    __shared__ Tile tile;
    __shared__ Example of_tiles[2][TILE];
    const Index first = (Index)blockIdx.x * OWN_ROWS, classes = of.weight.rows, width = of.weight.width;
    const Index begin = blockIdx.y * run, end = lesser(begin + run, of.data.rows);
    const T spread = of.smoothing / classes, aimed = 1 - of.smoothing + spread;
    Features own, sums = {};
    own.load(of.weight, first, 0);
    T bias[2] = {}, bias_sums[2] = {};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        if (of.bias) bias[half] = of.bias[lesser(first + own_row(half), classes - 1)];
    }
    Tile::Fetched next;
    Index next_label;
    T next_normalizer, next_grad;
    const auto fetch = [&](Index start) {
        const Index at = lesser(start + threadIdx.x % TILE, end - 1);
        next = Tile::fetch(of.data, start, 0);
        next_label = of.labels[at], next_normalizer = normalizers[at], next_grad = grad[at];
    };
    fetch(begin);
    for (Index start = begin; start < end; start += TILE) {
        Example* of_tile = of_tiles[start / TILE % 2];
        if (threadIdx.x < TILE) {
            Example example = {next_normalizer, next_grad, place_among(OWN_ROWS, first, next_label), false};
            if (next_label < 0 || start + threadIdx.x >= end) example = {-ruled_out(), 0, -1, true};
            of_tile[threadIdx.x] = example;
        }
        tile.put(next, [&](int row) { return !of_tile[row].is_padding; });
        fetch(start + TILE);
        if (first + strip_start() >= classes) continue;
        Scores errors = {};
        tile.add_products(own, errors);
        T of_biases[2] = {};
        Scores::each([&](int half, int i) {
            const Example example = of_tile[Scores::column(i)];
            const T target = example.aim == own_row(half) ? aimed : spread;
            T& error = errors.at[half][i];
            of_biases[half] += error = (power_of(error + bias[half], example.normalizer) - target) * example.grad;
        });
        bias_sums[0] += of_biases[0];
        bias_sums[1] += of_biases[1];
        tile.add_rows(errors, sums);
    }
    sums.store({weight_grads + blockIdx.y * classes * width, width, classes, width}, first, 0);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const T total = across_lanes(bias_sums[half], 4, Add());
        const Index row = first + own_row(half);
        if (row < classes && !place_in_quad()) bias_grads[blockIdx.y * classes + row] = of.bias ? total : 0;
    }
}
