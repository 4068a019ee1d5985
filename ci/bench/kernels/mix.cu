// Each launch builds on the last, so a lost, repeated or reordered one changes the result.
extern "C" __global__ void mix(unsigned* y, const unsigned* x, unsigned k, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = y[i] * 31 + x[i] + k;
}
