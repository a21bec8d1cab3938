// The best `k` of T in each line, in order. Warps find those of runs of a line, and then runs are merged in pairs.
// The order of candidates is total, so the result does not depend on how a line is cut.

constexpr int IN_FLIGHT = 4;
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
    const T* data;
    Index lines, length, inner, k, ascending;

    __device__ Index locate(Index line, Index position, Index along) const {
        return (line / inner * along + position) * inner + line % inner;
    }

    // Map values to integers in the wanted order, with one place for NaN, and one for both zeros.
    __device__ Index rank_of(Index value) const { return ascending ? value : ~value; }
    __device__ Index rank_of(float value) const { return rank_of((double)value); }
    __device__ Index rank_of(double value) const {
        const Index key = value != value ? LARGEST : value == 0 ? 0 : __double_as_longlong(value);
        return rank_of(key < 0 ? key ^ LARGEST : key);
    }

    // Those of the line at `start`, a warp apart from `position` on. What lies past `last` repeats that.
    __device__ void read_ranks(Index start, Index position, Index last, Index* ranks) const {
        T values[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            values[k] = data[start + lesser(position + k * WARP, last) * inner];
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) ranks[k] = rank_of(values[k]);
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
        for (Index first = run * out.span; first < end; first += IN_FLIGHT * WARP) {
            Index ranks[IN_FLIGHT];
            job.read_ranks(start, first + lane, end - 1, ranks);
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; ++k) {
                const Index at = first + k * WARP + lane;
                const Candidate own = at < end ? Candidate{ranks[k], at} : none;
                for (unsigned waiting = __ballot_sync(WHOLE_WARP, own.beats(bar)); waiting;) {
                    const int giver = __ffs(waiting) - 1;
                    const Candidate entering = {__shfl_sync(WHOLE_WARP, own.rank, giver), at - lane + giver};
                    const Candidate handed = best[SLOTS - 1].of_lane(greater(0, lane - 1));
#pragma unroll
                    for (int slot = SLOTS - 1; slot >= 0; --slot) {
                        const Candidate above = slot ? best[greater(0, slot - 1)] : lane ? handed : entering;
                        if (entering.beats(best[slot])) best[slot] = entering.beats(above) ? above : entering;
                    }
                    waiting &= waiting - 1;
                    // With few places, raising the bar at once turns most of those that wait away.
                    if (waiting && out.room > WARP / 2) continue;
                    bar = best[SLOTS - 1];
                    if (out.room == 1) bar = best[0];
                    bar = bar.of_lane((out.room - 1) / SLOTS);
                    waiting &= __ballot_sync(WHOLE_WARP, own.beats(bar));
                }
            }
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

KERNEL write_winners(UNIFORM Selection job, Runs in, T* values, Index* positions) {
    FOR_EACH(item, job.lines * job.k) {
        const Index line = item / job.k, position = in.candidates[item].position;
        const Index from = job.locate(line, position, job.length), to = job.locate(line, item % job.k, job.k);
        positions[to] = position;
        values[to] = job.data[from];
    }
}

KERNEL convert_exactly(Index count, const Index* indices, Values out, Fault fault) {
    FOR_EACH(at, count) {
        out.set(at, indices[at]);
        if (out.get<double>(at) != (double)indices[at]) fault.report(0, at, indices[at]);
    }
}
