// The best `k` values of each line, in order. Warps find those of runs of a line, and then runs are merged in pairs.
// The order of candidates is total, so the result does not depend on how a line is cut.

constexpr int SLOTS = 4;  // A warp holds SLOTS * WARP candidates.
constexpr Index LARGEST = 0x7fffffffffffffffLL;

struct alignas(16) Candidate {
    Index rank, position;

    __device__ bool beats(const Candidate& other) const {
        return rank < other.rank || (rank == other.rank && position < other.position);
    }

    __device__ Candidate of_lane(int lane) const {
        return {__shfl_sync(WHOLE_WARP, rank, lane), __shfl_sync(WHOLE_WARP, position, lane)};
    }
};

// An array seen as (outer, length, inner), with outer * inner lines.
struct Selection {
    Values data;
    Index lines, length, inner, k, ascending;

    __device__ Index locate(Index line, Index position, Index along) const {
        return (line / inner * along + position) * inner + line % inner;
    }

    // Map values to integers in the wanted order, with one place for NaN, and one for both zeros.
    __device__ Index rank_at(Index at) const {
        Index key;
        if (data.dtype > FLOAT16) {
            key = data.get<Index>(at);
        } else {
            const double value = data.get<double>(at);
            key = value != value ? LARGEST : value == 0 ? 0 : __double_as_longlong(value);
            if (key < 0) key ^= LARGEST;
        }
        return ascending ? key : ~key;
    }
};

// The sorted winners of each `span` values of every line, with room for `room` in each of the line's `count` runs.
struct Runs {
    Candidate* candidates;
    Index span, count, room;

    __device__ Candidate* of(Index line, Index run) const { return candidates + (line * count + run) * room; }

    __device__ Index filled(Index run, Index length) const {
        return lesser(room, greater<Index>(0, length - run * span));
    }
};

KERNEL select_runs(UNIFORM Selection job, Runs out) {
    const int lane = threadIdx.x % WARP;
    FOR_EACH(thread, job.lines * out.count * WARP) {
        const Index line = thread / WARP / out.count, run = thread / WARP % out.count;
        const Index start = job.locate(line, 0, job.length), end = lesser(job.length, (run + 1) * out.span);
        const Candidate none = {LARGEST, LARGEST};
        Candidate best[SLOTS] = {none, none, none, none}, bar = none;
        for (Index first = run * out.span; first < end; first += WARP) {
            const Index at = first + lane;
            const Candidate own = at < end ? Candidate{job.rank_at(start + at * job.inner), at} : none;
            unsigned waiting = __ballot_sync(WHOLE_WARP, own.beats(bar));
            if (!waiting) continue;
            for (; waiting; waiting &= waiting - 1) {
                const int giver = __ffs(waiting) - 1;
                const Candidate entering = {__shfl_sync(WHOLE_WARP, own.rank, giver), first + giver};
                const Candidate handed = best[SLOTS - 1].of_lane(greater(0, lane - 1));
#pragma unroll
                for (int slot = SLOTS - 1; slot >= 0; --slot) {
                    const Candidate above = slot ? best[greater(0, slot - 1)] : lane ? handed : entering;
                    if (entering.beats(best[slot])) best[slot] = entering.beats(above) ? above : entering;
                }
            }
            bar = best[SLOTS - 1].of_lane((out.room - 1) / SLOTS);
        }
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot) {
            if (lane * SLOTS + slot < out.room) out.of(line, run)[lane * SLOTS + slot] = best[slot];
        }
    }
}

// A candidate moves back by as many places as there are better ones in the other run of its pair.
KERNEL merge_runs(UNIFORM Selection job, Runs in, Runs out) {
    FOR_EACH(item, job.lines * in.count * in.room) {
        const Index place = item % in.room, run = item / in.room % in.count, line = item / in.room / in.count;
        if (place >= in.filled(run, job.length)) continue;
        const Candidate own = in.candidates[item];
        Index better = 0, end = in.filled(run ^ 1, job.length);
        while (better < end) {
            const Index middle = (better + end) / 2;
            if (in.of(line, run ^ 1)[middle].beats(own)) better = middle + 1;
            else end = middle;
        }
        if (place + better < out.room) out.of(line, run / 2)[place + better] = own;
    }
}

KERNEL write_winners(UNIFORM Selection job, Runs in, Values values, Index* positions) {
    FOR_EACH(item, job.lines * job.k) {
        const Index line = item / job.k, position = in.candidates[item].position;
        const Index from = job.locate(line, position, job.length), to = job.locate(line, item % job.k, job.k);
        positions[to] = position;
        if (values.dtype > FLOAT16) values.set(to, job.data.get<Index>(from));
        else values.set(to, job.data.get<double>(from));
    }
}

KERNEL convert_exactly(Index count, const Index* indices, Values out, Fault fault) {
    FOR_EACH(at, count) {
        out.set(at, indices[at]);
        if (out.get<double>(at) != (double)indices[at]) fault.report(0, at, indices[at]);
    }
}
