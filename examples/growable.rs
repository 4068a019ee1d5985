//! Doubles a buffer again and again without moving it, then shares the result through a descriptor.

mod common;

use std::process::ExitCode;

use heapless_cuda::virtual_memory::GrowableMemory;
use heapless_cuda::{Capability, Context, Device, LaunchConfig, Result, Stream};

heapless_cuda::ptx_module! {
    struct Kernels = "kernels/saxpy.ptx";
    fn saxpy(y: *mut f32, x: *const f32, a: f32, n: u32);
}

const LEN: usize = 1 << 22;

/// Builds a table of how many bits are set in each index: each new half is the old one plus 1.
/// Returns whether everything came out right.
fn run(device: Device) -> Result<bool> {
    let context = Context::new(device)?;
    let (kernels, stream) = (Kernels::load(&context)?, Stream::new(&context)?);

    // Addresses for 64 GiB, and no memory yet.
    let mut table = GrowableMemory::<f32>::with_capacity(&context, 1 << 34)?;
    let address = table.device_ptr();
    table.resize(1)?;
    stream.fill(&mut table, 0.0)?;

    while table.len() < LEN {
        let n = table.len();
        table.resize(2 * n)?;
        let (old, mut new) = table.split_at_mut(n)?;
        let (new, config) = (new.as_cell(), LaunchConfig::for_elements(n));
        stream.scope(|scope| {
            scope.fill(new, 1.0)?;
            // SAFETY: the kernel touches `n` elements of each half.
            unsafe { scope.launch(&kernels.saxpy, config, (new, &old, 1.0, n as u32)) }
        })?;
    }

    let mut counts = vec![0.0; LEN];
    stream.download(&mut counts, &table)?;
    let right = (0..LEN).filter(|&i| counts[i] == i.count_ones() as f32).count();
    println!("grew from 1 element at {address:?} to {LEN} at {:?}", table.device_ptr());
    println!("{right} of {LEN} elements are right");

    #[cfg(unix)]
    if device.supports(Capability::DescriptorExport)? {
        use heapless_cuda::virtual_memory::ExportableMemory;

        let mut shared = ExportableMemory::new(&context, LEN)?;
        stream.copy(&mut shared, &table)?;
        let descriptor = shared.export()?;
        // Another process would do this, with a descriptor that came over a Unix socket.
        let imported = ExportableMemory::import(&context, &descriptor, LEN)?;
        let mut seen = vec![0.0; LEN];
        stream.download(&mut seen, &imported)?;
        println!("the same through descriptor {}: {}", descriptor.as_raw(), seen == counts);
        if seen != counts {
            return Ok(false);
        }
    }
    Ok(right == LEN && table.device_ptr() == address)
}

fn main() -> ExitCode {
    common::on_first_gpu(&[Capability::VirtualMemory], run)
}
