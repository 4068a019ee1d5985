//! One stored operation, and the graph node that it becomes.

use core::mem::MaybeUninit;
use core::ptr;

use super::arguments::{Room, point_at};
use crate::args::MAX_ARGS;
use crate::error::{Result, Subject, call};
use crate::kernel::{LaunchConfig, Uses};
use crate::module::Code;
use crate::stream::Copying;
use crate::sys::{
    self, CUDA_MEMSET_NODE_PARAMS, CUcontext, CUfunction, CUgraph, CUgraphExec, CUgraphNode,
};

pub(super) struct Node {
    pub(super) operation: Operation,
    /// Whether the executable graph holds something other than `operation`.
    pub(super) changed: bool,
    /// Whether that difference is in the kernel or the grid.
    pub(super) reshaped: bool,
    /// Whether the node was added as a launch in clusters.
    clustered: bool,
    handle: CUgraphNode,
    /// The code that the graph's node, and the executable graph's, refer to. Holding it keeps the
    /// driver from meeting an unloaded function when the node is patched.
    built_with: Option<Code>,
    patched_with: Option<Code>,
}

pub(super) enum Operation {
    None,
    Launch(Launch),
    Copy(Copying),
    Fill(CUDA_MEMSET_NODE_PARAMS),
}

/// Its arguments are in the node's room.
pub(super) struct Launch {
    /// The code is held, so no other function can come to have this address.
    pub(super) function: CUfunction,
    pub(super) config: LaunchConfig,
    pub(super) count: u16,
    pub(super) padded: bool,
    pub(super) code: Code,
    pub(super) subject: Subject,
}

impl Node {
    pub(super) const EMPTY: Self = Self {
        operation: Operation::None,
        changed: false,
        reshaped: false,
        clustered: false,
        handle: ptr::null_mut(),
        built_with: None,
        patched_with: None,
    };

    /// Adds the node to `graph`, to run after `previous`.
    ///
    /// # Safety
    ///
    /// `room` is this node's, `previous` is in `graph`, and `context` is current.
    #[inline]
    pub(super) unsafe fn add(
        &mut self,
        room: &Room,
        graph: CUgraph,
        previous: Option<&Self>,
        context: CUcontext,
    ) -> Result<()> {
        let after = previous.map(|node| node.handle);
        let (before, count) = (after.as_slice().as_ptr(), after.as_slice().len());
        let before = if count == 0 { ptr::null() } else { before };
        let handle = &mut self.handle;
        match &self.operation {
            Operation::None => {}
            // SAFETY: the driver reads `count` nodes and the parameters, and writes one handle.
            Operation::Copy(copying) => unsafe {
                call!(cuGraphAddMemcpyNode(
                    handle,
                    graph,
                    before,
                    count,
                    &copy_params(*copying),
                    context
                ))
            }?,
            // SAFETY: as above.
            Operation::Fill(memset) => unsafe {
                call!(cuGraphAddMemsetNode(handle, graph, before, count, memset, context))
            }?,
            Operation::Launch(launch) => {
                // Only a kernel can be overlapped, and that is an edge of its own kind.
                let overlaps = launch.config.attributes.uses.contains(Uses::OVERLAP)
                    && previous.is_some_and(|node| matches!(node.operation, Operation::Launch(_)));
                let (plain, count) = if overlaps { (ptr::null(), 0) } else { (before, count) };
                // SAFETY: as above, and `room` is this launch's.
                unsafe {
                    launch.with_params(room, |params| {
                        call!(cuGraphAddKernelNode(handle, graph, plain, count, params))
                    })
                }?;
                // SAFETY: the node was just added, and `before` is one other node of the graph.
                unsafe { launch.set_attributes(graph, *handle, overlaps.then_some(before)) }?;
                self.clustered = launch.is_clustered()?;
            }
        }
        self.built_with = self.code().cloned();
        self.patched_with = None;
        (self.changed, self.reshaped) = (false, false);
        Ok(())
    }

    /// Whether a patch gives the stored operation. The driver accepts a new kernel or grid, but
    /// keeps the old size and number of clusters. The context is current.
    #[inline]
    pub(super) fn can_patch(&self) -> Result<bool> {
        match &self.operation {
            Operation::Launch(launch) if self.reshaped => {
                Ok(!(self.clustered || launch.is_clustered()?))
            }
            _ => Ok(true),
        }
    }

    /// Gives the node's twin in `exec` the stored operation.
    ///
    /// # Safety
    ///
    /// `room` is this node's, `exec` was made from the graph that the node was last added to, as an
    /// operation of the same kind, and `context` is current.
    #[inline]
    pub(super) unsafe fn patch(
        &mut self,
        room: &Room,
        exec: CUgraphExec,
        context: CUcontext,
    ) -> Result<()> {
        let handle = self.handle;
        // SAFETY: passed on to the caller; the driver only reads the parameters.
        unsafe {
            match &self.operation {
                Operation::None => {}
                Operation::Copy(copying) => call!(cuGraphExecMemcpyNodeSetParams(
                    exec,
                    handle,
                    &copy_params(*copying),
                    context
                ))?,
                Operation::Fill(memset) => {
                    call!(cuGraphExecMemsetNodeSetParams(exec, handle, memset, context))?
                }
                Operation::Launch(launch) => {
                    launch.with_params(room, |params| {
                        call!(cuGraphExecKernelNodeSetParams(exec, handle, params))
                    })?;
                    if !self.patched_with.as_ref().is_some_and(|code| code.is(&launch.code)) {
                        self.patched_with = Some(launch.code.clone());
                    }
                }
            }
        }
        (self.changed, self.reshaped) = (false, false);
        Ok(())
    }

    #[inline]
    fn code(&self) -> Option<&Code> {
        match &self.operation {
            Operation::Launch(launch) => Some(&launch.code),
            _ => None,
        }
    }
}

impl Launch {
    /// Whether the launch or its kernel asks for clusters.
    #[inline]
    fn is_clustered(&self) -> Result<bool> {
        let (mut width, attribute) = (0, sys::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
        // SAFETY: the held code keeps the function loaded, and the driver writes one integer.
        unsafe { call!(cuFuncGetAttribute(&mut width, attribute, self.function)) }?;
        Ok(width != 0 || self.config.attributes.uses.contains(Uses::CLUSTER))
    }

    /// # Safety
    ///
    /// `room` holds this launch's arguments.
    #[inline]
    unsafe fn with_params(
        &self,
        room: &Room,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS_v1) -> Result<()>,
    ) -> Result<()> {
        let mut pointers = [MaybeUninit::uninit(); MAX_ARGS];
        // SAFETY: passed on to the caller.
        unsafe { point_at(room, self.count.into(), &mut pointers) };
        let LaunchConfig { grid, block, shared_bytes, .. } = self.config;
        call(&sys::CUDA_KERNEL_NODE_PARAMS_v1 {
            func: self.function,
            gridDimX: grid.x,
            gridDimY: grid.y,
            gridDimZ: grid.z,
            blockDimX: block.x,
            blockDimY: block.y,
            blockDimZ: block.z,
            sharedMemBytes: shared_bytes,
            kernelParams: pointers.as_mut_ptr().cast(),
            extra: ptr::null_mut(),
        })
    }

    /// # Safety
    ///
    /// `node` is a kernel node of `graph`, and `overlapped` points at another.
    #[inline]
    unsafe fn set_attributes(
        &self,
        graph: CUgraph,
        node: CUgraphNode,
        overlapped: Option<*const CUgraphNode>,
    ) -> Result<()> {
        for attribute in self.config.attributes.lower() {
            if attribute.id != sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION {
                // SAFETY: the value is of the kind that its id names.
                unsafe {
                    call!(cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value))
                }?;
            }
        }
        let Some(overlapped) = overlapped else { return Ok(()) };
        let edge = sys::CUgraphEdgeData {
            from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
            r#type: sys::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0 as u8,
            ..Default::default()
        };
        // SAFETY: the driver reads one of each.
        unsafe { call!(cuGraphAddDependencies_v2(graph, overlapped, &node, &edge, 1)) }
    }
}

#[inline]
fn copy_params(Copying { to, from, bytes }: Copying) -> sys::CUDA_MEMCPY3D {
    sys::CUDA_MEMCPY3D {
        srcMemoryType: sys::CU_MEMORYTYPE_UNIFIED,
        srcDevice: from,
        dstMemoryType: sys::CU_MEMORYTYPE_UNIFIED,
        dstDevice: to,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
        ..Default::default()
    }
}
