// Sharing out the lines of an array, seen as (outer, length, inner), that run along its middle axis.

// `width` threads share each of the `count` lines: a power of two within a warp, or a whole block.
struct Lines {
    Index count, length, inner, width;
};

// Every thread of a block takes every turn, so that all of them meet at the shuffles and barriers.
#define FOR_EACH_MEMBER(thread, lines) FOR_EACH(thread, ceil_div((lines).count * (lines).width, THREADS) * THREADS)

// Combine the values of each `width` neighbouring threads, in a fixed order. All of them get the result.
template <typename A, typename Combine> __device__ inline A across_team(A value, Index width, const Combine& combine) {
    __shared__ A of_warps[WARPS];
    value = across_lanes(value, lesser<Index>(width, WARP), combine);
    if (width <= WARP) return value;
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warps[0];
    for (int warp = 1; warp < WARPS; ++warp) value = combine(value, of_warps[warp]);
    __syncthreads();
    return value;
}

// One thread's share of a line. Past the last line it is empty.
struct Member {
    Index line, rank, width, length, start, inner;

    __device__ Member(const Lines& lines, Index thread)
        : line(thread / lines.width), rank(thread % lines.width), width(lines.width),
          length(line < lines.count ? lines.length : 0),
          start(line / lines.inner * lines.length * lines.inner + line % lines.inner), inner(lines.inner) {}

    __device__ bool leads() const { return length && !rank; }

    // Call `visit(at, step)` with each value's position in the array and in the line.
    template <typename Visit> __device__ void each(const Visit& visit) const {
        for (Index step = rank; step < length; step += width) visit(start + step * inner, step);
    }

    // Return the sum of `term(at)` over the whole line.
    template <typename Term> __device__ double sum(const Term& term) const {
        double total = 0;
        each([&](Index at, Index) { total += term(at); });
        return across_team(total, width, Add());
    }
};
