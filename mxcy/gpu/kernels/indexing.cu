// Reading and writing at given positions, which a first kernel turns into integers within their axis.

// EXACT is FROM_END that also refuses fractions, as indexing does.
enum { CLIP, WRAP, RAISE, FROM_END, EXACT };

__device__ inline bool fits_an_index(const Values& indices, Index at) {
    return indices.dtype > FLOAT16 || fabs(indices.get<double>(at)) < 9223372036854775808.0;
}

// A bad position is reported, sets `failed` if there is one, and goes on as 0.
// With `appends`, the positions are one more coordinate of the flat ones in `out`.
KERNEL resolve(Values indices, Index count, Index length, Index mode, Index appends, Index* out, Word* failed,
               Fault fault) {
    FOR_EACH(at, count) {
        Index position = indices.get<Index>(at);
        const bool is_fraction = mode == EXACT && indices.get<double>(at) != (double)position;
        const bool is_index = fits_an_index(indices, at) && !is_fraction;
        if (!is_index || position < 0 || position >= length) {
            if (!is_index || !length || mode == RAISE || (mode >= FROM_END && (position >= 0 || position < -length))) {
                fault.report(indices.get<double>(at), at, length);
                if (failed) *failed = 1;
                position = 0;
            } else {
                position = mode != CLIP ? (position % length + length) % length : position < 0 ? 0 : length - 1;
            }
        }
        out[at] = appends ? out[at] * length + position : position;
    }
}

KERNEL check_ids(Values ids, Index count, Index lowest, Index limit, Fault fault) {
    FOR_EACH(at, count) {
        const double id = ids.get<double>(at);
        if (!(id >= (double)lowest && id < (double)limit && id == floor(id))) fault.report(id, at, limit);
    }
}

// Items of (outer, count, inner), each of which stands for one in an array of (outer, length, inner).
struct Picking {
    const Index* positions;  // Of (count), or if `each_own` in the shape of the items.
    Index each_own, outer, count, length, inner, itemsize;

    __device__ Index size() const { return outer * count * inner; }

    __device__ Index target(Index item) const {
        const Index row = item / inner;
        return (row / count * length + positions[each_own ? item : row % count]) * inner + item % inner;
    }

    __device__ void copy(void* out, Index to, const void* data, Index from) const {
        if (itemsize == 16) ((Pack<unsigned, 4>*)out)[to] = ((const Pack<unsigned, 4>*)data)[from];
        else if (itemsize == 8) ((Word*)out)[to] = ((const Word*)data)[from];
        else if (itemsize == 4) ((unsigned*)out)[to] = ((const unsigned*)data)[from];
        else if (itemsize == 2) ((short*)out)[to] = ((const short*)data)[from];
        else ((char*)out)[to] = ((const char*)data)[from];
    }
};

KERNEL gather(UNIFORM Picking job, const void* data, void* out) {
    FOR_EACH(item, job.size()) job.copy(out, item, data, job.target(item));
}

// The targets are distinct. If there is a `stored`, the items are that many rows.
KERNEL scatter(UNIFORM Picking job, const Index* stored, const void* items, void* out) {
    FOR_EACH(item, stored ? *stored * job.inner : job.size()) job.copy(out, job.target(item), items, item);
}

KERNEL list_targets(UNIFORM Picking job, Index* out) {
    FOR_EACH(item, job.size()) out[item] = job.target(item);
}

// `lasts` starts as zeros, and gets the last turn at which each row is named.
KERNEL find_lasts(UNIFORM Picking job, Word* lasts) {
    FOR_EACH(turn, job.count) atomicMax(lasts + job.positions[turn], (Word)turn);
}

KERNEL put_lasts(UNIFORM Picking job, const Word* lasts, const Word* failed, const void* items, void* out) {
    FOR_EACH(item, *failed ? 0 : job.size()) {
        const Index turn = item / job.inner;
        if (lasts[job.positions[turn]] == (Word)turn) job.copy(out, job.target(item), items, item);
    }
}

struct Scalar {
    double real;
    Index whole;
};

KERNEL one_hot(Values indices, Index count, Index depth, Scalar on, Scalar off, Values out, Fault fault) {
    FOR_EACH(item, count * depth) {
        if (!fits_an_index(indices, item / depth)) fault.report(indices.get<double>(item / depth), item / depth, depth);
        const Scalar value = indices.get<Index>(item / depth) == item % depth ? on : off;
        if (out.dtype <= FLOAT16 || out.dtype == BOOL) out.set(item, value.real);
        else out.set(item, value.whole);
    }
}
