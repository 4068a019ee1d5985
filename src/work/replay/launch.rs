//! A stored launch, and its kernel node.

use core::mem::MaybeUninit;
use core::ptr;

use super::arguments::{Room, point_at};
use super::build::Appending;
use crate::args::{MAX_ARGS, Views};
use crate::base::error::{Result, Subject, call};
use crate::code::kernel::{LaunchConfig, Uses};
use crate::code::module::Code;
use crate::sys::{self, CUfunction, CUgraph, CUgraphExec, CUgraphNode};
use crate::work::lowering::{explained, launch_any};
use crate::work::stream::Stream;

/// A stored launch. Its arguments are in the node's room.
pub(super) struct Launch {
    /// `code` keeps this loaded, so the driver cannot reuse the handle for another function.
    pub(super) function: CUfunction,
    pub(super) config: LaunchConfig,
    pub(super) count: u16,
    pub(super) padded: bool,
    pub(super) views: Views,
    pub(super) code: Code,
    pub(super) subject: Subject,
}

impl Launch {
    #[inline]
    pub(super) fn uses(&self, attribute: Uses) -> bool {
        self.config.attributes.uses.contains(attribute)
    }

    /// # Safety
    ///
    /// `room` holds this launch's arguments.
    #[inline]
    pub(super) unsafe fn add(&self, room: &Room, chain: &mut Appending<'_>) -> Result<CUgraphNode> {
        let port = match chain.is_in_loop() {
            true => self.uses(Uses::EARLY).then_some(sys::CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER),
            false => self
                .config
                .overlaps_previous()
                .then_some(sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC),
        };
        let graph = chain.graph;
        // SAFETY: the chain gives nodes of its graph, and the caller guarantees the rest.
        let node = chain.push_kernel(port, |node, before, count| unsafe {
            self.add_bare(room, node, graph, before, count)
        })?;
        // In a loop, nothing starts early beside a cooperative grid, which is sized to have the whole
        // device. Nor does it beside a launch with a priority, whose blocks it could overtake.
        let needs_room = self.uses(Uses::COOPERATIVE) || self.uses(Uses::PRIORITY);
        chain.last_is_kernel = !(chain.is_in_loop() && needs_room);
        for attribute in self.config.attributes.lower() {
            if attribute.id != sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION {
                // SAFETY: the node was just added, and the value is of the kind that its id names.
                unsafe {
                    call!(cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value))
                }?;
            }
        }
        Ok(node)
    }

    /// Adds a node without the launch's attributes, and writes its handle to `node`.
    ///
    /// # Safety
    ///
    /// `room` holds this launch's arguments, and `before` points at `count` nodes of `graph`.
    #[inline]
    pub(super) unsafe fn add_bare(
        &self,
        room: &Room,
        node: &mut CUgraphNode,
        graph: CUgraph,
        before: *const CUgraphNode,
        count: usize,
    ) -> Result<()> {
        // SAFETY: the driver reads the dependencies and the parameters, and writes one handle.
        unsafe {
            self.with_params(room, |params| {
                call!(cuGraphAddKernelNode(node, graph, before, count, params))
            })
        }
    }

    /// # Safety
    ///
    /// `room` holds this launch's arguments, and `node` is a kernel node of the graph that `exec` was
    /// made from.
    #[inline]
    pub(super) unsafe fn patch(
        &self,
        room: &Room,
        exec: CUgraphExec,
        node: CUgraphNode,
    ) -> Result<()> {
        // SAFETY: the caller guarantees what this requires; the driver only reads the parameters.
        unsafe {
            self.with_params(room, |params| {
                call!(cuGraphExecKernelNodeSetParams(exec, node, params))
            })
        }
    }

    /// Queues it as a plain launch.
    ///
    /// # Safety
    ///
    /// `room` holds this launch's arguments, it is sound to run on `stream`, and the context is current.
    #[inline]
    pub(super) unsafe fn queue(&self, room: &Room, stream: &Stream) -> Result<()> {
        // SAFETY: the caller guarantees what this requires.
        unsafe {
            self.with_params(room, |params| {
                launch_any(stream, self.function, self.config, params.kernelParams)
            })
        }
        .map_err(|error| explained(stream, error, (self.function, self.subject), &self.config))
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
        // SAFETY: the caller guarantees what this requires.
        unsafe { point_at(room, self.count.into(), &mut pointers) };
        let LaunchConfig { grid, block, shared_bytes, .. } = self.config;
        let params = sys::CUDA_KERNEL_NODE_PARAMS_v1 {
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
        };
        self.views.during(|| call(&params))
    }
}
