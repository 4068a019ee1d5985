//! baracuda-driver's contenders, on the shared stream.

use std::ffi::c_void;

use baracuda_cuda_sys::types::CUDA_KERNEL_NODE_PARAMS;
use baracuda_driver::{
    Context, Device, DeviceBuffer, Function, Graph, GraphExec, GraphNode, Module, Stream,
};
use heapless_cuda::Contexted;

use super::{Contender, Entrant, LEN, PTX, Shared, input};
use crate::Result;

struct Baracuda {
    /// `None` for plain launches.
    patched: Option<Patched>,
    mix: Function,
    y: DeviceBuffer<u32>,
    x: DeviceBuffer<u32>,
    stream: Stream,
}

struct Patched {
    exec: Option<GraphExec>,
    graph: Graph,
    /// Each node, and the scalar that it holds.
    nodes: Vec<(GraphNode, u32)>,
}

pub fn entrants(shared: &Shared) -> Result<Vec<Entrant>> {
    let raw = shared.stream.get_context().as_raw();
    // SAFETY: the context is the first device's, and outlives every contender.
    let context = unsafe { Context::borrow_raw(raw.cast(), &Device::get(0)?) };
    let enter = |patched| -> Result<Box<dyn Contender>> {
        // SAFETY: the stream is the context's, and outlives every contender.
        let stream = unsafe { Stream::borrow_raw(shared.stream.as_raw().cast(), &context) };
        let mix = Module::load_ptx(&context, PTX)?.get_function("mix")?;
        let y = DeviceBuffer::zeros(&context, LEN as usize)?;
        let x = DeviceBuffer::from_slice(&context, &input())?;
        context.synchronize()?;
        Ok(Box::new(Baracuda { patched, mix, y, x, stream }))
    };
    let patched = Patched { exec: None, graph: Graph::new(&context)?, nodes: Vec::new() };
    Ok(vec![
        ("plain: baracuda", enter(None)?),
        ("patched: baracuda, by hand", enter(Some(patched))?),
    ])
}

fn pointer<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

impl Contender for Baracuda {
    fn step(&mut self, scalars: &[u32]) -> Result {
        let Some(Patched { exec, graph, nodes }) = &mut self.patched else {
            for k in scalars {
                let launch = self.mix.launch().grid(1).block(LEN).stream(&self.stream);
                // SAFETY: these are the kernel's parameters, and both buffers hold `LEN` elements.
                unsafe { launch.arg(&mut self.y).arg(&self.x).arg(k).arg(&LEN).launch() }?;
            }
            return Ok(());
        };
        let (y, x) = (self.y.as_raw(), self.x.as_raw());
        let arguments = |k: &u32| [pointer(&y), pointer(&x), pointer(k), pointer(&LEN)];
        let exec = match exec {
            Some(exec) => exec,
            None => {
                for k in scalars {
                    let before = nodes.last().map(|node| node.0);
                    // SAFETY: as above.
                    let node = unsafe {
                        graph.add_kernel_node(
                            before.as_slice(),
                            &self.mix,
                            1,
                            LEN,
                            0,
                            &mut arguments(k),
                        )
                    }?;
                    nodes.push((node, *k));
                }
                exec.insert(graph.instantiate()?)
            }
        };
        for ((node, held), k) in nodes.iter_mut().zip(scalars).filter(|((_, held), k)| held != *k) {
            *held = *k;
            let mut arguments = arguments(k);
            let params = CUDA_KERNEL_NODE_PARAMS {
                func: self.mix.as_raw(),
                grid_dim_x: 1,
                grid_dim_y: 1,
                grid_dim_z: 1,
                block_dim_x: LEN,
                block_dim_y: 1,
                block_dim_z: 1,
                kernel_params: arguments.as_mut_ptr(),
                ..Default::default()
            };
            // SAFETY: as above.
            unsafe { exec.set_kernel_node_params(*node, &params) }?;
        }
        Ok(exec.launch(&self.stream)?)
    }

    fn wait(&mut self) -> Result {
        Ok(self.stream.synchronize()?)
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        let mut output = vec![0; self.y.len()];
        self.y.copy_to_host(&mut output)?;
        Ok(output)
    }
}
