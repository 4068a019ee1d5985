//! The graph behind a replay: building it, patching it and launching it.

use core::ops::Range;
use core::ptr;

use super::ReplayStats;
use super::arguments::Room;
use super::node::{Node, Operation};
use crate::context::{Context, Owned};
use crate::error::{Error, ErrorKind, Result, call};
use crate::graph::{destroy_graph, instantiate};
use crate::kernel::{Uses, explain_launch};
use crate::memory::free_count;
use crate::stream::Stream;
use crate::sys::{self, CUgraph, CUgraphExec};

pub(super) struct Chain {
    built: Option<Built>,
    /// Whether a node has changed in a way that no patch can follow.
    pub(super) outdated: bool,
    /// Every changed node lies in here, so that patching need not look at all of them.
    changes: Range<usize>,
    /// [`free_count`] as of the last submitted step.
    frees: usize,
    pub(super) stats: ReplayStats,
    pub(super) context: Context,
}

/// Empty, and widened rightly by any first change.
const NO_CHANGES: Range<usize> = Range { start: usize::MAX, end: 0 };

struct Built {
    exec: Owned<CUgraphExec>,
    /// Patches name their node by its handle in this graph.
    graph: Owned<CUgraph>,
    len: usize,
}

/// The operations of one step, and the room for their arguments.
pub(super) struct Nodes<'a> {
    pub(super) nodes: &'a mut [Node],
    pub(super) rooms: &'a mut Room,
    pub(super) room_bytes: usize,
}

impl Nodes<'_> {
    #[inline(always)]
    pub(super) fn get(&mut self, index: usize) -> Option<(&mut Node, &mut Room)> {
        let node = self.nodes.get_mut(index)?;
        Some((node, self.rooms.get_mut(index * self.room_bytes..)?.get_mut(..self.room_bytes)?))
    }

    #[inline(always)]
    fn first(&mut self, len: usize) -> impl Iterator<Item = (&mut Node, &Room)> {
        let (rooms, bytes) = (&*self.rooms, self.room_bytes);
        let room = move |index: usize| rooms.get(index * bytes..).unwrap_or_default();
        self.nodes.iter_mut().take(len).enumerate().map(move |(index, node)| (node, room(index)))
    }
}

impl Chain {
    #[inline]
    pub(super) fn new(context: &Context) -> Self {
        Self {
            built: None,
            outdated: false,
            changes: NO_CHANGES,
            frees: 0,
            stats: ReplayStats::default(),
            context: context.clone(),
        }
    }

    #[inline(always)]
    pub(super) fn note_change(&mut self, index: usize) {
        self.changes = self.changes.start.min(index)..self.changes.end.max(index + 1);
    }

    #[inline]
    pub(super) fn discard(&mut self) -> Result<()> {
        self.built.take().map_or(Ok(()), |built| built.exec.release().and(built.graph.release()))
    }

    /// Brings the graph in line with the first `len` nodes, and launches it.
    ///
    /// # Safety
    ///
    /// `nodes` are this chain's, each launch among them has its arguments in its room, and the work
    /// that they describe is sound to run on `stream`, which belongs to the chain's context.
    #[inline]
    pub(super) unsafe fn submit(
        &mut self,
        stream: &Stream,
        nodes: &mut Nodes<'_>,
        len: usize,
    ) -> Result<()> {
        let launch = || {
            if len != 0 {
                // SAFETY: passed on to the caller, and the context is current.
                let exec = unsafe { self.prepare(nodes, len) }?;
                // SAFETY: the graph now holds exactly the work that the caller vouches for.
                unsafe { call!(cuGraphLaunch(exec, stream.as_raw())) }?;
            }
            // Counted here, since leaving the context can fail after the step is queued.
            self.stats.steps = self.stats.steps.wrapping_add(1);
            Ok(())
        };
        stream.context().run_launch(launch).map_err(|error| self.explained(error, nodes, len))
    }

    /// # Safety
    ///
    /// As for [`submit`](Self::submit), and the context is current.
    #[inline]
    unsafe fn prepare(&mut self, nodes: &mut Nodes<'_>, len: usize) -> Result<CUgraphExec> {
        // A copy or a fill node is bound to an allocation, not to its address, which a later
        // allocation can have too.
        let frees = free_count();
        let rebind = frees != self.frees;
        let patchable = self
            .built
            .as_ref()
            .filter(|built| built.len == len && !self.outdated)
            .map(|built| built.exec.raw());
        let exec = match patchable {
            // SAFETY: the graph was built from these nodes, and none has changed its kind since.
            Some(exec) if unsafe { self.patch(exec, nodes, len, rebind) }? => exec,
            // SAFETY: passed on to the caller.
            _ => unsafe { self.rebuild(nodes, len) }?,
        };
        (self.frees, self.changes) = (frees, NO_CHANGES);
        Ok(exec)
    }

    /// Returns false if it meets a change that only rebuilding can follow.
    ///
    /// # Safety
    ///
    /// As for [`Node::patch`], for each node.
    #[inline]
    unsafe fn patch(
        &mut self,
        exec: CUgraphExec,
        nodes: &mut Nodes<'_>,
        len: usize,
        rebind: bool,
    ) -> Result<bool> {
        let range = if rebind { 0..len } else { self.changes.start..self.changes.end.min(len) };
        for index in range {
            let Some((node, room)) = nodes.get(index) else { break };
            if node.changed || (rebind && !matches!(node.operation, Operation::Launch(_))) {
                if !node.can_patch()? {
                    return Ok(false);
                }
                // SAFETY: passed on to the caller.
                match unsafe { node.patch(room, exec, self.context.as_raw()) } {
                    // The driver refuses some patches, such as a fill's new length or a copy from
                    // another kind of memory. If the node itself is wrong, rebuilding says so.
                    Err(error) if is_refusal(error) => return Ok(false),
                    patched => patched?,
                }
                self.stats.patches = self.stats.patches.wrapping_add(1);
            }
        }
        Ok(true)
    }

    /// # Safety
    ///
    /// As for [`prepare`](Self::prepare).
    #[cold]
    #[inline]
    unsafe fn rebuild(&mut self, nodes: &mut Nodes<'_>, len: usize) -> Result<CUgraphExec> {
        self.discard()?;
        // Nodes past the end would keep their code loaded for nothing.
        nodes.nodes.iter_mut().skip(len).for_each(|node| *node = Node::EMPTY);
        let context = &self.context;
        // SAFETY: the driver writes one handle, which `destroy_graph` takes.
        let graph = unsafe {
            Owned::create(
                context,
                ptr::null_mut(),
                |raw| call!(cuGraphCreate(raw, 0)),
                destroy_graph,
            )
        }?;
        let mut flags = 0;
        context.run(|| {
            let mut previous = None;
            for (node, room) in nodes.first(len) {
                // SAFETY: the room is the node's, and `previous` was added just before.
                unsafe { node.add(room, graph.raw(), previous, context.as_raw()) }?;
                if let Operation::Launch(launch) = &node.operation
                    && launch.config.attributes.uses.contains(Uses::PRIORITY)
                {
                    flags = sys::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0;
                }
                previous = Some(&*node);
            }
            Ok(())
        })?;
        let built = self.built.insert(Built { exec: instantiate(&graph, flags)?, graph, len });
        self.outdated = false;
        self.stats.rebuilds = self.stats.rebuilds.wrapping_add(1);
        Ok(built.exec.raw())
    }

    /// Finds the launch that passes a limit, if one does.
    #[cold]
    #[inline]
    fn explained(&self, error: Error, nodes: &Nodes<'_>, len: usize) -> Error {
        let explain = |node: &Node| match &node.operation {
            Operation::Launch(launch) => {
                // SAFETY: the node keeps its code loaded, and it was checked to be this context's.
                unsafe { explain_launch(error, &self.context, launch.function, &launch.config) }
                    .map(|found| found.about(launch.subject))
            }
            _ => None,
        };
        nodes.nodes.iter().take(len).find_map(explain).unwrap_or(error)
    }
}

#[inline]
fn is_refusal(error: Error) -> bool {
    error.kind() == ErrorKind::Unsupported
        || matches!(
            error.code(),
            Some(sys::CUDA_ERROR_INVALID_VALUE | sys::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        )
}
