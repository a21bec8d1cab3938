// Sorting the batches of many tables by id, with a stable radix sort on keys of the type Key.
// A block has one tile of one table. Each pass counts digits, sums the counts, and moves the entries.

#include "parts.cuh"

constexpr int DIGITS = THREADS, ROUNDS = 8, TILE = THREADS * ROUNDS;

struct alignas(2 * sizeof(Key)) Entry {
    Key id;
    unsigned position;
};

struct Grouping {
    Values ids;
    Pattern batch;  // Of a CSR matrix whose columns are the ids. Otherwise null, and there are `size`, `bag` to a row.
    Index size, bag, limit, tiles;
    Entry* entries[2];  // A pass writes to the first if its number is even, and the next one reads that.
    unsigned* counts;   // For each digit, a count for each tile, and then their total.
    Pattern groups;
    Occurrence* occurrences;

    __device__ Index length() const { return !limit ? 0 : batch.count ? *batch.count : size; }
    __device__ unsigned& count_of(int digit, Index tile) const { return counts[digit * (tiles + 1) + tile]; }

    // A bad id is reported, and goes on as 0.
    __device__ Entry before(Index pass, Index at, const Fault& fault) const {
        if (pass) return entries[(pass - 1) % 2][at];
        return {(Key)greater<Index>(0, checked_id(ids, at, limit, fault)), (unsigned)at};
    }

    __device__ bool starts_group(Index passes, Index at) const {
        const Entry* sorted = entries[(passes - 1) % 2];
        return at < length() && (!at || sorted[at].id != sorted[at - 1].id);
    }
};

__device__ inline unsigned digit_of(const Entry& entry, Index pass) { return entry.id >> 8 * pass & (DIGITS - 1); }

KERNEL count_digits(UNIFORM Jobs<Grouping> jobs, Index pass, Fault fault) {
    __shared__ unsigned counts[DIGITS];
    const Grouping& job = jobs.of[blockIdx.y];
    if (blockIdx.x >= job.tiles) return;
    const Index length = job.length();
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        const Index at = (Index)blockIdx.x * TILE + round * THREADS + threadIdx.x;
        if (at < length) atomicAdd(&counts[digit_of(job.before(pass, at, fault), pass)], 1u);
    }
    __syncthreads();
    job.count_of(threadIdx.x, blockIdx.x) = counts[threadIdx.x];
}

// Each warp turns one digit's counts into the sums of those before them.
KERNEL sum_counts(UNIFORM Jobs<Grouping> jobs, Index digits) {
    const Grouping& job = jobs.of[blockIdx.y];
    const int digit = blockIdx.x * WARPS + threadIdx.x / WARP, lane = threadIdx.x % WARP;
    if (digit >= digits) return;
    unsigned carried = 0;
    for (Index tile = lane; tile - lane <= job.tiles; tile += WARP) {
        const unsigned own = tile < job.tiles ? job.count_of(digit, tile) : 0;
        unsigned through = own;
        for (int distance = 1; distance < WARP; distance *= 2) {
            const unsigned earlier = __shfl_up_sync(WHOLE_WARP, through, distance);
            if (lane >= distance) through += earlier;
        }
        if (tile <= job.tiles) job.count_of(digit, tile) = carried + through - own;
        carried += __shfl_sync(WHOLE_WARP, through, WARP - 1);
    }
}

KERNEL move_entries(UNIFORM Jobs<Grouping> jobs, Index pass, Fault fault) {
    // First how often each warp has met each digit, and then where its first such entry goes.
    __shared__ unsigned places[WARPS][DIGITS];
    const Grouping& job = jobs.of[blockIdx.y];
    if (blockIdx.x >= job.tiles) return;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const Index length = job.length(), first = (Index)blockIdx.x * TILE + warp * WARP * ROUNDS + lane;
    for (int each = 0; each < WARPS; ++each) places[each][threadIdx.x] = 0;
    Entry entries[ROUNDS];
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        if (first + round * WARP < length) entries[round] = job.before(pass, first + round * WARP, fault);
    }
    __syncthreads();

    unsigned ranks[ROUNDS];
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        if (first - lane + round * WARP >= length) break;
        const bool exists = first + round * WARP < length;
        const unsigned digit = exists ? digit_of(entries[round], pass) : DIGITS;
        const unsigned alike = __match_any_sync(WHOLE_WARP, digit), earlier = __popc(alike & ((1u << lane) - 1));
        if (exists) ranks[round] = places[warp][digit] + earlier;
        __syncwarp();
        if (exists && !earlier) places[warp][digit] += __popc(alike);
        __syncwarp();
    }
    __syncthreads();

    unsigned total, place = sum_before(job.count_of(threadIdx.x, job.tiles), total);
    place += job.count_of(threadIdx.x, blockIdx.x);
    for (int each = 0; each < WARPS; ++each) {
        const unsigned met = places[each][threadIdx.x];
        places[each][threadIdx.x] = place;
        place += met;
    }
    __syncthreads();
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        if (first + round * WARP >= length) break;
        job.entries[pass % 2][places[warp][digit_of(entries[round], pass)] + ranks[round]] = entries[round];
    }
}

// The groups that start in each tile take the place of the counts of the digit 0.
KERNEL count_groups(UNIFORM Jobs<Grouping> jobs, Index passes) {
    const Grouping& job = jobs.of[blockIdx.y];
    if (blockIdx.x >= job.tiles) return;
    unsigned count = 0, total;
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        count += job.starts_group(passes, (Index)blockIdx.x * TILE + round * THREADS + threadIdx.x);
    }
    sum_before(count, total);
    if (!threadIdx.x) job.count_of(0, blockIdx.x) = total;
}

KERNEL write_groups(UNIFORM Jobs<Grouping> jobs, Index passes) {
    const Grouping& job = jobs.of[blockIdx.y];
    if (blockIdx.x >= job.tiles) return;
    const Index length = job.length(), end = lesser(length, ((Index)blockIdx.x + 1) * TILE);
    if (!blockIdx.x && !threadIdx.x) {
        const Index count = job.count_of(0, job.tiles);
        *job.groups.count = count;
        job.groups.indptr[count] = length;
    }
    unsigned carried = job.count_of(0, blockIdx.x), total;
    for (Index at = (Index)blockIdx.x * TILE + threadIdx.x; at - threadIdx.x < end; at += THREADS) {
        const unsigned starts = job.starts_group(passes, at), group = carried + sum_before(starts, total) + starts - 1;
        carried += total;
        if (at >= end) continue;
        const Entry entry = job.entries[(passes - 1) % 2][at];
        const unsigned row = job.batch.count ? job.batch.line_of(entry.position) : entry.position / (unsigned)job.bag;
        job.occurrences[at] = {group, row, entry.position, 0};
        if (starts) {
            job.groups.indices[group] = entry.id;
            job.groups.indptr[group] = at;
        }
    }
}
