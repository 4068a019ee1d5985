// build: nvrtc:90:ptx

typedef unsigned long long u64;

// Every thread of the cluster meets here, and afterwards sees what the others wrote before.
static __device__ __forceinline__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Reads a shared variable of another block in the cluster.
static __device__ __forceinline__ u64 read_from_block(const u64* variable, unsigned rank) {
    unsigned here = (unsigned)__cvta_generic_to_shared(variable), there;
    u64 value;
    asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there) : "r"(here), "r"(rank));
    asm volatile("ld.shared::cluster.u64 %0, [%1];" : "=l"(value) : "r"(there) : "memory");
    return value;
}

// Stores one sum for each cluster: that of the values which its threads visit.
extern "C" __global__ void cluster_sum(u64* sums, const unsigned* values, unsigned n) {
    __shared__ u64 block_sum;
    if (threadIdx.x == 0) block_sum = 0;
    __syncthreads();

    u64 sum = 0;
    for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        sum += values[i];
    }
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0) atomicAdd(&block_sum, sum);
    sync_cluster();

    unsigned blocks;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
    if (blockIdx.x % blocks == 0 && threadIdx.x == 0) {
        u64 total = 0;
        for (unsigned rank = 0; rank < blocks; rank++) total += read_from_block(&block_sum, rank);
        sums[blockIdx.x / blocks] = total;
    }
    // A block's shared memory ends with the block, so none may leave while it is being read.
    sync_cluster();
}
