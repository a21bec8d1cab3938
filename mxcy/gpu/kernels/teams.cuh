// Sharing out the lines of an array, seen as (outer, length, inner), that run along its middle axis.

// A thread asks for this many values before it uses the first. As in teams.py.
constexpr int IN_HAND = 8;

// `width` threads share each of the `count` lines: a power of two, up to a whole block.
struct Lines {
    Index count, length, inner, width;
};

// Every thread of a block takes every turn, so that all of them meet at the shuffles and barriers.
#define FOR_EACH_MEMBER(thread, lines) FOR_EACH(thread, ceil_div((lines).count * (lines).width, THREADS) * THREADS)

// Combine the values of each `width` neighbouring threads, in a fixed order. All of them get the result.
template <typename A, typename Combine> __device__ inline A across_team(A value, int width, const Combine& combine) {
    __shared__ A of_warps[WARPS];
    value = across_lanes(value, lesser(width, WARP), combine);
    if (width <= WARP) return value;
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    const A* of_team = of_warps + (threadIdx.x & -width) / WARP;
    value = of_team[0];
    for (int warp = 1; warp < width / WARP; ++warp) value = combine(value, of_team[warp]);
    __syncthreads();
    return value;
}

// The sum of exp(value - peak) over a line. A NaN may be lost in the peak, but reaches the total.
template <typename A> struct Powers {
    A peak;
    double total;
};

// One thread's share of a line. Past the last line it is empty. `load(at)` reads at a position in the array.
struct Member {
    int width, rank;
    Index line, length, inner, start;

    __device__ Member(const Lines& lines, Index thread)
        : width(lines.width), rank(thread & (width - 1)), line(thread >> log2_of(width)),
          length(line < lines.count ? lines.length : 0), inner(lines.inner),
          start(inner == 1 ? line * lines.length : line / inner * lines.length * inner + line % inner) {}

    __device__ bool leads() const { return length && !rank; }
    __device__ bool has(Index step) const { return length && rank == (step & (width - 1)); }

    // Call `take(values, count, step)` with each handful of values. `step` is the first one's position in the line.
    template <typename Load, typename Take> __device__ void by_hands(const Load& load, const Take& take) const {
        for (Index step = rank; step < length; step += IN_HAND * width) {
            const int count = lesser<Index>(IN_HAND, (length - step + width - 1) >> log2_of(width));
            const Index at = start + step * inner, stride = width * inner;
            decltype(load(at)) values[IN_HAND] = {};
#pragma unroll
            for (int k = 0; k < IN_HAND; ++k) {
                if (k < count) values[k] = load(at + k * stride);
            }
            take(values, count, step);
        }
    }

    // Call `visit(value, at, step)` with each value, and its position in the array and in the line.
    template <typename Load, typename Visit> __device__ void each(const Load& load, const Visit& visit) const {
        by_hands(load, [&](const auto& values, int count, Index step) {
            const Index at = start + step * inner, stride = width * inner;
#pragma unroll
            for (int k = 0; k < IN_HAND; ++k) {
                if (k < count) visit(values[k], at + k * stride, step + k * width);
            }
        });
    }

    // Return the sum of `term(value)` over the whole line.
    template <typename Load, typename Term> __device__ double sum(const Load& load, const Term& term) const {
        double total = 0;
        each(load, [&](const auto& value, Index, Index) { total += term(value); });
        return across_team(total, width, Add());
    }

    template <typename Load> __device__ double sum(const Load& load) const {
        return sum(load, [](auto value) { return value; });
    }

    // The line is read once.
    template <typename A, typename Load> __device__ Powers<A> powers(const Load& load) const {
        A peak = LOWEST<A>;
        double total = 0;
        by_hands(load, [&](const auto& values, int count, Index) {
            const A earlier = peak;
            A sum = 0;
#pragma unroll
            for (int k = 0; k < IN_HAND; ++k) peak = k < count ? fmax(peak, values[k]) : peak;
#pragma unroll
            for (int k = 0; k < IN_HAND; ++k) sum += k < count ? exp(values[k] - peak) : 0;
            total = total * exp(earlier - peak) + sum;
        });
        const A highest = across_team(peak, width, [](A a, A b) { return fmax(a, b); });
        return {highest, across_team(total * exp(peak - highest), width, Add())};
    }
};
