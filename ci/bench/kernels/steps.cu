// The kernels of a step all take the same arguments. Each launch builds on earlier ones, so a lost,
// repeated or reordered one changes the result.

extern "C" __global__ void mix(unsigned* y, const unsigned* x, unsigned k, const float*) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < 256) y[i] = y[i] * 31 + x[i] + k + gridDim.x;
}

// Multiplies a matrix of 768 by 768 and the vector that starts at `x[k]`. A warp takes each row.
extern "C" __global__ void matvec(float* y, const float* x, unsigned k, const float* matrix) {
    unsigned row = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
    const float4 *left = (const float4*)(matrix + row * 768), *right = (const float4*)(x + k);
    float sum = 0;
#pragma unroll
    for (unsigned i = 0; i < 6; i++) {
        float4 a = left[32 * i + lane], b = right[32 * i + lane];
        sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
    if (lane == 0) y[row] = sum;
}

// The same product with a load for each element, as it is usually first written.
extern "C" __global__ void simple_matvec(float* y, const float* x, unsigned k, const float* matrix) {
    unsigned row = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32, width = gridDim.x * 8;
    float sum = 0;
    for (unsigned i = lane; i < width; i += 32) sum += matrix[row * width + i] * x[k + i];
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
    if (lane == 0) y[row] = sum;
}

extern "C" __global__ void count_down(unsigned* y, const unsigned*, unsigned, const float*) {
    if (threadIdx.x == 0) --*y;
}
