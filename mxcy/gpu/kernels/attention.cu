// Attention in T. A block has OWN_ROWS queries of one head, or for the keys' gradients as many keys, and `blockIdx.y`
// chooses WIDTH features of the results. The weights are never stored.

#include "generator.cuh"
#include "tiles.cuh"

// A query's weights are exp(score - peak) * factor. `total` is the sum of each weight times its gradient.
struct Statistics {
    T peak, factor, total;
};

// The arrays are (example, position, head, feature).
struct Attention {
    const T *query, *key, *value;
    const Index* length;
    const T* bias;
    const Index* seed;
    const T* grad;
    Index heads, queries, keys, width, value_width, causal, bias_count;
    double scale, dropout;
};

// A bit for each position in a `Scores`.
struct Mask {
    unsigned bits;
    __device__ bool operator()(int half, int at) const { return bits >> (2 * at + half) & 1; }
};

// A block's share of one head of one example. The whole block calls the methods that take the start of a tile.
template <bool OWNS_KEYS> struct Share {
    const Attention& of;
    Tile& tile;
    Index example, head, first, valid;
    Matrix query, key, value, grad;

    __device__ Share(const Attention& all, Tile& tile) : of(all), tile(tile) {
        const Index shares = ceil_div(OWNS_KEYS ? of.keys : of.queries, OWN_ROWS), number = blockIdx.x / shares;
        example = number / of.heads;
        head = number % of.heads;
        first = blockIdx.x % shares * OWN_ROWS;
        valid = of.length ? of.length[example] : of.keys;
        query = part(of.query, of.queries, of.width);
        grad = part(of.grad, of.queries, of.value_width);
        key = part(of.key, of.keys, of.width);
        value = part(of.value, of.keys, of.value_width);
        key.rows = value.rows = valid;
    }

    __device__ Matrix part(const T* array, Index length, Index width) const {
        return {(T*)array + (example * length * of.heads + head) * width, of.heads * width, length, width};
    }

    __device__ Index query_number(Index i) const { return (example * of.queries + i) * of.heads + head; }

    __device__ Index seen_by(Index i) const { return of.causal ? lesser(valid, i + 1 + of.keys - of.queries) : valid; }
    __device__ bool sees(Index i, Index j) const { return i < of.queries && j < seen_by(i); }

    // Whether any of `count` own rows from `row` on meets one of the tile at `start`.
    __device__ bool meets(Index row, int count, Index start) const {
        const Index i = OWNS_KEYS ? start : row, j = OWNS_KEYS ? row : start;
        return i < of.queries && j < seen_by(i + (OWNS_KEYS ? TILE : count) - 1);
    }
    __device__ bool block_meets(Index start) const { return meets(first, OWN_ROWS, start); }
    __device__ bool strip_meets(Index start) const { return meets(first + strip_start(), STRIP, start); }

    __device__ Index query_at(Index start, int half, int at) const {
        return OWNS_KEYS ? start + Scores::column(at) : first + own_row(half);
    }
    __device__ Index key_at(Index start, int half, int at) const {
        return OWNS_KEYS ? first + own_row(half) : start + Scores::column(at);
    }

    template <typename Test> __device__ Mask where(Index start, const Test& test) const {
        unsigned bits = 0;
#pragma unroll 2
        for (int at = 0; at < TILE / 2; ++at) {
            bits |= unsigned(test(query_at(start, at % 2, at / 2), key_at(start, at % 2, at / 2))) << at;
        }
        return {bits};
    }

    __device__ Mask seen(Index start) const {
        if (!strip_meets(start)) return {0};
        constexpr int LAST = TILE / 4 - 1;
        const Index last_key = key_at(start, 1, LAST);
        if (sees(query_at(start, 0, 0), last_key) && sees(query_at(start, 1, LAST), last_key)) return {~0u};
        return where(start, [&](Index i, Index j) { return sees(i, j); });
    }

    __device__ Mask dropped(Index start) const {
        if (!of.seed || !strip_meets(start)) return {0};
        const Index seed = *of.seed;
        return where(start, [&](Index i, Index j) {
            return Generator(seed, query_number(i) * of.keys + j).unit() <= of.dropout;
        });
    }

    __device__ Scores products(const Matrix& of_queries, const Matrix& of_keys, Index start) const {
        Scores found = {};
        for (Index column = 0; column < of_keys.width; column += WIDTH) {
            tile.put(Tile::fetch(OWNS_KEYS ? of_queries : of_keys, start, column));
            if (!strip_meets(start)) continue;
            Features own;
            own.load(OWNS_KEYS ? of_keys : of_queries, first, column);
            tile.add_products(own, found);
        }
        return found;
    }

    __device__ Scores scores(Index start, Mask seen) const {
        Scores found = products(query, key, start);
        Scores::each([&](int half, int at) {
            found.at[half][at] = seen(half, at) ? found.at[half][at] * (T)of.scale : ruled_out();
        });
        if (!of.bias) return found;
        const T* bias = of.bias + example % of.bias_count * of.keys * of.queries;
        Scores::each([&](int half, int at) {
            const Index pair = key_at(start, half, at) * of.queries + query_at(start, half, at);
            found.at[half][at] += seen(half, at) ? bias[pair] : 0;
        });
        return found;
    }

    __device__ void drop(Mask dropped, Scores& values) const {
        if (!of.seed) return;
        const T factor = 1 / (1 - of.dropout);
        Scores::each([&](int half, int at) { values.at[half][at] *= dropped(half, at) ? 0 : factor; });
    }

    __device__ Scores weight_grads(Index start, Mask dropped) const {
        Scores found = products(grad, value, start);
        drop(dropped, found);
        return found;
    }

    // Turn scores into weights, and the weights' gradients into those of the products of queries and keys.
    template <typename Find>
    __device__ void differentiate(Mask seen, Scores& weights, Scores& grads, const Find& statistics_at) const {
        Scores::each([&](int half, int at) {
            T &weight = weights.at[half][at], &own_grad = grads.at[half][at];
            const Statistics found = statistics_at(half, at);
            weight = seen(half, at) ? power_of(weight, found.peak) * found.factor : 0;
            own_grad = seen(half, at) ? weight * (own_grad - found.total) * (T)of.scale : 0;
        });
    }

    __device__ void add_rows(const Scores& weights, const Matrix& rows, Index start, Features& sums) const {
        if (blockIdx.y * WIDTH >= rows.width) return;
        tile.put(Tile::fetch(rows, start, blockIdx.y * WIDTH));
        if (strip_meets(start)) tile.add_rows(weights, sums);
    }

    __device__ void store(const Features& sums, T* out, Index width) const {
        sums.store(part(out, OWNS_KEYS ? of.keys : of.queries, width), first, blockIdx.y * WIDTH);
    }
};

// A query that sees no key gives zeros.
__device__ inline T inverse_of(T total) { return total == 0 ? 0 : 1 / total; }

KERNEL_FOR(TILE_BLOCKS)
attend(UNIFORM Attention all, T* out) {
    __shared__ Tile tile;
    const Share<false> own(all, tile);
    Softmax softmax;
    Features sums = {};
    for (Index start = 0; own.block_meets(start); start += TILE) {
        Scores weights = own.scores(start, own.seen(start));
        softmax.take(weights, [&](int half, T factor) { sums.scale(half, factor); });
        own.drop(own.dropped(start), weights);
        own.add_rows(weights, own.value, start, sums);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) sums.scale(half, inverse_of(softmax.total(half)));
    own.store(sums, out, all.value_width);
}

KERNEL_FOR(TILE_BLOCKS)
query_gradient(UNIFORM Attention all, Statistics* statistics, T* query_grad) {
    __shared__ Tile tile;
    const Share<false> own(all, tile);
    Softmax softmax;
    T totals[2] = {};
    for (Index start = 0; own.block_meets(start); start += TILE) {
        const Mask seen = own.seen(start), dropped = own.dropped(start);
        Scores powers = own.scores(start, seen);
        softmax.take(powers, [&](int half, T factor) { totals[half] *= factor; });
        const Scores grads = own.weight_grads(start, dropped);
        Scores::each([&](int half, int at) {
            if (seen(half, at)) totals[half] += powers.at[half][at] * grads.at[half][at];
        });
    }
    Statistics found[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const T factor = inverse_of(softmax.total(half));
        found[half] = {softmax.peak[half], factor, across_lanes(totals[half], 4, Add()) * factor};
        const Index i = own.first + own_row(half);
        if (i < all.queries && !place_in_quad() && !blockIdx.y) statistics[own.query_number(i)] = found[half];
    }
    Features sums = {};
    for (Index start = 0; own.block_meets(start); start += TILE) {
        const Mask seen = own.seen(start), dropped = own.dropped(start);
        Scores weights = own.scores(start, seen), grads = own.weight_grads(start, dropped);
        own.differentiate(seen, weights, grads, [&](int half, int) { return found[half]; });
        own.add_rows(grads, own.key, start, sums);
    }
    own.store(sums, query_grad, all.width);
}

KERNEL_FOR(TILE_BLOCKS)
key_gradients(UNIFORM Attention all, const Statistics* statistics, T* key_grad, T* value_grad) {
    __shared__ Tile tile;
    __shared__ Statistics of_tile[TILE];
    const Share<true> own(all, tile);
    Features key_sums = {}, value_sums = {};
    for (Index start = 0; start < all.queries; start += TILE) {
        if (!own.block_meets(start)) continue;
        __syncthreads();
        if (threadIdx.x < TILE) {
            of_tile[threadIdx.x] = statistics[own.query_number(lesser(start + threadIdx.x, all.queries - 1))];
        }
        __syncthreads();
        const Mask seen = own.seen(start), dropped = own.dropped(start);
        Scores weights = own.scores(start, seen), grads = own.weight_grads(start, dropped);
        own.differentiate(seen, weights, grads, [&](int, int at) { return of_tile[Scores::column(at)]; });
        own.add_rows(grads, own.query, start, key_sums);
        own.drop(dropped, weights);
        own.add_rows(weights, own.grad, start, value_sums);
    }
    own.store(key_sums, key_grad, all.width);
    own.store(value_sums, value_grad, all.value_width);
}
