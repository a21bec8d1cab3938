// Alternating least squares by conjugate gradients, in T. `sparse/kernels/factorization.pyx` states the system.
// A block solves one row at a time, and its warps share the row's stored columns.

#include "parts.cuh"

struct Solving {
    Pattern rows;
    const T *values, *factors, *start, *ridge, *gram;
    T *out, *losses;
    T* work;  // For each block, 3 + WARPS vectors.
    Index width, steps;

    // Each warp works this out for itself, and all get the same bits.
    __device__ T inner(const T* a, const T* b) const {
        T total = 0;
        for (Index j = threadIdx.x % WARP; j < width; j += WARP) total += a[j] * b[j];
        return across_lanes(total, WARP, Add());
    }

    // Set `result` to (gram + ridge) x.
    __device__ void apply_gram(Index row, const T* x, T* result) const {
        for (Index j = threadIdx.x; j < width; j += THREADS) {
            T total = ridge[row] * x[j];
            for (Index k = 0; k < width; ++k) total += x[k] * gram[k * width + j];
            result[j] = total;
        }
        __syncthreads();
    }

    // Add the stored columns' part of `A x - target * b` to `result`, and return what they add to the loss.
    __device__ double add_stored(Index row, const T* x, T target, T* parts, T* result) const {
        __shared__ double of_warps[WARPS];
        const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
        T* own = parts + warp * width;
        double loss = 0;
        for (Index j = lane; j < width; j += WARP) own[j] = 0;
        for (Index entry = rows.indptr[row] + warp; entry < rows.indptr[row + 1]; entry += WARPS) {
            const T* y = factors + rows.indices[entry] * width;
            const T value = values[entry], score = inner(x, y), scale = value * score - target * (1 + value);
            for (Index j = lane; j < width; j += WARP) own[j] += scale * y[j];
            loss += (1 + value) * (1 - score) * (1 - score) - score * score;
        }
        if (!lane) of_warps[warp] = loss;
        __syncthreads();
        loss = 0;
        for (int each = 0; each < WARPS; ++each) {
            loss += of_warps[each];
            for (Index j = threadIdx.x; j < width; j += THREADS) result[j] += parts[each * width + j];
        }
        __syncthreads();
        return loss;
    }
};

KERNEL solve_rows(UNIFORM Solving job, Fault fault) {
    const Index width = job.width;
    T *residual = job.work + blockIdx.x * (3 + WARPS) * width, *direction = residual + width;
    T *product = direction + width, *parts = product + width;
    FOR_EACH(at, *job.rows.count) {
        if (job.values[at] < 0) fault.report(0, at, 0);
    }
    for (Index row = blockIdx.x; row < job.rows.lines; row += gridDim.x) {
        if (job.ridge[row] < 0 && !threadIdx.x) fault.report(0, row, 0);
        const T* start = job.start + row * width;
        T* x = job.out + row * width;
        job.apply_gram(row, start, residual);
        double loss = job.inner(start, residual);
        loss += job.add_stored(row, start, 1, parts, residual);
        for (Index j = threadIdx.x; j < width; j += THREADS) {
            x[j] = start[j];
            direction[j] = residual[j];
        }
        T norm = job.inner(residual, residual);
        // Steps on a residual that is only rounding error would lead away from the solution.
        const T smallest = norm * (T)(sizeof(T) == 4 ? 1e-12 : 1e-28);
        __syncthreads();
        for (Index step = 0; step < job.steps && norm > smallest; ++step) {
            job.apply_gram(row, direction, product);
            job.add_stored(row, direction, 0, parts, product);
            const T curvature = job.inner(direction, product), length = norm / curvature, previous = norm;
            if (!(curvature > 0)) {
                norm = 0;
                break;
            }
            for (Index j = threadIdx.x; j < width; j += THREADS) {
                x[j] -= length * direction[j];
                residual[j] -= length * product[j];
            }
            __syncthreads();
            norm = job.inner(residual, residual);
            loss -= length * previous;
            for (Index j = threadIdx.x; j < width; j += THREADS) {
                direction[j] = residual[j] + norm / previous * direction[j];
            }
            __syncthreads();
        }
        // A row whose numbers overflowed, or were NaN, must not pass for solved.
        for (Index j = threadIdx.x; j < width && norm - norm != 0; j += THREADS) x[j] = norm - norm;
        if (!threadIdx.x) job.losses[row] = loss;
        __syncthreads();
    }
}
