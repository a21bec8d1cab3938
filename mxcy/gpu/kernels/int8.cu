// The codes of quantized networks.

constexpr float LARGEST_CODE = 127;

__device__ inline unsigned char nearest_code(float position) {
    return (int)(lesser(greater(position, 0.0f), LARGEST_CODE) + 0.5f);
}

KERNEL encode(Index count, const float* values, const float* grid, unsigned char* codes, Fault fault) {
    const float density = 1 / grid[0], zero = nearest_code(grid[1]);
    FOR_EACH(at, count) {
        if (values[at] != values[at]) fault.report(values[at], at, count);
        codes[at] = nearest_code(values[at] * density + zero);
    }
}
