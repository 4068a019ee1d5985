//! Transposes a matrix in tiles that the tensor memory accelerator (TMA) moves.

mod common;

use std::process::ExitCode;

use heapless_cuda::tensor_map::{TensorMap, Tiling};
use heapless_cuda::{Capability, Context, Device, DeviceMemory, LaunchConfig, Result, Stream};

heapless_cuda::ptx_module! {
    struct Kernels = "kernels/tma.ptx";
    fn transpose_tiles(to: TensorMap<*mut f32>, from: TensorMap<*const f32>);
}

/// The side of the kernel's tile.
const TILE: usize = 32;
// Neither is a whole number of tiles: the maps see to the edges. A row of either matrix does have
// to be a multiple of 16 bytes.
const ROWS: usize = 1000;
const COLUMNS: usize = 780;

fn transpose(device: Device, matrix: &[f32]) -> Result<Vec<f32>> {
    let context = Context::new(device)?;
    let (kernels, stream) = (Kernels::load(&context)?, Stream::new(&context)?);
    let input = DeviceMemory::from_slice(&stream, matrix)?;
    let mut output = DeviceMemory::new(&context, matrix.len())?;

    // A shape starts with the dimension that varies fastest.
    let from = TensorMap::new(&input, Tiling::new(&[COLUMNS, ROWS], &[TILE, TILE]))?;
    let to = TensorMap::new(&mut output, Tiling::new(&[ROWS, COLUMNS], &[TILE, TILE]))?;
    let grid = (COLUMNS.div_ceil(TILE) as u32, ROWS.div_ceil(TILE) as u32);
    let config = LaunchConfig::new(grid, (TILE as u32, TILE as u32));
    // SAFETY: the maps keep the kernel within both buffers, and the download waits for it.
    unsafe { stream.launch(&kernels.transpose_tiles, config, (to, from)) }?;

    let mut result = vec![0.0; matrix.len()];
    stream.download(&mut result, &output)?;
    Ok(result)
}

/// Returns false if the result is wrong.
fn run(device: Device) -> Result<bool> {
    let name = device.name()?;
    let len = ROWS * COLUMNS;
    let matrix: Vec<f32> = (0..len).map(|_| fastrand::f32()).collect();
    let result = transpose(device, &matrix)?;
    let right = (0..len).filter(|i| result[i % COLUMNS * ROWS + i / COLUMNS] == matrix[*i]).count();
    println!("transposed {ROWS} x {COLUMNS} on {name}: {right} of {len} elements are right");
    Ok(right == len)
}

fn main() -> ExitCode {
    common::on_first_gpu(&[Capability::TensorMaps], run)
}
