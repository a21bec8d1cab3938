// The kernel behind elementwise operators, their chains, and strided copies.
// It computes in T, on INPUTS and OUTPUTS operands of at most RANK axes, and SCALARS numbers.

#include "primitives.cuh"

constexpr int OPERANDS = INPUTS + OUTPUTS, LANES = 4;
constexpr int DTYPE = sizeof(T) == 4 ? FLOAT32 : (T)0.5 > 0 ? FLOAT64 : INT64;

// The shape is padded with ones at its start. Strides count values.
struct Layout {
    Index lines;  // The product of all lengths but the last.
    Index shape[RANK];
    struct {
        Index dtype, strides[RANK];
    } operands[OPERANDS];
};

struct Arguments {
    Fault fault;
    const Index* count;  // If not null, the last axis is that many times as long: the entries of a sparse array.
    void* operands[OPERANDS];
    struct {
        double real;
        Index whole;
    } scalars[SCALARS + 1];
};

// `x` holds the inputs and then the scalars. The launcher writes this function from the formula.
__device__ inline void evaluate(const T* x, T* y, bool& divided_by_zero);

__device__ __noinline__ T load_converted(Values values, Index i) { return values.get<T>(i); }
__device__ __noinline__ void store_converted(Values values, Index i, T value) { values.set(i, value); }

// Up to LANES values of one operand along the last axis.
struct Run {
    Values values;
    Index first, stride;
    int length;

    __device__ Run(const Layout& layout, const Arguments& arguments, int operand, const Index* place, int length)
        : values{arguments.operands[operand], layout.operands[operand].dtype}, first(0),
          stride(layout.operands[operand].strides[RANK - 1]), length(length) {
#pragma unroll
        for (int axis = 0; axis < RANK; ++axis) first += place[axis] * layout.operands[operand].strides[axis];
    }

    __device__ T* typed() const { return (T*)values.data + first; }

    __device__ bool is_pack() const {
        return values.dtype == DTYPE && stride == 1 && length == LANES && (Word)typed() % sizeof(Pack<T, LANES>) == 0;
    }

    __device__ void load(Pack<T, LANES>& pack) const {
        if (is_pack()) {
            pack = *(const Pack<T, LANES>*)typed();
            return;
        }
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            Index step = lesser(lane, length - 1) * stride;
            pack.at[lane] = values.dtype == DTYPE ? typed()[step] : load_converted(values, first + step);
        }
    }

    __device__ void store(const Pack<T, LANES>& pack) const {
        if (is_pack()) {
            *(Pack<T, LANES>*)typed() = pack;
            return;
        }
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            if (lane >= length) continue;
            if (values.dtype == DTYPE) typed()[lane * stride] = pack.at[lane];
            else store_converted(values, first + lane * stride, pack.at[lane]);
        }
    }
};

KERNEL elementwise(UNIFORM Layout layout, UNIFORM Arguments arguments) {
    const Index last = layout.shape[RANK - 1] * (arguments.count ? *arguments.count : 1), runs = ceil_div(last, LANES);
    FOR_EACH(item, layout.lines * runs) {
        Index place[RANK], line = layout.lines == 1 ? 0 : item / runs;
        place[RANK - 1] = (item - line * runs) * LANES;
#pragma unroll
        for (int axis = RANK - 2; axis >= 0; --axis) {
            Index above = line < layout.shape[axis] ? 0 : line / layout.shape[axis];
            place[axis] = line - above * layout.shape[axis];
            line = above;
        }
        const int length = lesser<Index>(LANES, last - place[RANK - 1]);

        // All is read before anything is written, so an output may be an input.
        Pack<T, LANES> packs[OPERANDS];
#pragma unroll
        for (int i = 0; i < INPUTS; ++i) Run(layout, arguments, i, place, length).load(packs[i]);
        bool divided_by_zero = false;
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            T x[INPUTS + SCALARS + 1], y[OUTPUTS];
#pragma unroll
            for (int i = 0; i < INPUTS; ++i) x[i] = packs[i].at[lane];
#pragma unroll
            for (int i = 0; i < SCALARS; ++i) {
                x[INPUTS + i] = DTYPE == INT64 ? (T)arguments.scalars[i].whole : (T)arguments.scalars[i].real;
            }
            evaluate(x, y, divided_by_zero);
#pragma unroll
            for (int i = 0; i < OUTPUTS; ++i) packs[INPUTS + i].at[lane] = y[i];
        }
#pragma unroll
        for (int i = INPUTS; i < OPERANDS; ++i) Run(layout, arguments, i, place, length).store(packs[i]);
        if (divided_by_zero) arguments.fault.report(0, item, 0);
    }
}
