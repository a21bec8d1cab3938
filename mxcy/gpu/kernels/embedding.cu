// The sum of each id's rows, in T. Its cost does not depend on how popular an id is, nor its order on timing.
//
// A thread adds LANES columns over a chunk of the sorted occurrences. A run of one id that starts in the chunk goes to
// the id's row. One that goes on from the chunk before is carried. The carried sums are sorted by id as well, and the
// next level treats them alike. So each level adds to a row at most once, and no two threads write the same place.

#include "parts.cuh"

constexpr int CHUNK = 32, IN_FLIGHT = 8;
typedef Pack<T, LANES> Piece;

struct Summing {
    Pattern groups;
    const Occurrence* occurrences;
    Table<T> rows;
    Index stride, width;
    const Index* row_at;  // The row for each position, or null for the occurrences' own rows.
    const T* weights;     // One for each position, or with `weighs_rows` for each row. Null for ones.
    Index weighs_rows;
    Index* out_count;  // The indices follow it.
    T* out;
    T* carried[2];  // A level writes to the first if its number is even, and the next one reads that.
};

// An item of `level` stands for `span` occurrences, and has the group of the first of those.
KERNEL sum_groups(UNIFORM Jobs<Summing> jobs, Index level, Index span) {
    const Summing& job = jobs.of[blockIdx.y];
    const Index groups = *job.groups.count, items = ceil_div(job.groups.indptr[groups], span);
    const Index pieces = job.width / LANES;
    if (!level) {
        FOR_EACH(group, groups) job.out_count[1 + group] = job.groups.indices[group];
        if (!blockIdx.x && !threadIdx.x) *job.out_count = groups;
    } else if (items < 2) {
        return;
    }
    FOR_EACH(thread, ceil_div(items, CHUNK) * pieces) {
        const Index chunk = thread / pieces, column = (thread - chunk * pieces) * LANES;
        const Index first = chunk * CHUNK, end = lesser(first + CHUNK, items);
        Piece* carry = (Piece*)(job.carried[level % 2] + chunk * job.width + column);
        unsigned group = job.occurrences[first * span].group;
        bool goes_on = first && job.occurrences[(first - 1) * span].group == group;
        Piece total = {};
        if (!goes_on) *carry = total;

        auto deliver = [&]() {
            Piece* target = goes_on ? carry : (Piece*)(job.out + group * job.width + column);
            if (level && !goes_on) {
                const Piece before = *target;
#pragma unroll
                for (int lane = 0; lane < LANES; ++lane) total.at[lane] += before.at[lane];
            }
            *target = total;
        };

        for (Index item = first; item < end; item += IN_FLIGHT) {
            Occurrence found[IN_FLIGHT];
            Piece values[IN_FLIGHT];
            T weights[IN_FLIGHT];
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; ++k) found[k] = job.occurrences[lesser(item + k, end - 1) * span];
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; ++k) {
                values[k] = Piece{};
                weights[k] = 1;
                if (item + k >= end) continue;
                if (level) {
                    values[k] = *(const Piece*)(job.carried[(level - 1) % 2] + (item + k) * job.width + column);
                    continue;
                }
                const Index row = job.rows.locate(job.row_at ? job.row_at[found[k].position] : found[k].row);
                if (row < 0) continue;
                values[k] = *(const Piece*)(job.rows.data + row * job.stride + column);
                if (job.weights) weights[k] = job.weights[job.weighs_rows ? found[k].row : found[k].position];
            }
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; ++k) {
                if (found[k].group != group) {
                    deliver();
                    group = found[k].group;
                    goes_on = false;
                    total = Piece{};
                }
#pragma unroll
                for (int lane = 0; lane < LANES; ++lane) total.at[lane] += weights[k] * values[k].at[lane];
            }
        }
        deliver();
    }
}
