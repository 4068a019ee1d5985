//! Recording one step: checking each operation, and comparing it with the stored one.

use core::fmt;

use super::arguments::{self, Room};
use super::chain::{Chain, Nodes};
use super::node::{Launch, Node, Operation};
use crate::args::{ArgList, Arguments, KernelArgs};
use crate::error::{Error, Result, error};
use crate::kernel::{Entry, LaunchConfig, Launchable};
use crate::memory::{Readable, Writable};
use crate::module::Code;
use crate::repr::DeviceRepr;
use crate::stream::{Stream, fills};
use crate::sys::CUDA_MEMSET_NODE_PARAMS;

/// Takes the operations of one step of a [`Replay`](crate::Replay).
///
/// They run after the step has returned, and, like a plain launch, hold no borrow: that is what lets
/// one step use `&mut buffer` many times. So each is `unsafe`, with one condition in common:
///
/// **Until the stream has run the step, the buffers stay allocated, and the host keeps off those in
/// pinned or managed memory.**
pub struct Step<'a> {
    stream: &'a Stream,
    chain: &'a mut Chain,
    nodes: Nodes<'a>,
    len: usize,
    /// The first operation that failed. The rest would run without it, so none may.
    failure: Option<Error>,
}

impl<'a> Step<'a> {
    /// `stream` is one of the chain's context.
    #[inline]
    pub(super) fn begin(
        stream: &'a Stream,
        chain: &'a mut Chain,
        nodes: &'a mut [Node],
        rooms: &'a mut Room,
        room_bytes: usize,
    ) -> Self {
        Self { stream, chain, nodes: Nodes { nodes, rooms, room_bytes }, len: 0, failure: None }
    }

    #[inline]
    pub(super) fn submit(&mut self) -> Result<()> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        // SAFETY: each of the nodes was checked and stored in this step, by a caller who vouched
        // for it, and the replay compared the contexts.
        unsafe { self.chain.submit(self.stream, &mut self.nodes, self.len) }
    }

    /// Adds a launch, checked as [`Stream::launch`] checks it.
    ///
    /// # Errors
    ///
    /// As for [`Stream::launch`], except that a passed limit is reported by the step.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`].
    #[inline(always)]
    pub unsafe fn launch<K: Launchable>(
        &mut self,
        kernel: &K,
        config: LaunchConfig,
        arguments: impl Arguments<K::Signature>,
    ) -> Result<()> {
        let (entry, code) = (kernel.entry(), kernel.code());
        let added = self.stream.queue().check_launch(
            entry,
            &config,
            arguments,
            #[inline(always)]
            |list| self.add_launch(entry, code, &config, list),
        );
        self.noting(added)
    }

    /// Like [`launch`](Self::launch), for any [`KernelArgs`].
    ///
    /// Only a [`KernelParameters`](crate::KernelParameters) is known to hold no padding, and so can
    /// be compared. A launch with any other list is patched in every step.
    ///
    /// # Errors
    ///
    /// As for [`Stream::launch_raw`].
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`].
    pub unsafe fn launch_raw(
        &mut self,
        kernel: &impl Launchable,
        config: LaunchConfig,
        arguments: impl KernelArgs,
    ) -> Result<()> {
        let (entry, code) = (kernel.entry(), kernel.code());
        let added = self.stream.queue().check_launch_raw(entry, &config, &arguments, |list| {
            self.add_launch(entry, code, &config, list)
        });
        self.noting(added)
    }

    /// Adds a copy between two buffers. To copy from or to the host, make one side a
    /// [`PinnedMemory`](crate::PinnedMemory).
    ///
    /// # Errors
    ///
    /// As for [`Stream::copy`].
    ///
    /// # Safety
    ///
    /// The condition that [`Step`] states.
    #[doc(alias = "cuGraphAddMemcpyNode", alias = "cuGraphExecMemcpyNodeSetParams")]
    pub unsafe fn copy<T: DeviceRepr>(
        &mut self,
        to: impl Writable<T>,
        from: impl Readable<T>,
    ) -> Result<()> {
        let added =
            self.stream.queue().check_copy(to.region(), from.region()).and_then(|copying| {
                match copying.bytes {
                    0 => Ok(()),
                    _ => self.add_transfer(Operation::Copy(copying)),
                }
            });
        self.noting(added)
    }

    /// Adds setting every element to `value`. It takes a node for each pass that [`Stream::fill`]
    /// would make.
    ///
    /// # Errors
    ///
    /// As for [`Stream::fill`].
    ///
    /// # Safety
    ///
    /// The condition that [`Step`] states.
    #[doc(alias = "cuGraphAddMemsetNode", alias = "cuGraphExecMemsetNodeSetParams")]
    pub unsafe fn fill<T: DeviceRepr>(&mut self, to: impl Writable<T>, value: T) -> Result<()> {
        let to = to.region();
        let added = self.stream.queue().admit(to.place()).and_then(|()| {
            fills(to, &value).try_for_each(|memset| self.add_transfer(Operation::Fill(memset)))
        });
        self.noting(added)
    }

    #[inline(always)]
    fn noting(&mut self, added: Result<()>) -> Result<()> {
        added.inspect_err(|&error| {
            self.failure.get_or_insert(error);
        })
    }

    #[inline(always)]
    fn add_launch(
        &mut self,
        entry: &Entry,
        code: &Code,
        config: &LaunchConfig,
        list: ArgList<'_>,
    ) -> Result<()> {
        let capacity = self.nodes.nodes.len();
        let (node, room) = self.nodes.get(self.len).ok_or_else(|| too_many_nodes(capacity))?;
        let (needed, count) = (arguments::room_for(list.sizes), list.sizes.len() as u16);
        if needed > room.len() {
            return Err(too_many_bytes(entry, needed, room.len()));
        }
        let unchanged = match &mut node.operation {
            Operation::Launch(stored)
                if stored.function == entry.function
                    && stored.count == count
                    && stored.config.launches_like(config) =>
            {
                let comparable =
                    !(core::mem::replace(&mut stored.padded, list.padded) | list.padded);
                // SAFETY: the room holds the stored launch's `count` arguments, and neither is padded.
                comparable && unsafe { arguments::holds(room, list) }
            }
            _ => {
                let config = &config.for_cold_path();
                self.chain.outdated |=
                    !replace_launch(node, entry, code, config, count, list.padded);
                false
            }
        };
        if !unchanged {
            // SAFETY: the room is large enough.
            unsafe { arguments::store(room, list) };
            node.changed = true;
            self.chain.note_change(self.len);
        }
        self.len += 1;
        Ok(())
    }

    #[inline]
    fn add_transfer(&mut self, operation: Operation) -> Result<()> {
        let capacity = self.nodes.nodes.len();
        let (node, _) = self.nodes.get(self.len).ok_or_else(|| too_many_nodes(capacity))?;
        let fields = |m: &CUDA_MEMSET_NODE_PARAMS| {
            (m.dst, m.pitch, m.value, m.elementSize, m.width, m.height)
        };
        match (&node.operation, &operation) {
            (Operation::Copy(stored), Operation::Copy(new)) => node.changed |= stored != new,
            (Operation::Fill(stored), Operation::Fill(new)) => {
                node.changed |= fields(stored) != fields(new)
            }
            _ => self.chain.outdated = true,
        }
        if node.changed {
            self.chain.note_change(self.len);
        }
        node.operation = operation;
        self.len += 1;
        Ok(())
    }
}

/// Stores another kernel or shape, and returns whether a patch can follow that.
#[inline(never)]
fn replace_launch(
    node: &mut Node,
    entry: &Entry,
    code: &Code,
    config: &LaunchConfig,
    count: u16,
    padded: bool,
) -> bool {
    let mut patchable = false;
    if let Operation::Launch(stored) = &node.operation {
        patchable = stored.config.attributes == config.attributes;
        node.reshaped |= stored.function != entry.function || stored.config.grid != config.grid;
    }
    let launch = Launch {
        function: entry.function,
        config: *config,
        count,
        padded,
        code: code.clone(),
        subject: entry.subject,
    };
    node.operation = Operation::Launch(launch);
    patchable
}

#[cold]
#[inline]
fn too_many_nodes(capacity: usize) -> Error {
    error!(
        Capacity,
        "the step has more operations than the replay's {} nodes: raise `NODES`", capacity
    )
}

#[cold]
#[inline]
fn too_many_bytes(entry: &Entry, needed: usize, room: usize) -> Error {
    error!(
        Capacity,
        "its arguments take {} bytes in a replay, but a node has {}: raise `ARG_BYTES`",
        needed,
        room
    )
    .about(entry.subject)
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("operations", &self.len).finish_non_exhaustive()
    }
}
