// Finding rows and entries in sparse arrays, whose numbers only the device knows.

// Return the first position from `first` to `end` whose value is at least `value`, or `end`.
__device__ inline Index lower_bound(const Index* ascending, Index first, Index end, Index value) {
    while (first < end) {
        const Index middle = first + (end - first) / 2;
        if (ascending[middle] < value) first = middle + 1;
        else end = middle;
    }
    return first;
}

// The rows of a dense array, which has no `indices`, or of a row_sparse one.
template <typename A> struct Table {
    const A* data;
    const Index* indices;
    const Index* count;
    Index rows;

    // Return where a row is stored, or -1. A `guess` that is right spares the search.
    __device__ Index locate(Index row, Index guess = 0) const {
        if (!indices || row < 0 || *count == rows) return row;
        const Index at = guess < *count && indices[guess] == row ? guess : lower_bound(indices, 0, *count, row);
        return at < *count && indices[at] == row ? at : -1;
    }
};

// The stored places of a CSR matrix. Those of a row_sparse array count as one line, and have no `indptr`.
struct Pattern {
    Index* count;
    Index* indptr;
    Index* indices;
    Index lines;

    __device__ Index start(Index line) const { return indptr ? indptr[line] : line ? *count : 0; }

    // The guess is right where all lines have one length, as in most click logs.
    __device__ Index line_of(Index entry) const {
        if (!indptr) return 0;
        const Index guess = lesser<Index>((entry + 0.5) * lines / *count, lines - 1);
        if (indptr[guess] > entry) return lower_bound(indptr, 1, guess, entry + 1) - 1;
        return indptr[guess + 1] > entry ? guess : lower_bound(indptr, guess + 1, lines, entry + 1) - 1;
    }

    // Return where an index is in a line, or where it would be.
    __device__ Index rank(Index line, Index index) const {
        return lower_bound(indices, start(line), start(line + 1), index);
    }

    __device__ Index find(Index line, Index index) const {
        const Index at = rank(line, index);
        return at < start(line + 1) && indices[at] == index ? at : -1;
    }

    __device__ void set_start(Index line, Index entry) const {
        if (indptr) indptr[line] = entry;
        if (line == lines) *count = entry;
    }
};

// One use of an id in a batch. A grouped array holds them in the order of the ids, and then of the positions.
struct alignas(16) Occurrence {
    unsigned group, row, position, unused;
};

// Return the sum of the values of the block's earlier threads, and set `total` to that of all.
template <typename A> __device__ inline A sum_before(A value, A& total) {
    __shared__ A of_warps[WARPS];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    A through = value;
    for (int distance = 1; distance < WARP; distance *= 2) {
        const A earlier = __shfl_up_sync(WHOLE_WARP, through, distance);
        if (lane >= distance) through += earlier;
    }
    if (lane == WARP - 1) of_warps[warp] = through;
    __syncthreads();
    total = 0;
    for (int other = 0; other < WARPS; ++other) {
        if (other == warp) through += total;
        total += of_warps[other];
    }
    __syncthreads();
    return through - value;
}
