// Takes each element through `rounds` steps of a linear congruential generator.
extern "C" __global__ void scramble(unsigned* data, unsigned mul, unsigned rounds, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned x = data[i];
    // Unrolled, the steps would fold into one, and leave no work to overlap.
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++) x = x * mul + 1;
    data[i] = x;
}
