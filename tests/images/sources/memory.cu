// Variables far larger than the cubin, whose sections have a size but no bytes in the file.

__device__ int large[100000];

extern "C" __global__ void gather(int* p) {
    __shared__ int tile[8000];
    tile[p[0]] = large[p[1]];
    __syncthreads();
    p[2] = tile[p[3]];
}
