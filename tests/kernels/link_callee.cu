// build: nvrtc:70:ptx nvcc:90:cubin nvcc:90:fatbin -rdc=true
// The function that link_caller.cu lacks.

extern "C" __device__ unsigned triple(unsigned value) { return 3 * value; }
