//! Another library's work as a node: a graph of its own, captured once.

use core::hash::Hash;

use super::build::Appending;
use crate::args::{ArgList, Views, short_size};
use crate::base::digest::Digest;
use crate::base::error::{Result, call, error};
use crate::driver::context::Owned;
use crate::memory::Allocation;
use crate::sys::{CUgraph, CUgraphNode};
use crate::work::graph::{Contents, create_graph, set_nested_priority};
use crate::work::{Foreign, MAX_LOANS};

/// Another library's captured work. Its [`Identity`] is stored in the node's room.
pub(super) struct Child {
    /// It is `None` in a draft if one of the forms already has the capture.
    pub(super) graph: Option<Owned<CUgraph>>,
    pub(super) facts: Facts,
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// The digest of the work's identity.
    pub(super) digest: Digest,
    /// The [`allocations`] of its loans at the time of the capture. A copy or a fill is bound to
    /// those, and an unknown library may have registered them. This is `None` for a matrix product
    /// that has only kernels, since they hold nothing but addresses.
    pub(super) allocations: Option<Digest>,
    pub(super) contents: Contents,
    /// Whether a user's closure queued it. Such a closure may have launched kernels that this crate
    /// loaded.
    pub(super) is_users: bool,
}

/// A digest of the allocations that hold the work's loans now.
#[inline]
pub(super) fn allocations(work: Foreign<'_>) -> Result<Digest> {
    let mut digest = Digest::default();
    for loan in work.loans.iter().filter(|loan| !loan.addresses.is_empty()) {
        Allocation::at(loan.addresses.start)?.id().hash(&mut digest);
    }
    Ok(digest)
}

/// What identifies one call of another library. Calls with equal identities share a capture, unless
/// that is bound to other [allocations](Facts::allocations).
pub(super) struct Identity<'a> {
    key: &'a [u8],
    /// For each loan: its start, and its length with a bit for writing.
    loans: heapless::Vec<[u64; 2], MAX_LOANS>,
    code: usize,
}

/// The number of arguments that an identity is stored as.
pub(super) const IDENTITY_PARTS: usize = 3;

/// The capture that a search is for.
#[derive(Clone, Copy)]
pub(super) struct Sought<'a> {
    /// It comes from [`Identity::with_list`].
    pub(super) identity: ArgList<'a>,
    /// `None` accepts any capture. `Some` accepts only one whose [`Facts::allocations`] is equal.
    pub(super) allocations: Option<Option<Digest>>,
}

impl<'a> Sought<'a> {
    /// A capture that can stand in for the one with these facts.
    #[inline]
    pub(super) fn like(facts: &Facts, identity: ArgList<'a>) -> Self {
        Self { identity, allocations: Some(facts.allocations) }
    }
}

impl<'a> Identity<'a> {
    #[inline]
    pub(super) fn of(work: Foreign<'a>) -> Self {
        let mut loans = heapless::Vec::new();
        for loan in work.loans {
            let (start, bytes) =
                (loan.addresses.start, loan.addresses.end.wrapping_sub(loan.addresses.start));
            // No call has more loans than fit.
            let _ = loans.push([start, bytes << 1 | u64::from(loan.is_written)]);
        }
        Self { key: work.key, loans, code: work.code }
    }

    #[inline]
    pub(super) fn digest(&self) -> Digest {
        let mut digest = Digest::default();
        (self.key, self.loans.as_slice(), self.code).hash(&mut digest);
        digest
    }

    /// Calls `work` with the identity as a list of arguments, none of which has padding. If the key
    /// is so large that its stored size saturates, the list fits in no room, and the step fails.
    #[inline]
    pub(super) fn with_list<R>(&self, work: impl FnOnce(ArgList<'_>) -> R) -> R {
        let (key, loans) = (self.key, self.loans.as_slice());
        let pointers: [_; IDENTITY_PARTS] =
            [key.as_ptr(), loans.as_ptr().cast(), (&raw const self.code).cast()]
                .map(|part| part.cast_mut().cast());
        let sizes = [key.len(), size_of_val(loans), size_of::<usize>()].map(short_size);
        work(ArgList { pointers: &pointers, sizes: &sizes, padded: false, views: Views::NONE })
    }
}

impl Child {
    #[inline]
    fn graph(&self) -> Result<&Owned<CUgraph>> {
        self.graph.as_ref().ok_or_else(|| {
            error!(InvalidInput, "the replay has lost the capture of another library's work")
        })
    }

    #[inline]
    pub(super) fn clone_graph(&self) -> Result<Owned<CUgraph>> {
        let graph = self.graph()?;
        // SAFETY: the graph is alive, and the driver writes one handle, of a new graph.
        unsafe { create_graph(graph.context(), |copy| call!(cuGraphClone(copy, graph.raw()))) }
    }

    /// Adds a copy of the graph to the end of `chain`.
    #[inline]
    pub(super) fn add(&self, chain: &mut Appending<'_>) -> Result<CUgraphNode> {
        if self.facts.contents.has_others && chain.is_in_loop() {
            return Err(error!(
                InvalidInput,
                "inside a loop or a condition, another library may queue only launches, copies and fills"
            ));
        }
        let (parent, child) = (chain.graph, self.graph()?.raw());
        // SAFETY: both graphs are alive, and the dependency is the parent's last node.
        let node = chain.push(|node, before, count| unsafe {
            call!(cuGraphAddChildGraphNode(node, parent, before, count, child))
        })?;
        if let Some(priority) = chain.stream_priority {
            // SAFETY: the node was just made, in a graph that this thread alone uses.
            unsafe { set_nested_priority(node, priority) }?;
        }
        Ok(node)
    }
}
