// Attention in T. A warp has one query, or for the keys' gradients one key. The weights are never stored.

#include "generator.cuh"

// A query's weights are exp(score - peak) * factor. `total` is the sum of each weight times its gradient.
struct Statistics {
    T peak, factor, total;
};

// Queries and keys are numbered by example, position and head, as they lie in memory.
struct Attention {
    const T *query, *key, *value;
    const Index* length;
    const T* bias;
    const Index* seed;
    const T* grad;
    Index batch, heads, queries, keys, width, value_width, causal, bias_count;
    double scale, dropout;
};

__device__ inline T inner_product(const T* a, const T* b, Index count) {
    T total = 0;
    for (Index i = 0; i < count; ++i) total += a[i] * b[i];
    return total;
}

// One head of one example.
struct Head {
    const Attention& of;
    Index example, head;

    // `row` is the number of a query or a key, of which each example has `length`.
    __device__ Head(const Attention& all, Index row, Index length)
        : of(all), example(row / all.heads / length), head(row % all.heads) {}

    __device__ Index query(Index i) const { return (example * of.queries + i) * of.heads + head; }
    __device__ Index key(Index j) const { return (example * of.keys + j) * of.heads + head; }

    __device__ Index seen_by(Index i) const {
        const Index valid = of.length ? of.length[example] : of.keys;
        return of.causal ? lesser(valid, i + 1 + of.keys - of.queries) : valid;
    }

    __device__ T score(Index i, Index j) const {
        const T product = inner_product(of.query + query(i) * of.width, of.key + key(j) * of.width, of.width);
        const T bias = of.bias ? of.bias[(example % of.bias_count * of.keys + j) * of.queries + i] : 0;
        return product * (T)of.scale + bias;
    }

    __device__ T kept(Index i, Index j) const {
        if (!of.seed) return 1;
        return Generator(*of.seed, query(i) * of.keys + j).unit() > of.dropout ? 1 / (1 - of.dropout) : 0;
    }

    __device__ T weight(Index i, Index j, const Statistics& found) const {
        return j < seen_by(i) ? exp(score(i, j) - found.peak) * found.factor : 0;
    }

    __device__ T weight_grad(Index i, Index j) const {
        const Index width = of.value_width;
        return inner_product(of.grad + query(i) * width, of.value + key(j) * width, width) * kept(i, j);
    }

    __device__ T product_grad(Index i, Index j, const Statistics& found) const {
        return j < seen_by(i) ? weight(i, j, found) * (weight_grad(i, j) - found.total) * (T)of.scale : 0;
    }

    // The whole warp calls this.
    __device__ Statistics statistics(Index i) const {
        const Index seen = seen_by(i), lane = threadIdx.x % WARP;
        T peak = -3e38f, sum = 0, total = 0;
        for (Index j = lane; j < seen; j += WARP) peak = greater(score(i, j), peak);
        peak = across_lanes(peak, WARP, [](T a, T b) { return greater(a, b); });
        for (Index j = lane; j < seen; j += WARP) {
            const T power = exp(score(i, j) - peak);
            sum += power;
            if (of.grad) total += power * weight_grad(i, j);
        }
        sum = across_lanes(sum, WARP, Add());
        const T factor = sum == 0 ? 0 : 1 / sum;
        return {peak, factor, across_lanes(total, WARP, Add()) * factor};
    }
};

// Set `out` to the sum of `weight(at) * row(at)` below `count`. Each lane finds one weight, and adds up one column.
template <typename Weight, typename Row>
__device__ inline void mix(T* out, Index width, Index count, const Weight& weight, const Row& row) {
    const Index lane = threadIdx.x % WARP;
    for (Index column = lane; column < width; column += WARP) out[column] = 0;
    for (Index first = 0; first < count; first += WARP) {
        const T own = first + lane < count ? weight(first + lane) : 0;
        for (Index column = lane; column - lane < width; column += WARP) {
            T total = 0;
            for (int step = 0; step < lesser<Index>(WARP, count - first); ++step) {
                const T factor = __shfl_sync(WHOLE_WARP, own, step);
                if (column < width) total += factor * row(first + step)[column];
            }
            if (column < width) out[column] += total;
        }
    }
}

KERNEL attend(UNIFORM Attention all, T* out) {
    FOR_EACH(thread, all.batch * all.queries * all.heads * WARP) {
        const Index row = thread / WARP, i = row / all.heads % all.queries;
        const Head own(all, row, all.queries);
        const Statistics found = own.statistics(i);
        mix(out + row * all.value_width, all.value_width, own.seen_by(i),
            [&](Index j) { return own.weight(i, j, found) * own.kept(i, j); },
            [&](Index j) { return all.value + own.key(j) * all.value_width; });
    }
}

KERNEL query_gradient(UNIFORM Attention all, Statistics* statistics, T* query_grad) {
    FOR_EACH(thread, all.batch * all.queries * all.heads * WARP) {
        const Index row = thread / WARP, i = row / all.heads % all.queries;
        const Head own(all, row, all.queries);
        const Statistics found = own.statistics(i);
        if (thread % WARP == 0) statistics[row] = found;
        mix(query_grad + row * all.width, all.width, own.seen_by(i),
            [&](Index j) { return own.product_grad(i, j, found); },
            [&](Index j) { return all.key + own.key(j) * all.width; });
    }
}

KERNEL key_gradients(UNIFORM Attention all, const Statistics* statistics, T* key_grad, T* value_grad) {
    FOR_EACH(thread, all.batch * all.keys * all.heads * WARP) {
        const Index row = thread / WARP, j = row / all.heads % all.keys;
        const Head own(all, row, all.keys);
        mix(key_grad + row * all.width, all.width, all.queries,
            [&](Index i) { return own.product_grad(i, j, statistics[own.query(i)]); },
            [&](Index i) { return all.query + own.query(i) * all.width; });
        mix(value_grad + row * all.value_width, all.value_width, all.queries,
            [&](Index i) { return own.weight(i, j, statistics[own.query(i)]) * own.kept(i, j); },
            [&](Index i) { return all.grad + own.query(i) * all.value_width; });
    }
}
