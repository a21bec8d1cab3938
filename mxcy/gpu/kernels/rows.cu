// Weighted sums of scattered rows of T: lookups, pooled lookups, and products with CSR matrices.
// A thread has LANES neighbouring columns of one result, so a warp reads whole rows.

#include "parts.cuh"

// out[bag] is the sum over the bag's entries of weights[entry] * table[ids[entry]].
struct Pooling {
    Values ids;           // With no data, each entry is its own id.
    const Index* starts;  // Where each bag begins, and where the last one ends. Null for `size` entries in each.
    const Index* count;   // The number of bags, or null for `bags`.
    Index bags, size;
    const T* weights;  // Null for ones.
    Table<T> table;
    Index width;
    T* out;
    Index out_stride;

    // Return where an entry's row is stored, or -1.
    __device__ Index row_at(Index entry, Index end, const Fault& fault) const {
        if (entry >= end) return -1;
        return table.locate(ids.data ? checked_id(ids, entry, table.rows, fault) : entry);
    }
};

constexpr int IN_FLIGHT = 4;
typedef Pack<T, LANES> Piece;

KERNEL pool(UNIFORM Jobs<Pooling> jobs, Fault fault) {
    const Pooling& job = jobs.of[blockIdx.y];
    const Index pieces = job.width / LANES, bags = job.count ? *job.count : job.bags;
    FOR_EACH(item, bags * pieces) {
        const Index bag = item / pieces, column = (item - bag * pieces) * LANES;
        const Index first = job.starts ? job.starts[bag] : bag * job.size;
        const Index end = job.starts ? job.starts[bag + 1] : first + job.size;
        Work<T> totals[LANES] = {};
        for (Index entry = first; entry < end; entry += IN_FLIGHT) {
            Index rows[IN_FLIGHT];
            Piece values[IN_FLIGHT];
            Work<T> weights[IN_FLIGHT];
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; ++k) rows[k] = job.row_at(entry + k, end, fault);
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; ++k) {
                if (rows[k] < 0) continue;
                values[k] = *(const Piece*)(job.table.data + rows[k] * job.width + column);
                weights[k] = job.weights ? (Work<T>)job.weights[entry + k] : 1;
            }
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; ++k) {
                if (rows[k] < 0) continue;
#pragma unroll
                for (int lane = 0; lane < LANES; ++lane) totals[lane] += weights[k] * (Work<T>)values[k].at[lane];
            }
        }
        Piece result;
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) result.at[lane] = (T)totals[lane];
        *(Piece*)(job.out + bag * job.out_stride + column) = result;
    }
}

// `pool` of bags that each hold one id and have no weights. A thread has IN_FLIGHT of them.
KERNEL look_up(UNIFORM Jobs<Pooling> jobs, Fault fault) {
    const Pooling& job = jobs.of[blockIdx.y];
    const Index pieces = job.width / LANES, bags = job.count ? *job.count : job.bags, apart = ceil_div(bags, IN_FLIGHT);
    FOR_EACH(item, apart * pieces) {
        const Index first = item / pieces, column = (item - first * pieces) * LANES;
        Index rows[IN_FLIGHT];
        Piece values[IN_FLIGHT] = {};
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) rows[k] = job.row_at(first + k * apart, bags, fault);
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            if (rows[k] >= 0) values[k] = *(const Piece*)(job.table.data + rows[k] * job.width + column);
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            const Index bag = first + k * apart;
            if (bag < bags) *(Piece*)(job.out + bag * job.out_stride + column) = values[k];
        }
    }
}
