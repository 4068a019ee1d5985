// build: nvrtc:50:ptx
// The two ends of a resident step. Each has a thread for every word of its mailbox, which
// `mailbox.cuh` describes. `state` holds whether the round is a tick, and the serial of the last input.
// Both start as `SIGNAL`.

typedef unsigned long long Word;

// Among the inputs, this serial ends the loop. Among the answers, it says that the loop has started.
const unsigned SIGNAL = ~0u;

__device__ Word now() {
    Word time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

extern "C" __global__ void take_input(unsigned* input, const volatile Word* inputs, volatile Word* answers,
                                      unsigned* state, Word quiet_ns) {
    __shared__ unsigned first;
    const unsigned last = state[1];
    if (last == SIGNAL && threadIdx.x == 0) answers[0] = (Word)SIGNAL << 32;
    Word start = now(), word;
    unsigned serial, late_reads = 0;
    do {
        // Each thread watches its own word, and reads the clock while that load crosses the bus.
        do {
            word = inputs[threadIdx.x];
            late_reads += now() - start >= quiet_ns;
            serial = word >> 32;
        } while (late_reads == 0 && serial != SIGNAL && (serial == 0 || serial == last));
        // The second late read is the first that started late, so it finds any input that came in time.
        if (threadIdx.x == 0) first = late_reads > 2 ? SIGNAL : serial;
        __syncthreads();
        serial = first;
    } while (!__syncthreads_and(serial == SIGNAL || (serial != 0 && serial != last && serial == word >> 32)));
    if (serial != SIGNAL || last == SIGNAL) input[threadIdx.x] = serial == SIGNAL ? 0 : word;
    if (threadIdx.x == 0) state[0] = serial != SIGNAL, state[1] = serial;
}

// The loads are volatile so that all three start at once, and not after the test of the first.
extern "C" __global__ void give_answer(volatile Word* answers, const volatile unsigned* output,
                                       const volatile unsigned* state) {
    unsigned is_tick = state[0], serial = state[1], part = output[threadIdx.x];
    if (is_tick) answers[threadIdx.x] = (Word)serial << 32 | part;
}
