// build: nvrtc:90:ptx
// `give_answer` of `resident.cu`, for a GPU that can start it while the kernel before it still runs.

extern "C" __global__ void give_answer(volatile unsigned long long* answers, const volatile unsigned* output,
                                       const volatile unsigned* state) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    unsigned is_tick = state[0], serial = state[1], part = output[threadIdx.x];
    if (is_tick) answers[threadIdx.x] = (unsigned long long)serial << 32 | part;
}
