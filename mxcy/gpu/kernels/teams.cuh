// Sharing out the lines of an array, seen as (outer, length, inner), that run along its middle axis.

// A thread asks for this many values before it uses the first. As in teams.py.
constexpr int IN_HAND = 8;
// Left to itself, the compiler spends so many registers on addresses that too few loads are in flight.
constexpr int TEAM_BLOCKS = 4;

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

// One thread's share of a line. Past the last line it is empty.
struct Member {
    int width, rank;
    Index line, length, inner, start;

    __device__ Member(const Lines& lines, Index thread)
        : width(lines.width), rank(thread & (width - 1)), line(thread >> log2_of(width)),
          length(line < lines.count ? lines.length : 0), inner(lines.inner),
          start(inner == 1 ? line * lines.length : line / inner * lines.length * inner + line % inner) {}

    __device__ bool leads() const { return length && !rank; }
    __device__ bool has(Index step) const { return length && rank == (step & (width - 1)); }
};

// A member's values, which `load(at)` gives for a position in the array. The first handful is read only once.
template <typename Load> struct Share {
    const Member& own;
    const Load& load;

    struct Hand {
        decltype(load(0)) values[IN_HAND];
        int count;
        Index step;  // The first one's position in the line.
    } first;

    __device__ Share(const Member& own, const Load& load) : own(own), load(load), first(hand_at(own.rank)) {}

    __device__ Hand hand_at(Index step) const {
        Hand hand = {{}, (int)lesser<Index>(IN_HAND, (own.length - step + own.width - 1) >> log2_of(own.width)), step};
        if (hand.count <= 0) return hand;
        // The last value is repeated, since a branch around each load would keep them from overlapping.
        Index at = own.start + step * own.inner;
#pragma unroll
        for (int k = 0; k < IN_HAND; ++k) {
            hand.values[k] = load(at);
            at += k + 1 < hand.count ? own.width * own.inner : 0;
        }
        return hand;
    }

    template <typename Take> __device__ void by_hands(const Take& take) const {
        take(first);
        const int apart = IN_HAND * own.width;
        for (Index step = own.rank + apart; step < own.length; step += apart) take(hand_at(step));
    }

    // Call `visit(value, at, step)` with each value, and its position in the array and in the line.
    template <typename Visit> __device__ void each(const Visit& visit) const {
        by_hands([&](const Hand& hand) {
            Index at = own.start + hand.step * own.inner;
#pragma unroll
            for (int k = 0; k < IN_HAND; ++k, at += own.width * own.inner) {
                if (k < hand.count) visit(hand.values[k], at, hand.step + k * own.width);
            }
        });
    }

    // Return the sum of `term(value)` over the whole line.
    template <typename Term> __device__ double sum(const Term& term) const {
        double total = 0;
        by_hands([&](const Hand& hand) { total += sum_of(hand, term); });
        return across_team(total, own.width, Add());
    }

    __device__ double sum() const {
        return sum([](auto value) { return value; });
    }

    template <typename A> __device__ Powers<A> powers() const {
        A peak = LOWEST<A>;
        double total = 0;
        by_hands([&](const Hand& hand) {
            const A earlier = peak;
#pragma unroll
            for (int k = 0; k < IN_HAND; ++k) peak = k < hand.count ? fmax(peak, hand.values[k]) : peak;
            total = total * exp(earlier - peak) + sum_of(hand, [&](A value) { return exp(value - peak); });
        });
        const A highest = across_team(peak, own.width, [](A a, A b) { return fmax(a, b); });
        return {highest, across_team(total * exp(peak - highest), own.width, Add())};
    }

    template <typename Term> __device__ static auto sum_of(const Hand& hand, const Term& term) {
        decltype(term(hand.values[0])) total = 0;
#pragma unroll
        for (int k = 0; k < IN_HAND; ++k) total += k < hand.count ? term(hand.values[k]) : 0;
        return total;
    }
};
