//! Making a graph of a step's nodes.

use core::ptr;

use super::loops::{MAX_DEPTH, OpenLoop};
use super::node::Node;
use super::nodes::Nodes;
use super::start::Start;
use crate::base::error::{Result, call, error};
use crate::code::kernel::{Priority, Uses};
use crate::driver::context::{Context, Owned};
use crate::sys::{self, CUevent, CUgraph, CUgraphExec, CUgraphNode};
use crate::work::graph::{Fences, create_graph, instantiate};
use crate::work::stream::Stream;

pub(super) struct Built {
    pub(super) exec: Owned<CUgraphExec>,
    /// Patches name their node by its handle in this graph.
    graph: Owned<CUgraph>,
    fences: Option<Fences>,
    pub(super) len: usize,
    /// Set if any launch has a priority. Every node then runs at its own priority, so the launches
    /// that have none were given this one, the stream's.
    pub(super) stream_priority: Option<Priority>,
    pub(super) has_loops: bool,
}

impl Built {
    /// Makes a graph of the first `len` nodes, for `stream`.
    ///
    /// # Safety
    ///
    #[doc = safety_doc!(building)]
    #[inline]
    pub(super) unsafe fn new(stream: &Stream, nodes: &mut Nodes<'_>, len: usize) -> Result<Self> {
        let context = stream.context();
        let has_priority = |node: &Node| node.launch().is_some_and(|it| it.uses(Uses::PRIORITY));
        let has_priorities = nodes.nodes.iter().take(len).any(has_priority);
        let stream_priority = has_priorities.then(|| stream.priority()).transpose()?;
        let has_loops = nodes.nodes.iter().take(len).any(|node| node.check().is_some());
        // Declared before the graph, which it has to outlive.
        let mut fences = None;
        // SAFETY: the driver writes one handle.
        let graph = unsafe { create_graph(context, |raw| call!(cuGraphCreate(raw, 0))) }?;
        let mut chain = Appending {
            graph: graph.raw(),
            context,
            fences: &mut fences,
            stream_priority,
            last: None,
            last_is_kernel: false,
            loops: heapless::Vec::new(),
        };
        let start = context.run(|| {
            for index in 0..len {
                // SAFETY: the caller guarantees what this requires.
                unsafe { chain.add(nodes, index) }?;
            }
            if nodes.branches.is_none() && nodes.first(len).any(|(node, _)| node.nests) {
                chain.push_fence()?;
            }
            // SAFETY: the nodes were just added, and the start is switched off below.
            unsafe { Start::add(graph.raw(), nodes, len) }
        })?;
        let exec = instantiate(&graph, has_priorities)?;
        // SAFETY: `exec` was just made from the graph that has the start.
        start.map_or(Ok(()), |start| unsafe { start.switch_off(exec.raw()) })?;
        for (node, _) in nodes.first(len) {
            // SAFETY: `exec` was just made from the graph that the node was added to.
            unsafe { node.switch(exec.raw(), node.idle) }?;
        }
        Ok(Self { exec, graph, fences, len, stream_priority, has_loops })
    }

    #[inline]
    pub(super) fn destroy(self) -> Result<()> {
        let Self { exec, graph, fences, .. } = self;
        exec.release().and(graph.release()).and(fences.map_or(Ok(()), Fences::destroy))
    }
}

/// A chain of nodes while it is built. The context is current.
pub(super) struct Appending<'a> {
    /// The step's graph, or the body of the innermost loop.
    pub(super) graph: CUgraph,
    pub(super) context: &'a Context,
    fences: &'a mut Option<Fences>,
    /// What a launch with no priority of its own has to be given, if anything.
    pub(super) stream_priority: Option<Priority>,
    pub(super) last: Option<CUgraphNode>,
    /// Whether `last` is a launch that the next one can overlap.
    pub(super) last_is_kernel: bool,
    pub(super) loops: heapless::Vec<OpenLoop, MAX_DEPTH>,
}

impl Appending<'_> {
    /// Adds the nodes of one operation.
    ///
    /// # Safety
    ///
    #[doc = safety_doc!(building)]
    /// - The earlier operations have been added.
    #[inline]
    unsafe fn add(&mut self, nodes: &mut Nodes<'_>, index: usize) -> Result<()> {
        let (graph, has_branches) = (self.graph, nodes.branches.is_some());
        let Some((node, room)) = nodes.get(index) else { return Ok(()) };
        if has_branches {
            // Each operation is then a short chain of its own.
            (self.last, self.last_is_kernel) = (None, false);
        }
        // SAFETY: the room is the node's, and the caller guarantees the rest.
        unsafe { node.add(room, self) }?;
        if node.nests && self.is_in_loop() {
            let error = error!(
                InvalidInput,
                "a kernel that may launch others cannot run inside a loop or a condition"
            );
            return Err(node.launch().map_or(error, |launch| error.about(launch.subject)));
        }
        if node.nests && has_branches {
            self.push_fence()?;
        }
        let first = node.handle;
        // SAFETY: the operation's nodes start at `first`, in `graph`, since a replay with branches has no
        // idle place. A loop's checks conflict with all other operations, so no edge leaves a body.
        nodes
            .branches
            .as_mut()
            .map_or(Ok(()), |branches| unsafe { branches.connect(graph, index, first, self.last) })
    }

    #[inline]
    pub(super) fn is_in_loop(&self) -> bool {
        !self.loops.is_empty()
    }

    #[inline]
    pub(super) fn push_fence(&mut self) -> Result<()> {
        let fences = self.fences.take().map_or_else(|| Fences::new(self.context), Ok)?;
        let graph = self.graph;
        // SAFETY: the graph is alive, and the dependency is its last node.
        let pushed =
            self.push(|node, before, count| unsafe { fences.add(node, graph, before, count) });
        *self.fences = Some(fences);
        pushed.map(drop)
    }

    /// Appends a node. `add` makes it, given where to write its handle, its dependencies and their
    /// number.
    #[inline]
    pub(super) fn push(
        &mut self,
        add: impl FnOnce(&mut CUgraphNode, *const CUgraphNode, usize) -> Result<()>,
    ) -> Result<CUgraphNode> {
        let mut node = ptr::null_mut();
        match &self.last {
            Some(last) => add(&mut node, last, 1),
            None => add(&mut node, ptr::null(), 0),
        }?;
        (self.last, self.last_is_kernel) = (Some(node), false);
        Ok(node)
    }

    /// Appends a kernel's node, as [`push`](Self::push) does. With a `port`, it may start when the
    /// node before it has got that far, provided that this is a kernel too.
    #[inline]
    pub(super) fn push_kernel(
        &mut self,
        port: Option<u8>,
        add: impl FnOnce(&mut CUgraphNode, *const CUgraphNode, usize) -> Result<()>,
    ) -> Result<CUgraphNode> {
        let port = port.filter(|_| self.last_is_kernel);
        let overlapped = self.last.take_if(|_| port.is_some());
        let node = self.push(add)?;
        if let Some((overlapped, from_port)) = overlapped.zip(port) {
            let edge = sys::CUgraphEdgeData {
                from_port,
                r#type: sys::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0 as u8,
                ..Default::default()
            };
            // SAFETY: both are kernel nodes of the graph, and the driver reads one of each.
            unsafe { call!(cuGraphAddDependencies_v2(self.graph, &overlapped, &node, &edge, 1)) }?;
        }
        Ok(node)
    }

    /// # Safety
    ///
    /// The event is alive for as long as the graph is launched.
    #[inline]
    pub(super) unsafe fn push_record(&mut self, event: CUevent) -> Result<CUgraphNode> {
        let graph = self.graph;
        // SAFETY: the dependency is the graph's last node, and the caller guarantees the rest.
        self.push(|node, before, count| unsafe {
            call!(cuGraphAddEventRecordNode(node, graph, before, count, event))
        })
    }
}
