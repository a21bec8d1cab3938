// What a CUDA compiler provides, for g++. It includes no other header, so that a kernel compiles in a moment.

#define __device__
#define __host__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
#define __shared__ static

struct dim3 {
    unsigned x, y, z;
};

// From fibers.cpp.
extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();
// Give a word to the warp, wait for all of its lanes, and return the words of all 32.
const unsigned long long* exchange(unsigned mask, unsigned long long word);
float half_to_float(unsigned short bits);
unsigned short float_to_half(float value);
void multiply_add_tf32(float (&c)[4], const float (&a)[4], const float (&b)[2]);
}
#define HAS_TF32

inline int lane_number() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }
inline void __syncwarp(unsigned mask = ~0u) { exchange(mask, 0); }
inline void __threadfence() {}

template <typename A> const unsigned long long* exchange_value(unsigned mask, A value) {
    static_assert(sizeof(A) == 4 || sizeof(A) == 8, "a warp exchanges values of 32 or 64 bits");
    unsigned long long word = 0;
    __builtin_memcpy(&word, &value, sizeof(A));
    return exchange(mask, word);
}
template <typename A> A __shfl_sync(unsigned mask, A value, int lane, int width = 32) {
    __builtin_memcpy(&value, exchange_value(mask, value) + lane_number() / width * width + (lane & (width - 1)), sizeof(A));
    return value;
}
template <typename A> A __shfl_xor_sync(unsigned mask, A value, int bits) {
    return __shfl_sync(mask, value, lane_number() ^ bits);
}
template <typename A> A __shfl_up_sync(unsigned mask, A value, int by) {
    return __shfl_sync(mask, value, lane_number() - (lane_number() < by ? 0 : by));
}
template <typename A> A __shfl_down_sync(unsigned mask, A value, int by) {
    return __shfl_sync(mask, value, lane_number() + (lane_number() + by > 31 ? 0 : by));
}
inline unsigned lanes_with(const unsigned long long* words, unsigned long long word) {
    unsigned lanes = 0;
    for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(words[lane] == word) << lane;
    return lanes;
}
inline unsigned __match_any_sync(unsigned mask, unsigned value) { return lanes_with(exchange(mask, value), value); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return lanes_with(exchange(mask, vote != 0), 1); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }

// One thread runs at a time, so a missing atomic goes unnoticed.
template <typename A> A atomicExch(A* at, A value) {
    A old = *at;
    *at = value;
    return old;
}
template <typename A> A atomicAdd(A* at, A value) { return atomicExch<A>(at, *at + value); }
template <typename A> A atomicMax(A* at, A value) { return atomicExch(at, *at > value ? *at : value); }
template <typename A> A atomicMin(A* at, A value) { return atomicExch(at, *at < value ? *at : value); }
template <typename A> A atomicCAS(A* at, A expected, A value) { return atomicExch(at, *at == expected ? value : *at); }

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

#define UNARY(name)                                              \
    inline float name(float a) { return __builtin_##name##f(a); } \
    inline double name(double a) { return __builtin_##name(a); }
#define BINARY(name)                                                         \
    inline float name(float a, float b) { return __builtin_##name##f(a, b); } \
    inline double name(double a, double b) { return __builtin_##name(a, b); }
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(round) UNARY(rint) UNARY(sqrt) UNARY(cbrt)
UNARY(exp2) UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(fmax) BINARY(fmod) BINARY(pow) BINARY(hypot) BINARY(copysign) BINARY(atan2) BINARY(nextafter)
#undef UNARY
#undef BINARY
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

// For each kernel: a call with an array of pointers to its arguments, and the types and sizes of those.
namespace emulated {
template <int...> struct Positions {};
template <typename... A, int... AT> void call_at(void (*kernel)(A...), void** arguments, Positions<AT...>) {
    kernel(*(A*)arguments[AT]...);
}
template <typename... A> void call(void (*kernel)(A...), void** arguments) {
    call_at(kernel, arguments, Positions<__integer_pack(sizeof...(A))...>());
}
template <typename A> const char* name_of() { return __PRETTY_FUNCTION__; }
template <typename... A> void describe(void (*)(A...), void (*note)(const char*, long)) {
    (note(name_of<A>(), sizeof(A)), ...);
}
}  // namespace emulated

#define EXPORT_KERNEL(number, ...)                                                               \
    extern "C" void call_##number(void** arguments) { emulated::call(&__VA_ARGS__, arguments); } \
    extern "C" void describe_##number(void (*note)(const char*, long)) { emulated::describe(&__VA_ARGS__, note); }
