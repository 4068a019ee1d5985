//! Asking the driver about a graph's nodes.

use core::ptr;

use super::survey::is_unanswered;
use crate::base::error::{Result, call, error};
use crate::base::os::Pages;
use crate::code::kernel::{Priority, may_launch_child_grids};
use crate::sys::{
    self, CUfunction, CUgraph, CUgraphNode, CUgraphNodeType, CUlaunchAttributeID,
    CUlaunchAttributeValue,
};

pub(super) type Visit<'a> = &'a mut dyn FnMut(CUgraphNode, CUgraphNodeType) -> Result<()>;

/// Visits the nodes that the graph has now, each with its kind.
///
/// # Safety
///
/// `graph` is alive, and this thread alone uses it.
#[inline]
pub(super) unsafe fn for_each_node(graph: CUgraph, visit: Visit<'_>) -> Result<()> {
    let (mut count, mut on_stack) = (0, [ptr::null_mut(); 256]);
    // SAFETY: with no list, the driver writes only the count.
    unsafe { call!(cuGraphGetNodes(graph, ptr::null_mut(), &mut count)) }?;
    // The driver gives out only the whole list.
    let pages;
    let nodes = match on_stack.get_mut(..count) {
        Some([]) => return Ok(()),
        Some(nodes) => nodes,
        None => {
            pages =
                Pages::new(count.saturating_mul(size_of::<CUgraphNode>())).ok_or_else(|| {
                    error!(
                        OutOfMemory,
                        "the system has no memory for a list of {} graph nodes", count
                    )
                })?;
            // SAFETY: the pages are this function's alone, and zeros are null handles.
            unsafe { &mut *pages.elements() }
        }
    };
    // SAFETY: the list has room for `count` handles.
    unsafe { call!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)) }?;
    nodes.iter().take(count).try_for_each(|&node| {
        let mut kind = sys::CU_GRAPH_NODE_TYPE_EMPTY;
        // SAFETY: the node is the graph's, and the driver writes one kind.
        unsafe { call!(cuGraphNodeGetType(node, &mut kind)) }?;
        visit(node, kind)
    })
}

/// Visits the nodes of the graph and of its child graphs.
///
/// # Safety
///
/// `graph` is alive, and this thread alone uses it.
#[inline]
pub(super) unsafe fn for_each_nested_node(graph: CUgraph, visit: Visit<'_>) -> Result<()> {
    // SAFETY: the caller guarantees what this requires.
    unsafe { for_each_node(graph, &mut |node, kind| visit_nested(node, kind, visit)) }
}

/// Visits one node, and all that it holds if it is a child graph.
///
/// # Safety
///
/// `node` is a node of that kind, in a graph that is alive and that this thread alone uses.
#[inline]
pub(super) unsafe fn visit_nested(
    node: CUgraphNode,
    kind: CUgraphNodeType,
    visit: Visit<'_>,
) -> Result<()> {
    visit(node, kind)?;
    if kind != sys::CU_GRAPH_NODE_TYPE_GRAPH {
        return Ok(());
    }
    let mut child = ptr::null_mut();
    // SAFETY: the driver writes one handle, of a graph that the node owns.
    unsafe {
        call!(cuGraphChildGraphNodeGetGraph(node, &mut child))?;
        for_each_nested_node(child, visit)
    }
}

/// Sets the priority of each launch in a child graph.
///
/// # Safety
///
/// `child` is the node of a child graph, in a graph that is alive and that this thread alone uses.
#[inline]
pub(crate) unsafe fn set_nested_priority(child: CUgraphNode, priority: Priority) -> Result<()> {
    // SAFETY: the caller guarantees what this requires, and only kernel nodes are changed.
    unsafe {
        visit_nested(child, sys::CU_GRAPH_NODE_TYPE_GRAPH, &mut |node, kind| match kind {
            sys::CU_GRAPH_NODE_TYPE_KERNEL => super::set_priority(node, priority),
            _ => Ok(()),
        })
    }
}

/// What a graph holds that matters to another graph that takes it as a child.
#[derive(Clone, Copy, Default)]
pub(crate) struct Contents {
    pub(crate) has_nodes: bool,
    /// Whether it allocates memory, frees memory or has conditional nodes. The driver cannot copy
    /// such a graph.
    pub(crate) is_unique: bool,
    /// Whether it has a node other than a kernel, a copy or a fill.
    pub(crate) has_others: bool,
    /// Whether a kernel may launch others.
    pub(crate) nests: bool,
    /// Whether it has a kernel for which the driver cannot say if it launches others.
    pub(crate) has_unknown: bool,
}

impl Contents {
    /// # Safety
    ///
    /// `graph` is alive, this thread alone uses it, and its context is current.
    #[inline]
    pub(crate) unsafe fn of(graph: CUgraph) -> Result<Self> {
        let mut found = Self::default();
        let mut visit = |node, kind| {
            found.has_nodes = true;
            match kind {
                sys::CU_GRAPH_NODE_TYPE_KERNEL => {
                    // SAFETY: the node is a kernel's, and whoever queued that keeps it loaded.
                    let nests = unsafe { may_nest(node) }?;
                    found.nests |= nests == Some(true);
                    found.has_unknown |= nests.is_none();
                }
                sys::CU_GRAPH_NODE_TYPE_MEMCPY
                | sys::CU_GRAPH_NODE_TYPE_MEMSET
                | sys::CU_GRAPH_NODE_TYPE_EMPTY
                | sys::CU_GRAPH_NODE_TYPE_GRAPH => {}
                sys::CU_GRAPH_NODE_TYPE_MEM_ALLOC
                | sys::CU_GRAPH_NODE_TYPE_MEM_FREE
                | sys::CU_GRAPH_NODE_TYPE_CONDITIONAL => found.is_unique = true,
                _ => found.has_others = true,
            }
            Ok(())
        };
        // SAFETY: the caller guarantees what this requires.
        unsafe { for_each_nested_node(graph, &mut visit) }.map(|()| found)
    }
}

/// Whether every node is a kernel, or a graph of such nodes.
///
/// # Safety
///
/// `graph` is alive, and this thread alone uses it.
#[inline]
pub(crate) unsafe fn has_only_kernels(graph: CUgraph) -> Result<bool> {
    let mut only = true;
    let mut visit = |_, kind| {
        only &= matches!(kind, sys::CU_GRAPH_NODE_TYPE_KERNEL | sys::CU_GRAPH_NODE_TYPE_GRAPH);
        Ok(())
    };
    // SAFETY: the caller guarantees what this requires.
    unsafe { for_each_nested_node(graph, &mut visit) }.map(|()| only)
}

/// Whether the node's kernel may launch others, or `None` if the driver will not describe it.
///
/// # Safety
///
/// `node` is a kernel node of a graph that is alive. Its kernel is loaded, and its context is current.
#[inline]
pub(super) unsafe fn may_nest(node: CUgraphNode) -> Result<Option<bool>> {
    // SAFETY: the caller guarantees what this requires.
    match unsafe { kernel_of(node).and_then(|it| may_launch_child_grids(it.0)) } {
        Err(error) if is_unanswered(error) => Ok(None),
        nests => nests.map(Some),
    }
}

/// The function and the grid of a launch.
///
/// # Safety
///
/// `node` is a kernel node of a graph that is alive.
#[inline]
pub(super) unsafe fn kernel_of(node: CUgraphNode) -> Result<(CUfunction, [u32; 3])> {
    let mut params = sys::CUDA_KERNEL_NODE_PARAMS_v1::default();
    // SAFETY: the driver writes one record.
    unsafe { call!(cuGraphKernelNodeGetParams(node, &mut params)) }?;
    Ok((params.func, [params.gridDimX, params.gridDimY, params.gridDimZ]))
}

/// # Safety
///
/// `node` is a kernel node of a graph that is alive.
#[inline]
pub(super) unsafe fn attribute(
    node: CUgraphNode,
    id: CUlaunchAttributeID,
) -> Result<CUlaunchAttributeValue> {
    let mut value = CUlaunchAttributeValue::default();
    // SAFETY: the driver writes one value.
    unsafe { call!(cuGraphKernelNodeGetAttribute(node, id, &mut value)) }.map(|()| value)
}

/// # Safety
///
/// `node` is a node of a graph that is alive.
#[inline]
pub(super) unsafe fn is_last(node: CUgraphNode) -> Result<bool> {
    let mut count = 0;
    // SAFETY: with no list, the driver writes only the count.
    unsafe { call!(cuGraphNodeGetDependentNodes(node, ptr::null_mut(), &mut count)) }?;
    Ok(count == 0)
}
