// The codes of quantized networks.

constexpr float LARGEST_CODE = 127;

__device__ inline unsigned char nearest_code(float position) {
    return (int)(lesser(greater(position, 0.0f), LARGEST_CODE) + 0.5f);
}

// Each grid serves a `run` of values.
KERNEL encode(Index count, Index run, const float* values, const float* grids, unsigned char* codes, Fault fault) {
    FOR_EACH(at, count) {
        const float density = 1 / grids[at / run * 2], zero = nearest_code(grids[at / run * 2 + 1]);
        if (values[at] != values[at]) fault.report(values[at], at, count);
        codes[at] = nearest_code(values[at] * density + zero);
    }
}
