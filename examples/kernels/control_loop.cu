// A bank of motors, each held to a speed by a proportional-integral controller.

#define KERNEL extern "C" __global__ void

KERNEL measure(float* error, const float* speed, float target, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) error[i] = target - speed[i];
}

KERNEL control(float* torque, float* integral, const float* error, float dt, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    integral[i] += error[i] * dt;
    torque[i] = 200.0f * error[i] + 10000.0f * integral[i];
}

KERNEL advance(float* angle, float* speed, const float* torque, float load, float dt, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    speed[i] += (torque[i] - load) * dt;
    angle[i] += speed[i] * dt;
}
