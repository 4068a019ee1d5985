// build: nvrtc:50:ptx
extern "C" __global__ void scale_in_place(float* data, float factor, unsigned long long len) {
    unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) data[i] *= factor;
}
