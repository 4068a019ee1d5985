//! cudarc's contenders, with event tracking off. Their matrix products are C's call of cuBLAS, and
//! the update of a graph goes through cudarc's raw bindings.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaGraph, CudaStream, LaunchConfig, PushKernelArg, result, sys,
};
use heapless_cuda::DevicePtr;

use super::work::{Arena, Contender, Kind, LANES, Op, PTX, Site};
use crate::Result;
use crate::gemm::c_gemm;

pub struct Cudarc {
    /// All contenders run on the first.
    pub streams: Vec<Arc<CudaStream>>,
    kernels: Vec<CudaFunction>,
}

impl Cudarc {
    pub fn new() -> Result<Self> {
        let context = CudaContext::new(0)?;
        // SAFETY: it owns no buffer.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(PTX.into())?;
        let kernels =
            ["mix", "matvec", "simple_matvec", "count_down"].map(|name| module.load_function(name));
        Ok(Self {
            streams: (0..LANES).map(|_| context.new_stream()).collect::<Result<_, _>>()?,
            kernels: kernels.into_iter().collect::<Result<_, _>>()?,
        })
    }

    fn launch(&self, lane: usize, site: &Site, arena: Arena, op: &Op) -> Result {
        let addresses @ [y, x, matrix] = site.addresses(arena, op);
        if op.kind == Kind::Gemm {
            let [c, a, b] = addresses.map(DevicePtr::from_raw);
            // SAFETY: the ranges have these sizes, and the handle has the first stream.
            unsafe { c_gemm(0, c, a, b, 8, 768, 768, 1) };
            return Ok(());
        }
        let config =
            LaunchConfig { grid_dim: (op.grid, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        let mut launch = self.streams[lane].launch_builder(&self.kernels[op.kind as usize]);
        // SAFETY: these are the kernel's parameters, and the ranges and the grid suit it.
        unsafe { launch.arg(&y).arg(&x).arg(&op.k).arg(&matrix).launch(config) }?;
        Ok(())
    }

    fn end_capture(&self) -> Result<CudaGraph> {
        Ok(self.streams[0]
            .end_capture(sys::CUgraphInstantiate_flags(0))?
            .ok_or("nothing was captured")?)
    }

    pub fn plain<'a>(&'a self, site: &'a Site) -> Contender<'a> {
        Box::new(|arena, _, ops| ops.iter().try_for_each(|op| self.launch(0, site, arena, op)))
    }

    /// A graph for each form, which is updated from a new capture in each step.
    pub fn recaptured<'a>(&'a self, site: &'a Site) -> Contender<'a> {
        let mut graphs: [Option<CudaGraph>; 8] = Default::default();
        Box::new(move |arena, form, ops| {
            self.streams[0].begin_capture(THREAD_LOCAL)?;
            ops.iter().try_for_each(|op| self.launch(0, site, arena, op))?;
            let Some(graph) = &graphs[form] else {
                return Ok(graphs[form].insert(self.end_capture()?).launch()?);
            };
            // SAFETY: the stream is being captured, and the new graph is destroyed after its last use.
            unsafe {
                let captured = result::stream::end_capture(self.streams[0].cu_stream())?;
                sys::cuGraphExecUpdate_v2(graph.cu_graph_exec(), captured, &mut std::mem::zeroed())
                    .result()?;
                graph.launch()?;
                Ok(result::graph::destroy(captured)?)
            }
        })
    }

    /// For a step that never changes: it is captured once, with its operations on `lanes` streams in turn.
    pub fn captured<'a>(&'a self, site: &'a Site, lanes: usize) -> Contender<'a> {
        let capture = move |arena: Arena, ops: &[Op]| {
            let (first, others) = (&self.streams[0], &self.streams[1..lanes]);
            first.begin_capture(THREAD_LOCAL)?;
            others.iter().try_for_each(|other| other.join(first))?;
            let mut ends = Vec::new();
            for (index, op) in ops.iter().enumerate() {
                let (lane, stream) = (index % lanes, &self.streams[index % lanes]);
                let mut elsewhere = op.after.clone().filter(|earlier| earlier % lanes != lane);
                elsewhere.try_for_each(|earlier| stream.wait(&ends[earlier]))?;
                self.launch(lane, site, arena, op)?;
                ends.push(stream.record_event(None)?);
            }
            others.iter().try_for_each(|other| first.join(other))?;
            self.end_capture()
        };
        let mut graph: Option<CudaGraph> = None;
        Box::new(move |arena, _, ops| match &graph {
            Some(graph) => Ok(graph.launch()?),
            None => Ok(graph.insert(capture(arena, ops)?).launch()?),
        })
    }
}
