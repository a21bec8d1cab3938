// What follows from the lengths of padded sequences.

struct Lengths {
    Values values;
    Index least, most;
    Fault fault;

    // A length outside its bounds is reported, and goes on as the least.
    __device__ double at(Index sequence) const {
        const double length = values.get<double>(sequence);
        if (length >= least && length <= most) return length;
        fault.report(length, least, most);
        return least;
    }
};

// `out` is (sequences / inner, most, inner). A step that the length reaches in part counts unless `truncates`.
KERNEL mark_within(UNIFORM Lengths lengths, Index sequences, Index inner, Index truncates, bool* out) {
    const Index steps = greater<Index>(1, lengths.most);
    FOR_EACH(item, sequences * steps) {
        const double length = lengths.at(item / inner / steps * inner + item % inner);
        if (lengths.most) out[item] = item / inner % steps < (truncates ? floor(length) : length);
    }
}

// The rows that hold the first `count` steps of each sequence in reverse. The padding keeps its place.
KERNEL reversed_rows(UNIFORM Lengths lengths, Index sequences, Index count, Index time_first, Index* out) {
    FOR_EACH(item, sequences * count) {
        const Index sequence = time_first ? item % sequences : item / count;
        const Index step = time_first ? item / sequences : item % count, length = lengths.at(sequence);
        const Index time = step < length ? length - 1 - step : step;
        out[item] = time_first ? time * sequences + sequence : sequence * lengths.most + time;
    }
}
