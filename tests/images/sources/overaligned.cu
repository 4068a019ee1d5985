// Above 16 bytes of alignment, a parameter's offset depends on the GPU.

template <int N> struct alignas(N) Block { char data[N]; };

extern "C" __global__ void first(Block<64>, char) {}
extern "C" __global__ void rising(char, Block<32>, char, Block<64>, char, Block<128>, char) {}
extern "C" __global__ void widest(int, Block<256>, int) {}
