//! Graphs that are ready to launch.

use core::ptr;

use super::{Graph, Uses};
use crate::context::{Context, Contexted, Owned};
use crate::error::{Result, call, error, explain};
use crate::stream::{Scope, Stream};
use crate::sys::{self, CUgraph, CUgraphExec};

/// A [`Graph`] that is ready to launch, with [`Scope::launch_graph`] or [`Stream::launch_graph`].
#[derive(Debug)]
#[doc(alias = "CUgraphExec")]
pub struct GraphExec<'env> {
    handle: Owned<CUgraphExec>,
    _uses: Uses<'env>,
}

static_assertions::assert_impl_all!(GraphExec<'_>: Send);
static_assertions::assert_not_impl_any!(GraphExec<'_>: Sync);

#[inline]
pub(crate) fn instantiate(graph: &Owned<CUgraph>, flags: u32) -> Result<Owned<CUgraphExec>> {
    unsafe fn destroy(raw: CUgraphExec) -> Result<()> {
        // SAFETY: its owner is gone; the driver frees a graph that is in flight when it ends.
        unsafe { call!(cuGraphExecDestroy(raw)) }
    }
    // SAFETY: the graph is alive, and the driver writes one handle, which `destroy` takes.
    unsafe {
        Owned::create(
            graph.context(),
            ptr::null_mut(),
            |raw| call!(cuGraphInstantiateWithFlags(raw, graph.raw(), flags.into())),
            destroy,
        )
    }
}

impl<'env> GraphExec<'env> {
    pub(super) fn new(handle: Owned<CUgraphExec>) -> Self {
        Self { handle, _uses: Uses::default() }
    }

    /// Takes the arguments, shapes and kernels of `graph`, which is much cheaper than instantiating
    /// it. Launches that are already queued keep the old ones.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if `graph` has other nodes or another order.
    /// This one is then unchanged; instantiate `graph` instead.
    #[doc(alias = "cuGraphExecUpdate")]
    #[inline]
    pub fn update(&mut self, graph: &Graph<'env>) -> Result<()> {
        let context = self.handle.context();
        if context != graph.handle.context() {
            return Err(error!(WrongContext, "the two graphs belong to different contexts"));
        }
        let (mut node, mut reason) = (ptr::null_mut(), sys::CU_GRAPH_EXEC_UPDATE_SUCCESS);
        // SAFETY: both graphs are alive and used by this thread alone, and the driver writes one
        // handle and one reason.
        let updated = context.run(|| unsafe {
            call!(cuGraphExecUpdate(self.as_raw(), graph.as_raw(), &mut node, &mut reason))
        });
        updated.map_err(|error| match reason {
            sys::CU_GRAPH_EXEC_UPDATE_SUCCESS | sys::CU_GRAPH_EXEC_UPDATE_ERROR => error,
            sys::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
            | sys::CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED => {
                explain!(
                    error,
                    InvalidInput,
                    "the new graph has other nodes, or another order: instantiate it instead"
                )
            }
            _ => explain!(
                error,
                InvalidInput,
                "a node cannot be updated so (reason {}): instantiate the new graph instead",
                reason.0
            ),
        })
    }

    /// The raw handle, for another library. It stays this crate's to destroy.
    pub fn as_raw(&self) -> CUgraphExec {
        self.handle.raw()
    }

    /// Destroys the graph as dropping does, and reports how that went.
    #[doc(alias = "cuGraphExecDestroy")]
    #[inline]
    pub fn destroy(self) -> Result<()> {
        self.handle.release()
    }
}

impl Contexted for GraphExec<'_> {
    fn get_context(&self) -> Context {
        self.handle.context().clone()
    }
}

impl Stream {
    /// Queues one run of `graph`, and returns without waiting for it.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if the graph is another context's.
    ///
    /// # Safety
    ///
    /// What the graph borrows stays borrowed until it has run. [`Scope::launch_graph`] is the safe
    /// form.
    #[doc(alias = "cuGraphLaunch")]
    #[inline]
    pub unsafe fn launch_graph(&self, graph: &GraphExec<'_>) -> Result<()> {
        if graph.handle.context() != self.context() {
            return Err(error!(
                WrongContext,
                "the graph belongs to another context than the stream"
            ));
        }
        // SAFETY: the graph is alive and used by this thread alone, and the rest is the caller's.
        self.context().run_launch(|| unsafe { call!(cuGraphLaunch(graph.as_raw(), self.as_raw())) })
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Queues one run of `graph`.
    ///
    /// # Errors
    ///
    /// As for [`Stream::launch_graph`].
    pub fn launch_graph<'uses: 'scope>(&self, graph: &GraphExec<'uses>) -> Result<()> {
        // SAFETY: what the graph uses is borrowed for `'uses`, which outlives the scope's wait.
        unsafe { self.queue().stream.launch_graph(graph) }
    }
}
