// Bags of any sizes, and pooled lookups in quantized tables.

#include "parts.cuh"

// Copy the offsets of bags of `count` ids in all, and add the last bag's end. Bad ones are reported, and made harmless.
KERNEL read_starts(Values offsets, Index bags, Index count, Index* starts, Fault fault) {
    FOR_EACH(bag, bags + 1) {
        const Index start = bag < bags ? checked_id(offsets, bag, count + 1, fault) : count;
        if (bag ? start < offsets.get<double>(bag - 1) : start != 0) fault.report(start, bag, count + 1);
        starts[bag] = greater<Index>(0, start);
    }
}

// Without `starts`, all bags have one size. An id that lies in no bag, which has been reported, gets the bag -1.
KERNEL lay_out(const Index* starts, Index bags, Index count, Index* bag_of, Index* sizes) {
    FOR_EACH(at, count) bag_of[at] = starts ? lower_bound(starts, 0, bags, at + 1) - 1 : at / (count / bags);
    FOR_EACH(bag, bags) sizes[bag] = greater<Index>(1, starts ? starts[bag + 1] - starts[bag] : count / bags);
}

struct Quantized {
    Values ids;
    const Index* starts;
    Index bags, size;
    const float* weights;
    const unsigned char* table;
    Index rows, row_bytes, bits, width;
};

// A row's length need not be a multiple of 4, so its header may lie anywhere.
__device__ inline float float_at(const unsigned char* bytes) {
    return __uint_as_float(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (unsigned)bytes[3] << 24);
}

KERNEL pool_quantized(Quantized job, float* out, Fault fault) {
    const Index low_count = job.bits == 8 ? job.width : (job.width + 1) / 2;
    FOR_EACH(item, job.bags * job.width) {
        const Index bag = item / job.width, column = item % job.width;
        const Index end = job.starts ? job.starts[bag + 1] : (bag + 1) * job.size;
        float total = 0;
        for (Index entry = job.starts ? job.starts[bag] : bag * job.size; entry < end; ++entry) {
            const Index id = checked_id(job.ids, entry, job.rows, fault);
            if (id < 0) continue;
            const unsigned char* row = job.table + id * job.row_bytes;
            const int byte = row[8 + column % low_count];
            const int code = job.bits == 8 ? byte : column < low_count ? byte & 15 : byte >> 4;
            total += (job.weights ? job.weights[entry] : 1) * (float_at(row + 4) + float_at(row) * code);
        }
        out[item] = total;
    }
}
