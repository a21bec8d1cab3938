// Runs a grid on the host, with one fiber for each thread of a block.
// A warp runs as far as it can before the next one starts, which is what shows a missing barrier.

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

struct dim3 {
    unsigned x, y, z;
};
enum State { READY, AT_WARP, AT_BLOCK, DONE };
constexpr int MOST_THREADS = 1024, STACK_BYTES = 1 << 16;

struct Fiber {
    void* jump[5];
    State state;
    bool exists;
};

static Fiber fibers[MOST_THREADS];
static void* scheduler[5];
static int current;
static void (*body)(void**);
static void** body_arguments;
static unsigned long long given[MOST_THREADS], taken[MOST_THREADS];
static const char* failure;

extern "C" {
dim3 threadIdx, blockIdx, blockDim, gridDim;
}

__attribute__((noinline)) static void jump_to(void** target) { __builtin_longjmp(target, 1); }

// Other fibers run inside it, so a caller may assume nothing from its body.
__attribute__((noipa)) static void pause_at(State state) {
    fibers[current].state = state;
    if (!__builtin_setjmp(fibers[current].jump)) jump_to(scheduler);
}

static void live() {
    for (;;) {
        body(body_arguments);
        pause_at(DONE);
    }
}

__attribute__((noinline)) static void resume(int thread) {
    current = thread;
    threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
    if (__builtin_setjmp(scheduler)) return;
    if (fibers[current].exists) jump_to(fibers[current].jump);
    fibers[current].exists = true;
    static ucontext_t context;
    static char* stacks = (char*)malloc((size_t)MOST_THREADS * STACK_BYTES);
    getcontext(&context);
    context.uc_stack = {stacks + (size_t)current * STACK_BYTES, 0, STACK_BYTES};
    makecontext(&context, live, 0);
    setcontext(&context);
}

static int count_in(State state, int first, int end) {
    int count = 0;
    for (int thread = first; thread < end; ++thread) count += fibers[thread].state == state;
    return count;
}

static void run_warp(int first, int end, bool backwards) {
    while (!failure) {
        for (int lane = 0; lane < end - first; ++lane) {
            int thread = backwards ? end - 1 - lane : first + lane;
            if (fibers[thread].state == READY) resume(thread);
        }
        int waiting = count_in(AT_WARP, first, end);
        if (!waiting) return;
        if (waiting < end - first) failure = "some lanes of a warp miss an exchange that names them";
        memcpy(taken + first, given + first, 32 * sizeof(*given));
        for (int thread = first; thread < end; ++thread) fibers[thread].state = READY;
    }
}

static void run_block(int threads, bool backwards) {
    const int warps = (threads + 31) / 32;
    while (!failure) {
        for (int thread = 0; thread < threads; ++thread) fibers[thread].state = READY;
        for (int warp = 0; warp < warps; ++warp) {
            int first = 32 * (backwards ? warps - 1 - warp : warp);
            run_warp(first, first + 32 < threads ? first + 32 : threads, backwards);
        }
        int waiting = count_in(AT_BLOCK, 0, threads);
        if (!waiting) return;
        if (waiting < threads) failure = "some threads of a block miss a barrier";
    }
}

extern "C" {

// Return null, or what a GPU would not have put up with.
const char* run_grid(void (*kernel)(void**), void** arguments, const dim3* sizes, int backwards) {
    body = kernel, body_arguments = arguments, gridDim = sizes[0], blockDim = sizes[1], failure = nullptr;
    const unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
    for (unsigned step = 0; step < blocks && !failure; ++step) {
        unsigned block = backwards ? blocks - 1 - step : step;
        blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
        run_block(blockDim.x * blockDim.y * blockDim.z, backwards);
    }
    if (failure) memset(fibers, 0, sizeof(fibers));
    return failure;
}

void __syncthreads() { pause_at(AT_BLOCK); }

const unsigned long long* exchange(unsigned mask, unsigned long long word) {
    if (mask != ~0u) failure = "only exchanges among a whole warp are emulated";
    given[current] = word;
    pause_at(AT_WARP);
    return taken + current / 32 * 32;
}

// Two sets of factors take turns, since a lane gives its next ones before the others have read these.
void multiply_add_tf32(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    static float left[2][16][8], right[2][8][8];
    static bool turns[MOST_THREADS];
    const auto shortened = [](float x) { return __builtin_bit_cast(float, __builtin_bit_cast(int, x) & ~0x1fff); };
    const int turn = turns[current] ^= 1, quad = current % 32 / 4, pair = current % 4 * 2;
    for (int i = 0; i < 4; ++i) left[turn][i / 2 * 8 + quad][pair + i % 2] = shortened(a[i]);
    for (int i = 0; i < 2; ++i) right[turn][quad][pair + i] = shortened(b[i]);
    pause_at(AT_WARP);
    for (int i = 0; i < 4; ++i) {
        double sum = c[i];
        for (int k = 0; k < 8; ++k) sum += (double)left[turn][i / 2 * 8 + quad][k] * right[turn][pair + i % 2][k];
        c[i] = sum;
    }
}

float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
unsigned short float_to_half(float value) { return __builtin_bit_cast(unsigned short, (_Float16)value); }

// What -fsanitize=alignment,null,bounds,integer-divide-by-zero calls. The thread never goes on.
static void stop(const char* cause) {
    failure = cause;
    pause_at(DONE);
}
void emulated_type_mismatch() { stop("a null or misaligned address is used"); }
void emulated_out_of_bounds() { stop("an array is indexed outside its bounds"); }
void emulated_division() { stop("an integer is divided by zero"); }
}
