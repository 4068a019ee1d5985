//! Multiplies half-precision matrices with a kernel that Triton compiled, and checks the product
//! against the CPU. Run it with `--features half`.

mod common;

use std::process::ExitCode;

use half::f16;
use heapless_cuda::{Context, Device, DeviceMemory, DevicePtr, LaunchConfig, Result, Stream};

// Triton adds two pointers to the parameters in a kernel's source.
heapless_cuda::ptx_module! {
    struct Kernels = "kernels/triton_matmul.ptx";
    fn matmul(
        c: *mut f16, a: *const f16, b: *const f16, m: u32, n: u32, k: u32,
        scratch: *mut u8, profile: *mut u8,
    );
}

// `TILE`, `THREADS` and `SHARED_BYTES`, as the kernel was compiled.
include!("kernels/triton_matmul.rs");

// The kernel needs multiples of 16, but not whole tiles.
const M: usize = 272;
const N: usize = 400;
const K: usize = 208;

/// The product of `a`, of M x K, and `b`, of K x N.
fn multiply(device: Device, a: &[f16], b: &[f16]) -> Result<Vec<f16>> {
    let context = Context::new(device)?;
    let (kernels, stream) = (Kernels::load(&context)?, Stream::new(&context)?);
    // Without this, a launch gets at most 48 KiB.
    kernels.matmul.as_kernel().allow_shared_memory(SHARED_BYTES)?;
    let (a, b) = (DeviceMemory::from_slice(&stream, a)?, DeviceMemory::from_slice(&stream, b)?);
    let mut c = DeviceMemory::new(&context, M * N)?;

    let (m, n, k) = (M as u32, N as u32, K as u32);
    let grid = (n.div_ceil(TILE), m.div_ceil(TILE));
    let config = LaunchConfig::new(grid, THREADS).shared_memory(SHARED_BYTES);
    let arguments = (&mut c, &a, &b, m, n, k, DevicePtr::NULL, DevicePtr::NULL);
    // SAFETY: the buffers have these sizes, the kernel uses no scratch memory, and the download
    // waits for it.
    unsafe { stream.launch(&kernels.matmul, config, arguments) }?;

    let mut product = vec![f16::ZERO; M * N];
    stream.download(&mut product, &c)?;
    Ok(product)
}

/// Returns false if the result is wrong.
fn run(device: Device) -> Result<bool> {
    let name = device.name()?;
    if device.compute_capability()?.major() < 8 {
        println!("no usable GPU: the kernel needs compute capability 8.0, and {name} is older");
        return Ok(true);
    }
    let random = |len| (0..len).map(|_| f16::from_f32(fastrand::f32() - 0.5)).collect::<Vec<_>>();
    let (a, b) = (random(M * K), random(K * N));
    let product = multiply(device, &a, &b)?;

    let widen = |matrix: &[f16]| matrix.iter().map(|value| value.to_f64()).collect::<Vec<_>>();
    let (a, b) = (widen(&a), widen(&b));
    let is_right = |&i: &usize| {
        let exact: f64 = (0..K).map(|inner| a[i / N * K + inner] * b[inner * N + i % N]).sum();
        // The kernel sums in single precision, and rounds once to half.
        (product[i].to_f64() - exact).abs() <= exact.abs() * f16::EPSILON.to_f64() + 1e-3
    };
    let (right, len) = ((0..M * N).filter(is_right).count(), M * N);
    println!(
        "multiplied {M} x {K} by {K} x {N} on {name}, with {} KiB of shared memory: {right} of {len} elements are right",
        SHARED_BYTES / 1024
    );
    Ok(right == len)
}

fn main() -> ExitCode {
    common::on_first_gpu(&[], run)
}
