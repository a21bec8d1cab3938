// Products whose scores stay in registers, in T. A warp owns STRIP rows of one matrix, and meets the rows of another a
// tile at a time, WIDTH features of them at once. A quad of 4 lanes shares two of the strip's rows, its halves.

constexpr int TILE = 64, STRIP = 16, OWN_ROWS = WARPS * STRIP;
typedef Pack<T, 4> Piece;

// Two narrow blocks fit into a multiprocessor's registers, and one works while the other waits at a barrier.
constexpr int TILE_BLOCKS = WIDTH * sizeof(T) <= 128 ? 2 : 1;

__device__ inline int quad() { return threadIdx.x % WARP / 4; }
__device__ inline int place_in_quad() { return threadIdx.x % 4; }
// Among the block's OWN_ROWS.
__device__ inline int strip_start() { return threadIdx.x / WARP * STRIP; }
__device__ inline int own_row(int half) { return strip_start() + 8 * half + quad(); }

// Return a * b + c to the whole warp. At [2 * half + j], the (16, 8) matrices `a` and `c` hold the row 8 * half +
// quad() and the column 2 * place_in_quad() + j. The (8, 8) matrix `b` holds those two rows of the column quad().
template <typename A> __device__ __noinline__ Pack<A, 4> multiply_add(Pack<A, 4> a, Pack<A, 2> b, Pack<A, 4> c) {
#pragma unroll
    for (int place = 0; place < 4; ++place) {
#pragma unroll
        for (int k = 0; k < 2; ++k) {
            A left[2], right[2];
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                left[i] = __shfl_sync(WHOLE_WARP, a.at[2 * i + k], 4 * quad() + place);
                right[i] = __shfl_sync(WHOLE_WARP, b.at[k], 4 * (2 * place_in_quad() + i) + place);
            }
#pragma unroll
            for (int i = 0; i < 4; ++i) c.at[i] = fma(left[i / 2], right[i % 2], c.at[i]);
        }
    }
    return c;
}

#ifdef HAS_TF32
template <int COUNT> struct Split {
    float high[COUNT], low[COUNT];

    __device__ Split(const float (&values)[COUNT]) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            high[i] = __uint_as_float((__float_as_uint(values[i]) + 0x1000) & ~0x1fffu);
            low[i] = values[i] - high[i];
        }
    }
};

// Three products of the factors' high and low bits keep 21 of float32's 24.
__device__ inline Pack<float, 4> multiply_add(Pack<float, 4> a, Pack<float, 2> b, Pack<float, 4> c) {
    const Split<4> left(a.at);
    const Split<2> right(b.at);
    multiply_add_tf32(c.at, left.low, right.high);
    multiply_add_tf32(c.at, left.high, right.low);
    multiply_add_tf32(c.at, left.high, right.high);
    return c;
}
#endif

// Out of line, since a kernel would otherwise hold dozens of copies, and take longer to compile.
__device__ __noinline__ Piece read_ragged(const T* at, Index count) {
    return {{at[0], count > 1 ? at[1] : 0, count > 2 ? at[2] : 0, count > 3 ? at[3] : 0}};
}

// What lies outside of it reads as zeros, and is not written.
struct Matrix {
    T* data;
    Index stride, rows, width;

    __device__ Piece read(Index row, Index column) const {
        if (row >= rows || column >= width) return {};
        const T* at = data + row * stride + column;
        const bool is_whole = column + 4 <= width && (Word)at % sizeof(Piece) == 0;
        return is_whole ? *(const Piece*)at : read_ragged(at, width - column);
    }

    __device__ void write(Index row, Index column, const Piece& piece) const {
        if (row >= rows) return;
        T* at = data + row * stride + column;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            if (column + i < width) at[i] = piece.at[i];
        }
    }
};

// A lane's share of its strip's scores for one tile.
struct Scores {
    T at[2][TILE / 4];

    __device__ static int column(int i) { return i / 2 * 8 + 2 * place_in_quad() + i % 2; }
    __device__ Piece pair_at(int i) const { return {{at[0][i], at[0][i + 1], at[1][i], at[1][i + 1]}}; }

    // Call `visit(half, i)` with each position in `at`.
    template <typename Visit> __device__ static void each(const Visit& visit) {
#pragma unroll
        for (int i = 0; i < TILE / 4; ++i) {
            visit(0, i);
            visit(1, i);
        }
    }
};

// A lane's share of WIDTH features of its strip: 8 neighbours among each 32.
struct Features {
    Piece at[2][WIDTH / 16];

    __device__ static int column(int i) { return i / 2 * 32 + 8 * place_in_quad() + i % 2 * 4; }

    __device__ Piece pair_at(int i, int k) const {
        return {{at[0][i].at[k], at[0][i + 1].at[k], at[1][i].at[k], at[1][i + 1].at[k]}};
    }

    // The block's rows start at `first`.
    __device__ void load(const Matrix& matrix, Index first, Index first_column) {
#pragma unroll
        for (int i = 0; i < WIDTH / 8; ++i) {
            at[i % 2][i / 2] = matrix.read(first + own_row(i % 2), first_column + column(i / 2));
        }
    }

    __device__ void store(const Matrix& matrix, Index first, Index first_column) const {
#pragma unroll
        for (int i = 0; i < WIDTH / 8; ++i) {
            matrix.write(first + own_row(i % 2), first_column + column(i / 2), at[i % 2][i / 2]);
        }
    }

    __device__ void scale(int half, T factor) {
#pragma unroll
        for (int i = 0; i < WIDTH / 4; ++i) at[half][i / 4].at[i % 4] *= factor;
    }
};

// For shared memory. The spare piece of each row spreads both ways of reading it over all banks.
struct Tile {
    static constexpr int PIECES = WIDTH / 4, ROUNDS = TILE * PIECES / THREADS;
    Piece at[TILE][PIECES + 1];

    // A thread's share of a tile, on its way from global memory.
    struct Fetched {
        Piece at[ROUNDS];
    };

    __device__ static int row_of(int round) { return threadIdx.x / PIECES + round * TILE / ROUNDS; }

    __device__ static Fetched fetch(const Matrix& matrix, Index first, Index first_column) {
        Fetched own;
#pragma unroll
        for (int round = 0; round < ROUNDS; ++round) {
            own.at[round] = matrix.read(first + row_of(round), first_column + threadIdx.x % PIECES * 4);
        }
        return own;
    }

    // The whole block calls this. It has a barrier at each end. The rows that it does not `keep(row)` become zeros.
    template <typename Keep> __device__ void put(const Fetched& own, const Keep& keep) {
        __syncthreads();
#pragma unroll
        for (int round = 0; round < ROUNDS; ++round) {
            at[row_of(round)][threadIdx.x % PIECES] = keep(row_of(round)) ? own.at[round] : Piece{};
        }
        __syncthreads();
    }

    __device__ void put(const Fetched& own) {
        put(own, [](int) { return true; });
    }

    // Add the inner products of the strip's rows with the tile's.
    __device__ void add_products(const Features& own, Scores& scores) const {
#pragma unroll
        for (int p = 0; p < WIDTH / 16; p += 2) {
#pragma unroll
            for (int i = 0; i < TILE / 4; i += 2) {
                const Piece* pieces = &at[4 * i + quad()][Features::column(p) / 4];
                const Piece even = pieces[0], odd = pieces[1];
                Piece c = scores.pair_at(i);
#pragma unroll
                for (int k = 0; k < 4; ++k) c = multiply_add(own.pair_at(p, k), {{even.at[k], odd.at[k]}}, c);
#pragma unroll
                for (int j = 0; j < 4; ++j) scores.at[j / 2][i + j % 2] = c.at[j];
            }
        }
    }

    // Add the tile's rows, times their weights. Tensor cores round towards zero, so they get no long sum.
    __device__ void add_rows(const Scores& weights, Features& sums) const {
#pragma unroll
        for (int p = 0; p < WIDTH / 16; p += 2) {
            Piece c[4] = {};
#pragma unroll
            for (int i = 0; i < TILE / 4; i += 2) {
                const Piece even = at[Scores::column(i)][4 * p + quad()];
                const Piece odd = at[Scores::column(i + 1)][4 * p + quad()];
#pragma unroll
                for (int k = 0; k < 4; ++k) c[k] = multiply_add(weights.pair_at(i), {{even.at[k], odd.at[k]}}, c[k]);
            }
#pragma unroll
            for (int j = 0; j < 16; ++j) sums.at[j % 4 / 2][p + j % 2].at[j / 4] += c[j / 4].at[j % 4];
        }
    }
};

// The score of what takes no part.
__device__ inline T ruled_out() { return __uint_as_float(0xff800000); }
__device__ inline T power_of(T score, T peak) { return exp2((score - peak) * (T)1.4426950408889634); }

// The softmax of a lane's two rows, over the tiles so far. A NaN may be lost in the peak, but reaches the total.
struct Softmax {
    T peak[2] = {LOWEST<T>, LOWEST<T>}, own_total[2] = {};

    // Turn scores into their powers. `shrink(half, factor)` has to scale what was summed with the earlier ones.
    template <typename Shrink> __device__ void take(Scores& scores, const Shrink& shrink) {
        T highest[2] = {peak[0], peak[1]}, sum[2] = {};
        Scores::each([&](int half, int i) { highest[half] = fmax(highest[half], scores.at[half][i]); });
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            highest[half] = across_lanes(highest[half], 4, [](T a, T b) { return fmax(a, b); });
            const T factor = power_of(peak[half], highest[half]);
            peak[half] = highest[half];
            own_total[half] *= factor;
            shrink(half, factor);
        }
        Scores::each([&](int half, int i) {
            sum[half] += scores.at[half][i] = power_of(scores.at[half][i], peak[half]);
        });
        own_total[0] += sum[0];
        own_total[1] += sum[1];
    }

    // The whole warp calls this.
    __device__ T total(int half) const { return across_lanes(own_total[half], 4, Add()); }
};
