// Kernels whose parameter lists cover what C++ can pass by value.

struct Padded { char tag; double value; short count; };
struct Bytes { char data[3]; };
struct alignas(16) Aligned { int lanes[5]; };
struct Empty {};

__device__ int table[4] = {1, 2, 3, 4};

__device__ __noinline__ double weigh(Padded p, int i) { return p.value * table[i & 3]; }

template <typename T, int N> __global__ void scale(T* out, T factor) { *out = factor * N; }
template __global__ void scale<float, 2>(float*, float);
template __global__ void scale<short, 3>(short*, short);

extern "C" __global__ void saxpy(float* y, const float* x, float a, unsigned n) {
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}

extern "C" __global__ void structs(Bytes b, Padded p, Empty, Aligned a, bool flag, double* out) {
    *out = flag ? weigh(p, b.data[0]) : a.lanes[4];
}

extern "C" __global__ void vectors(char, float2, char3, int4, __int128, double) {}

extern "C" __global__ void __launch_bounds__(128, 2) nothing() {
    asm volatile("// .entry in_a_line_comment(.param .u32 x) {");
    asm volatile("/* } .entry in_a_block_comment() { */");
}
