//! Comparing each operation of a step with the stored one, and storing it.

use super::RebuildReason;
use super::arguments;
use super::chain::{Chain, Counts};
use super::child::Child;
use super::launch::Launch;
use super::node::{Node, Operation};
use super::nodes::Nodes;
use crate::args::{ArgList, Views};
use crate::base::error::{Result, Subject, error};
use crate::code::kernel::LaunchConfig;
use crate::code::module::Code;
use crate::sys::CUfunction;
use crate::work::Footprint;

/// The places of one graph, while a step fills them from the first on.
///
/// An operation that does not fit is only counted, so that the step can say how much it needs in all.
pub(super) struct Placing<'a> {
    pub(super) chain: &'a mut Chain,
    pub(super) nodes: Nodes<'a>,
    pub(super) counts: Counts,
    /// How many loops and conditions are open.
    pub(super) depth: u32,
    /// The most bytes of arguments that an operation has needed.
    pub(super) most_bytes: usize,
    /// That operation's kernel, if it does not fit.
    widest: Option<Subject>,
}

/// The kernel of a launch.
#[derive(Clone, Copy)]
pub(super) struct Callee<'a> {
    pub(super) function: CUfunction,
    pub(super) subject: &'a Subject,
    pub(super) code: &'a Code,
}

impl<'a> Placing<'a> {
    #[inline(always)]
    pub(super) fn new(chain: &'a mut Chain, nodes: Nodes<'a>) -> Self {
        Self { chain, nodes, counts: Counts::default(), depth: 0, most_bytes: 0, widest: None }
    }

    /// Fails if an operation did not fit.
    #[inline]
    pub(super) fn ensure_fit(&self) -> Result<()> {
        if self.counts.excess != 0 {
            return Err(error!(
                Capacity,
                "the step has more operations than the replay's {} nodes: it needs {} nodes, with {} bytes for arguments",
                self.nodes.nodes.len(),
                self.counts.working(),
                self.most_bytes
            ));
        }
        let (needed, room) = (self.most_bytes, self.nodes.room_bytes);
        match self.widest {
            _ if needed <= room => Ok(()),
            Some(kernel) => Err(error!(
                Capacity,
                "its arguments take {} bytes in a replay, but a node has {}: raise `ARG_BYTES` or `argument_bytes`", needed, room
            )
            .about(kernel)),
            None => Err(error!(
                Capacity,
                "a matrix product or another library's call takes {} bytes in a replay, but a node has {}: raise `ARG_BYTES` or `argument_bytes`", needed, room
            )),
        }
    }

    /// Notes what the next operation touches, if the graph has branches.
    #[inline(always)]
    pub(super) fn foresee(&mut self, footprint: &Footprint) {
        if let Some(branches) = &mut self.nodes.branches {
            branches.foresee(self.counts.placed, footprint);
        }
    }

    #[inline(always)]
    pub(super) fn add_launch(
        &mut self,
        callee: Callee<'_>,
        config: &LaunchConfig,
        list: ArgList<'_>,
    ) {
        if config.is_empty() {
            return self.add_empty();
        }
        let Some(index) = self.next_place(arguments::room_for(list.sizes), Some(callee.subject))
        else {
            return;
        };
        let Some((node, room)) = self.nodes.get(index) else { return };
        let count = list.sizes.len() as u16;
        let unchanged = match &mut node.operation {
            Operation::Launch(stored)
                if stored.function == callee.function
                    && stored.count == count
                    && stored.config.launches_like(config) =>
            {
                let comparable =
                    !(core::mem::replace(&mut stored.padded, list.padded) | list.padded);
                // A buffer can keep its address, and change its length or its mutability.
                let same_views = core::mem::replace(&mut stored.views, list.views) == list.views;
                // SAFETY: the room holds the stored launch's `count` arguments, and neither is padded.
                comparable && same_views && unsafe { arguments::holds(room, list) }
            }
            _ => {
                let config = &config.for_cold_path();
                self.chain.outdate(replace_launch(
                    node,
                    callee,
                    config,
                    count,
                    list.padded,
                    list.views,
                ));
                false
            }
        };
        if !unchanged {
            // SAFETY: the place was seen to have room for the list.
            unsafe { arguments::store(room, list) };
            node.changed = true;
        }
        if !unchanged || node.idle {
            node.idle = false;
            self.chain.note_change(index);
        }
        self.counts.placed += 1;
    }

    /// Adds an operation that keeps nothing in its room.
    #[inline]
    pub(super) fn add_other(&mut self, mut operation: Operation) {
        let Some(index) = self.next_place(0, None) else { return };
        let Some((node, _)) = self.nodes.get(index) else { return };
        let unless = |patchable: bool, reason| (!patchable).then_some(reason);
        let (unchanged, obstacle) = match (&mut operation, &node.operation) {
            (Operation::Copy(new), Operation::Copy(old)) => {
                (new.is_same_as(old), unless(new.can_replace(old), RebuildReason::Transfer))
            }
            (Operation::Fill(new), Operation::Fill(old)) => {
                let patchable = new.can_replace(old, &self.chain.context);
                (new.is_same_as(old), unless(patchable, RebuildReason::Transfer))
            }
            // A patch reads the old event, which may have been destroyed.
            (Operation::Record(_, new), Operation::Record(_, old)) => {
                (new == old, Some(RebuildReason::Event))
            }
            (Operation::Check(new), Operation::Check(old)) if new.is_placed_like(old) => {
                new.condition = old.condition;
                (new == old, None)
            }
            _ => (false, Some(node.reason_for_another_kind())),
        };
        if !unchanged || node.idle {
            self.chain.note_change(index);
        }
        self.chain.outdate(obstacle.filter(|_| !unchanged));
        node.changed |= !unchanged;
        (node.operation, node.idle) = (operation, false);
        self.counts.placed += 1;
    }

    /// Puts another library's work in the next place, where [`next_place`](Self::next_place) has
    /// found room for `identity`.
    #[inline]
    pub(super) fn add_child(&mut self, child: Child, identity: ArgList<'_>) {
        let fits = |(_, room): &(_, &mut arguments::Room)| {
            arguments::room_for(identity.sizes) <= room.len()
        };
        let Some((node, room)) = self.nodes.get(self.counts.placed).filter(fits) else { return };
        // A patch could give the library's kernels other clusters, which the driver would ignore.
        self.chain.outdate(Some(match node.operation {
            Operation::Child(_) => RebuildReason::ForeignWork,
            _ => node.reason_for_another_kind(),
        }));
        // SAFETY: the room is large enough.
        unsafe { arguments::store(room, identity) };
        (node.operation, node.idle) = (Operation::Child(child), false);
        self.counts.placed += 1;
    }

    /// Keeps the place of an operation with no elements, so that the later ones stay in theirs.
    #[cold]
    #[inline]
    pub(super) fn add_empty(&mut self) {
        let (index, has_place) =
            (self.counts.placed, self.chain.places_empties() && self.depth == 0);
        match self.nodes.nodes.get_mut(index).filter(|_| has_place) {
            Some(node) => {
                if !node.idle {
                    self.chain.outdate((!node.make_idle()).then_some(RebuildReason::Empty));
                    self.chain.note_change(index);
                }
                self.counts.placed += 1;
                self.counts.idle += 1;
            }
            None => self.counts.left_out += 1,
        }
    }

    /// The place for an operation that has elements, and `bytes` of arguments. If there is none, the
    /// operation is counted, and the step will fail.
    #[inline(always)]
    pub(super) fn next_place(&mut self, bytes: usize, kernel: Option<&Subject>) -> Option<usize> {
        if self.counts.placed == self.nodes.nodes.len() || bytes > self.nodes.room_bytes {
            return self.make_place(bytes, kernel);
        }
        self.most_bytes = self.most_bytes.max(bytes);
        Some(self.counts.placed)
    }

    #[cold]
    #[inline]
    fn make_place(&mut self, bytes: usize, kernel: Option<&Subject>) -> Option<usize> {
        let is_too_wide = bytes > self.nodes.room_bytes;
        if is_too_wide && bytes > self.most_bytes {
            self.widest = kernel.copied();
        }
        self.most_bytes = self.most_bytes.max(bytes);
        if self.counts.placed == self.nodes.nodes.len() {
            if self.counts.idle == 0 {
                self.counts.excess += 1;
                return None;
            }
            self.take_places_back();
        }
        // The node keeps what it had, which does no harm in a step that is not submitted.
        self.counts.placed += usize::from(is_too_wide);
        (!is_too_wide).then_some(self.counts.placed)
    }

    /// Frees the places that empty operations hold, and gives such operations none in later steps
    /// either.
    #[inline]
    fn take_places_back(&mut self) {
        self.nodes.move_idle_to_end();
        self.chain.compact = true;
        self.chain.outdate(Some(RebuildReason::Empty));
        let idle = core::mem::take(&mut self.counts.idle);
        self.counts.placed -= idle;
        self.counts.left_out += idle;
    }
}

/// Stores another kernel or shape, and returns the reason to rebuild if that change cannot be
/// patched.
#[inline(never)]
fn replace_launch(
    node: &mut Node,
    callee: Callee<'_>,
    config: &LaunchConfig,
    count: u16,
    padded: bool,
    views: Views,
) -> Option<RebuildReason> {
    let Callee { function, subject, code } = callee;
    let mut obstacle = Some(node.reason_for_another_kind());
    if let Operation::Launch(stored) = &mut node.operation {
        obstacle =
            (stored.config.attributes != config.attributes).then_some(RebuildReason::Attributes);
        node.new_kernel |= stored.function != function;
        node.new_grid |= stored.config.grid != config.grid;
        if stored.function == function {
            // The node already has a reference to the code. Taking another is the slowest step here.
            (stored.config, stored.count, stored.padded, stored.views) =
                (*config, count, padded, views);
            return obstacle;
        }
    }
    let (config, code, subject) = (*config, code.clone(), *subject);
    node.operation =
        Operation::Launch(Launch { function, config, count, padded, views, code, subject });
    obstacle
}
