//! One start for a graph that would begin with several branches.
//!
//! The driver takes about 1 µs more to launch a graph for each node that follows no other. Branches
//! that fork from a kernel's node cost far less, even if that node is switched off. An empty node, a
//! fill or an event in its place does not help. Edges between the first kernels that only order their
//! starts do help, but then a slow first kernel holds up the later kernels of other branches.

use core::ptr;

use super::nodes::Nodes;
use crate::base::error::{Result, call};
use crate::sys::{CUgraph, CUgraphExec, CUgraphNode};

/// A copy of one of the step's launches, which never runs. It needs no module of its own, whose
/// loading would wait for all running kernels.
#[must_use = "the launch runs twice unless its copy is switched off"]
pub(super) struct Start(CUgraphNode);

impl Start {
    /// Puts a start before the operations that follow no other, if there are several, and if the step
    /// has a launch to copy.
    ///
    /// # Safety
    ///
    /// - The first `len` nodes have just been added to `graph`, and the context is current.
    /// - Nothing that is made from the graph is launched before [`switch_off`](Self::switch_off).
    #[inline]
    pub(super) unsafe fn add(
        graph: CUgraph,
        nodes: &mut Nodes<'_>,
        len: usize,
    ) -> Result<Option<Self>> {
        if roots(nodes, len).nth(1).is_none() {
            return Ok(None);
        }
        let copied =
            nodes.first(len).find_map(|(node, room)| Some((node.ordinary_launch()?, room)));
        let Some((launch, room)) = copied else { return Ok(None) };
        let mut start = ptr::null_mut();
        // SAFETY: the room is the launch's. Its node keeps the code loaded for as long as the graph lives.
        unsafe { launch.add_bare(room, &mut start, graph, ptr::null(), 0) }?;
        for root in roots(nodes, len) {
            // SAFETY: both are nodes of the graph. A replay with branches gives no place to an empty
            // operation, and a loop's body follows its check. The driver reads one handle of each.
            unsafe { call!(cuGraphAddDependencies(graph, &start, &root, 1)) }?;
        }
        Ok(Some(Self(start)))
    }

    /// # Safety
    ///
    /// `exec` was made from the graph that the start was added to.
    #[inline]
    pub(super) unsafe fn switch_off(self, exec: CUgraphExec) -> Result<()> {
        // SAFETY: the caller guarantees what this requires.
        unsafe { call!(cuGraphNodeSetEnabled(exec, self.0, 0)) }
    }
}

/// The first node of each operation that follows no other, in a graph with branches.
#[inline]
fn roots(nodes: &Nodes<'_>, len: usize) -> impl Iterator<Item = CUgraphNode> {
    let is_root = |index| nodes.branches.as_ref().is_some_and(|branches| branches.is_root(index));
    let operations = nodes.nodes.iter().take(len).enumerate();
    operations.filter_map(move |(index, node)| is_root(index).then_some(node.handle))
}
