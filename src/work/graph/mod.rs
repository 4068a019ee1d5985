//! Graphs captured from a stream, for work that other libraries queue.

mod branches;
mod build;
mod capture;
mod exec;
mod executable;
mod nodes;
mod owned;
mod recording;
mod survey;

use core::cell::Cell;
use core::marker::PhantomData;

pub(crate) use build::{
    Fences, can_patch_strided_fills, create_graph, instantiate, is_refusal, set_priority,
};
pub use capture::Capture;
pub use exec::GraphExec;
pub(crate) use nodes::{Contents, has_only_kernels, set_nested_priority};
pub use owned::{GraphBuffers, OwnedGraph};
pub(crate) use owned::{graph_buffers, sealed};
use recording::Recording;

use crate::base::error::Result;
use crate::driver::context::{Context, Contexted, UntilDrop};
use crate::memory::Lent;
use crate::sys::CUgraph;

/// What a graph borrows. The driver's graph objects are not thread-safe, so it is not `Sync`.
type Uses<'env> = (UntilDrop<'env>, PhantomData<Cell<()>>);

/// Recorded work, which borrows the buffers and kernels that it uses for `'env`.
///
/// For launches of your own, a [`Replay`](crate::Replay) is simpler and faster. A graph is for work
/// that another library queues on a stream.
///
/// The borrows last until the graph, and each [`GraphExec`] made from it, is dropped. Meanwhile
/// the host reaches a buffer through its cell, with uploads and downloads. An
/// [`OwnedGraph`] owns its buffers instead.
///
/// ```
/// # use heapless_cuda::*;
/// # let _sim = heapless_cuda_sim::Simulator::new();
/// # let context = Context::new(Driver::load()?.device(0)?)?;
/// # let stream = Stream::new(&context)?;
/// # fn set_first_to_zero(stream: sys::CUstream, data: DevicePtr) -> Result<()> {
/// #     unsafe { sys::cuMemsetD32Async(data.as_raw(), 0, 1, stream) }.check()
/// # }
/// let (mut buffer, mut result) = (DeviceMemory::<f32>::new(&context, 3)?, [0.0; 3]);
/// let data = buffer.as_cell();
/// let graph = Graph::capture(&context, |capture| {
///     capture.fill(data, 1.0)?;
///     // This stands for another library's function, which takes a stream and an address.
///     set_first_to_zero(capture.as_raw(), capture.lend(data)?)
/// })?;
///
/// let exec = graph.instantiate()?;
/// stream.scope(|scope| {
///     scope.launch_graph(&exec)?;
///     scope.download(&mut result, data)
/// })?;
/// assert_eq!(result, [0.0, 1.0, 1.0]);
/// # Ok::<(), heapless_cuda::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "CUgraph")]
pub struct Graph<'env> {
    recording: Recording,
    lent: Lent,
    _uses: Uses<'env>,
}

static_assertions::assert_impl_all!(Graph<'_>: Send);
static_assertions::assert_not_impl_any!(Graph<'_>: Sync);

impl<'env> Graph<'env> {
    /// Prepares the graph for launching. The result does not need this graph, only what it borrows.
    #[doc(alias = "cuGraphInstantiate", alias = "cuGraphInstantiateWithFlags")]
    #[inline]
    pub fn instantiate(&self) -> Result<GraphExec<'env>> {
        GraphExec::new(self)
    }

    /// The raw handle, for another library. Do not destroy it.
    #[inline]
    pub fn as_raw(&self) -> CUgraph {
        self.recording.raw()
    }

    /// The driver's graph, without its borrows. The caller keeps alive what the graph uses.
    #[inline]
    pub(crate) fn into_handle(self) -> crate::driver::context::Owned<CUgraph> {
        self.recording.graph
    }

    /// Destroys the graph, and returns any error. Dropping does the same, but ignores errors.
    #[doc(alias = "cuGraphDestroy")]
    #[inline]
    pub fn destroy(self) -> Result<()> {
        self.recording.graph.release()
    }
}

impl Contexted for Graph<'_> {
    #[inline]
    fn get_context(&self) -> Context {
        self.recording.context().clone()
    }
}
