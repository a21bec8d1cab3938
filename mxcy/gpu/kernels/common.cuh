// The start of every source. A kernel's parameters are pointers, `Index`, `double`, and structures of those.

#include "intrinsics.cuh"

typedef long long Index;
typedef unsigned long long Word;

constexpr int THREADS = 256, WARP = 32, WARPS = THREADS / WARP, MOST_JOBS = 24;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
// One that keeps to so few registers that a multiprocessor holds that many `blocks`.
#define KERNEL_FOR(blocks) extern "C" __global__ void __launch_bounds__(THREADS, blocks)
// A structure that is indexed, or whose address is taken, would otherwise be copied for each thread.
#define UNIFORM const __grid_constant__
#define FOR_EACH(item, count) \
    for (Index item = (Index)blockIdx.x * THREADS + threadIdx.x; item < (count); item += (Index)gridDim.x * THREADS)

// The work of one launch on several tables. `blockIdx.y` chooses among them.
template <typename Job> struct Jobs {
    Job of[MOST_JOBS];
};

template <typename A> __device__ inline A lesser(A a, A b) { return a < b ? a : b; }
template <typename A> __device__ inline A greater(A a, A b) { return a > b ? a : b; }
__device__ inline Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }
__device__ inline int log2_of(int power_of_two) { return __ffs(power_of_two) - 1; }

// Data types

template <typename A> constexpr A LOWEST = sizeof(A) == 4 ? -3.4028234663852886e38 : -1.7976931348623157e308;

// Positions in `base.DTYPES`.
enum { FLOAT32, FLOAT64, FLOAT16, UINT8, INT32, INT8, INT64, BOOL };

struct Half {
    unsigned short bits;
    Half() = default;
    __device__ Half(float value) : bits(float_to_half(value)) {}
    __device__ operator float() const { return half_to_float(bits); }
};

// The type in which values of a type are computed with.
template <typename A> struct WorkOf { typedef A Type; };
template <> struct WorkOf<Half> { typedef float Type; };
template <typename A> using Work = typename WorkOf<A>::Type;

// Neighbouring values that are moved with one instruction.
template <typename A, int COUNT> struct alignas(sizeof(A) * COUNT) Pack {
    A at[COUNT];
};

// An array whose data type is known only when the kernel runs.
struct Values {
    void* data;
    Index dtype;

    template <typename A> __device__ A get(Index i) const {
        if (dtype == INT32) return (A)((const int*)data)[i];
        if (dtype == INT64) return (A)((const Index*)data)[i];
        if (dtype == FLOAT32) return (A)((const float*)data)[i];
        if (dtype == FLOAT64) return (A)((const double*)data)[i];
        if (dtype == FLOAT16) return (A)(float)((const Half*)data)[i];
        if (dtype == INT8) return (A)((const signed char*)data)[i];
        return (A)((const unsigned char*)data)[i];
    }

    // Integers wrap around, as on the host.
    template <typename A> __device__ void set(Index i, A value) const {
        if (dtype == FLOAT32) ((float*)data)[i] = (float)value;
        else if (dtype == FLOAT64) ((double*)data)[i] = (double)value;
        else if (dtype == FLOAT16) ((Half*)data)[i] = Half((float)value);
        else if (dtype == INT64) ((Index*)data)[i] = (Index)value;
        else if (dtype == INT32) ((int*)data)[i] = (int)(Index)value;
        else if (dtype == BOOL) ((unsigned char*)data)[i] = value != 0;
        else ((unsigned char*)data)[i] = (unsigned char)(Index)value;
    }
};

// Errors

// The device's error word, which the host reads at its next wait, and the number by which it knows this kernel.
struct Fault {
    struct Report {
        Word site;
        double value;
        Index position, limit;
        Word halted;  // Set by the host, for an error that it found itself.
    }* word;
    Index site;

    // The first report stands.
    __device__ void report(double value, Index position, Index limit) const {
        if (atomicCAS(&word->site, (Word)0, (Word)site) == 0) {
            word->value = value;
            word->position = position;
            word->limit = limit;
        }
    }

    // Kernels that change weights do nothing while an error waits, so a bad batch cannot reach them.
    __device__ bool is_waiting() const { return word->site || word->halted; }
};

// Return the id at `position` if it is a whole number in [0, limit). Otherwise report it, and return -1.
__device__ inline Index checked_id(const Values& ids, Index position, Index limit, const Fault& fault) {
    if (ids.dtype > FLOAT16) {
        Index id = ids.get<Index>(position);
        if ((Word)id < (Word)limit) return id;
    } else {
        double id = ids.get<double>(position);
        if (id >= 0 && id < (double)limit && id == (double)(Index)id) return (Index)id;
    }
    fault.report(ids.get<double>(position), position, limit);
    return -1;
}

// Warps

// Combine the values of each `width` neighbouring lanes, a power of two. All of them get the result.
template <typename A, typename Combine> __device__ inline A across_lanes(A value, int width, const Combine& combine) {
    for (int distance = width / 2; distance; distance /= 2) {
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    }
    return value;
}

struct Add {
    template <typename A> __device__ A operator()(A a, A b) const { return a + b; }
};
