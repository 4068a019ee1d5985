// build: nvrtc:90:ptx8.0

typedef unsigned long long u64;

enum { TILE = 32 };

// The same as CUDA's `CUtensorMap`.
struct __align__(64) TensorMap { u64 opaque[16]; };

static __device__ __forceinline__ unsigned shared_address(const void* pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

// Lets the copy engine see what this thread has written to shared memory.
static __device__ __forceinline__ void publish() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Waits for the barrier's first phase. A map whose tile is smaller than the kernel's would never
// complete it, so the wait is bounded.
static __device__ __forceinline__ void await(unsigned barrier) {
    for (long long start = clock64();;) {
        bool late = clock64() - start > 2000000000;
        unsigned done;
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(barrier) : "memory");
        if (done) return;
        if (late) __trap();
    }
}

// A block of TILE x TILE threads transposes one tile. There is no check of bounds: the copy engine
// reads zeros past the edges, and writes nothing there.
extern "C" __global__ void transpose_tiles(const __grid_constant__ TensorMap to,
                                           const __grid_constant__ TensorMap from) {
    __shared__ __align__(128) float loaded[TILE][TILE], turned[TILE][TILE];
    __shared__ u64 arrival;
    unsigned barrier = shared_address(&arrival);
    int column = blockIdx.x * TILE, row = blockIdx.y * TILE;
    bool leads = threadIdx.x == 0 && threadIdx.y == 0;

    if (leads) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
        publish();
    }
    __syncthreads();
    if (leads) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     ::"r"(barrier), "r"((unsigned)sizeof loaded) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(shared_address(loaded)), "l"(&from), "r"(column), "r"(row), "r"(barrier)
                     : "memory");
    }
    await(barrier);

    // Each warp takes a diagonal, which lies in 32 different banks on both sides.
    int i = threadIdx.x, j = (threadIdx.x + threadIdx.y) % TILE;
    turned[i][j] = loaded[j][i];
    publish();
    __syncthreads();

    if (leads) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     ::"l"(&to), "r"(row), "r"(column), "r"(shared_address(turned)) : "memory");
        asm volatile("cp.async.bulk.commit_group;" ::: "memory");
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    }
}
