//! A tensor map is as strict about its buffer as the borrow that it holds.

use heapless_cuda::tensor_map::{TensorMap, Tiling};
use heapless_cuda::*;

type Store = TypedKernel<(TensorMap<*mut f32>,)>;

unsafe fn types(stream: &Stream, store: &Store, config: LaunchConfig, tiling: Tiling) -> Result<()> {
    let mut floats = DeviceMemory::<f32>::zeroed(stream, 4)?;
    let mut integers = DeviceMemory::<u32>::zeroed(stream, 4)?;
    unsafe {
        stream.launch(store, config, (TensorMap::new(&mut floats, tiling)?,))?;
        stream.launch(store, config, (TensorMap::new(&floats, tiling)?,))?; //~ E0277
        stream.launch(store, config, (TensorMap::new(&mut integers, tiling)?,))?; //~ E0277
        stream.launch(store, config, (&mut floats,)) //~ E0277
    }
}

fn elements(triples: DeviceMemory<[f32; 3]>, tiling: Tiling) {
    TensorMap::new(&triples, tiling); //~ a tensor map cannot describe elements of
}

fn a_map_keeps_its_buffer(mut buffer: PinnedMemory<f32>, tiling: Tiling) -> Result<()> {
    let map = TensorMap::new(&mut buffer, tiling)?;
    let early = buffer[0]; //~ E0502
    drop(buffer); //~ E0505
    map.as_raw();
    Ok(())
}

unsafe fn a_scope_keeps_it_too(stream: &Stream, store: &Store, config: LaunchConfig, tiling: Tiling) {
    stream.scope(|scope| {
        let mut local = DeviceMemory::zeroed(stream, 4)?;
        let map = TensorMap::new(&mut local, tiling)?; //~ E0597
        unsafe { scope.launch(store, config, (map,)) }
    });
}

fn main() {}
