//! Sums a buffer with thread block clusters, whose blocks read each other's shared memory.

mod common;

use std::process::ExitCode;

use heapless_cuda::{Capability, Context, Device, DeviceMemory, LaunchConfig, Result, Stream};

heapless_cuda::ptx_module! {
    struct Kernels = "kernels/cluster.ptx";
    fn cluster_sum(sums: *mut u64, values: *const u32, n: u32);
}

const CLUSTERS: u32 = 16;
/// The largest cluster that every device with clusters runs.
const BLOCKS_IN_A_CLUSTER: u32 = 8;

fn sum(device: Device, values: &[u32]) -> Result<u64> {
    let context = Context::new(device)?;
    let (kernels, stream) = (Kernels::load(&context)?, Stream::new(&context)?);
    let values = DeviceMemory::from_slice(&stream, values)?;
    let mut sums = DeviceMemory::new(&context, CLUSTERS as usize)?;

    let config =
        LaunchConfig::new(CLUSTERS * BLOCKS_IN_A_CLUSTER, 256).cluster(BLOCKS_IN_A_CLUSTER);
    let n = values.len() as u32;
    // SAFETY: the kernel reads `n` values and writes a sum a cluster, and the download waits for it.
    unsafe { stream.launch(&kernels.cluster_sum, config, (&mut sums, &values, n)) }?;

    let mut result = [0; CLUSTERS as usize];
    stream.download(&mut result, &sums)?;
    Ok(result.into_iter().fold(0, u64::wrapping_add))
}

/// Returns false if the result is wrong.
fn run(device: Device) -> Result<bool> {
    let name = device.name()?;
    let values: Vec<u32> = (0..1_000_003).map(|_| fastrand::u32(..)).collect();
    let expected: u64 = values.iter().copied().map(u64::from).sum();
    let found = sum(device, &values)?;
    println!("{CLUSTERS} clusters on {name} summed to {found}; the CPU's sum is {expected}");
    Ok(found == expected)
}

fn main() -> ExitCode {
    common::on_first_gpu(&[Capability::Clusters], run)
}
