//! cudarc's contenders. Its safe layer cannot update a graph, so the recapturing one does that step
//! through its raw bindings.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaGraph, CudaSlice, CudaStream, LaunchConfig, PushKernelArg,
    result, sys,
};

use super::{Contender, Entrant, LEN, PTX, input};
use crate::Result;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    AsItComes,
    Untracked,
    Recaptured,
}

struct Cudarc {
    way: Way,
    graph: Option<CudaGraph>,
    mix: CudaFunction,
    y: CudaSlice<u32>,
    x: CudaSlice<u32>,
    stream: Arc<CudaStream>,
}

pub fn entrants() -> Result<Vec<Entrant>> {
    Ok(vec![
        ("plain: cudarc", enter(Way::AsItComes)?),
        ("plain: cudarc, event tracking off", enter(Way::Untracked)?),
        ("recaptured: cudarc, event tracking off", enter(Way::Recaptured)?),
    ])
}

fn enter(way: Way) -> Result<Box<dyn Contender>> {
    let context = CudaContext::new(0)?;
    if way != Way::AsItComes {
        // SAFETY: each buffer is used on one stream only.
        unsafe { context.disable_event_tracking() };
    }
    let stream = context.new_stream()?;
    let mix = context.load_module(PTX.into())?.load_function("mix")?;
    let (y, x) = (stream.alloc_zeros(LEN as usize)?, stream.clone_htod(&input())?);
    stream.synchronize()?;
    Ok(Box::new(Cudarc { way, graph: None, mix, y, x, stream }))
}

impl Cudarc {
    fn launch(&mut self, scalars: &[u32]) -> Result {
        let config =
            LaunchConfig { grid_dim: (1, 1, 1), block_dim: (LEN, 1, 1), shared_mem_bytes: 0 };
        for k in scalars {
            let mut launch = self.stream.launch_builder(&self.mix);
            // SAFETY: these are the kernel's parameters, and both buffers hold `LEN` elements.
            unsafe { launch.arg(&mut self.y).arg(&self.x).arg(k).arg(&LEN).launch(config) }?;
        }
        Ok(())
    }
}

impl Contender for Cudarc {
    fn step(&mut self, scalars: &[u32]) -> Result {
        if self.way != Way::Recaptured {
            return self.launch(scalars);
        }
        self.stream.begin_capture(THREAD_LOCAL)?;
        self.launch(scalars)?;
        let Some(graph) = &self.graph else {
            self.graph = self.stream.end_capture(sys::CUgraphInstantiate_flags(0))?;
            return Ok(self.graph.as_ref().ok_or("nothing was captured")?.launch()?);
        };
        // SAFETY: the stream is being captured, and the new graph is destroyed after its last use.
        unsafe {
            let captured = result::stream::end_capture(self.stream.cu_stream())?;
            sys::cuGraphExecUpdate_v2(graph.cu_graph_exec(), captured, &mut std::mem::zeroed())
                .result()?;
            graph.launch()?;
            Ok(result::graph::destroy(captured)?)
        }
    }

    fn wait(&mut self) -> Result {
        Ok(self.stream.synchronize()?)
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        Ok(self.stream.clone_dtoh(&self.y)?)
    }
}
