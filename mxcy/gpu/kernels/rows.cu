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
            for (int k = 0; k < IN_FLIGHT; ++k) {
                Index id = entry + k < end ? entry + k : -1;
                if (id >= 0 && job.ids.data) id = checked_id(job.ids, id, job.table.rows, fault);
                rows[k] = job.table.locate(id);
            }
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
