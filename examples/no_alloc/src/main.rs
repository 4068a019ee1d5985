//! Computes y = a * x + y on a GPU, in a program with neither `std` nor an allocator.

#![no_std]
#![no_main]

mod runtime;

use core::array;
use core::ffi::c_int;

use heapless_cuda::{Context, DeviceMemory, Driver, LaunchConfig, Result, Stream};
use runtime::println;

heapless_cuda::ptx_module! {
    struct Kernels = "../../kernels/saxpy.ptx";
    fn saxpy(y: *mut f32, x: *const f32, a: f32, n: u32);
}

const LEN: usize = 1000;

/// Returns how many elements came out right.
fn saxpy(driver: Driver) -> Result<usize> {
    // Small whole numbers, so that every result is exact.
    let x: [f32; LEN] = array::from_fn(|i| i as f32);
    let mut y = [1.0; LEN];

    let context = Context::new(driver.device(0)?)?;
    let (kernels, stream) = (Kernels::load(&context)?, Stream::new(&context)?);
    let device_x = DeviceMemory::from_slice(&stream, &x)?;
    let mut device_y = DeviceMemory::from_slice(&stream, &y)?;
    let arguments = (&mut device_y, &device_x, 2.0, LEN as u32);
    // SAFETY: the kernel touches `LEN` elements of each buffer, and the download waits for it.
    unsafe { stream.launch(&kernels.saxpy, LaunchConfig::for_elements(LEN), arguments) }?;
    stream.download(&mut y, &device_y)?;

    Ok(x.iter().zip(&y).filter(|&(x, y)| *y == 2.0 * x + 1.0).count())
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    match Driver::load().map(saxpy) {
        Err(error) => {
            println!("no usable GPU: {error}");
            0
        }
        Ok(Err(error)) => {
            println!("saxpy failed: {error}");
            1
        }
        Ok(Ok(right)) => {
            #[cfg(feature = "plant-panic")]
            assert_eq!(right, LEN);
            println!("saxpy ran on the GPU with no allocator: {right} of {LEN} elements are right");
            c_int::from(right != LEN)
        }
    }
}
