//! A step that has been described, but has no graph yet.

use core::hash::Hash;

use super::arguments::with_stored;
use super::chain::Chain;
use super::child::{Child, IDENTITY_PARTS, Sought};
use super::ledger::{Ledger, count};
use super::node::{Node, Operation};
use super::nodes::Nodes;
use super::placing::{Callee, Placing};
use super::storage::Slots;
use crate::args::ArgList;
use crate::base::digest::Digest;
use crate::base::error::{Result, call};
use crate::code::kernel::Uses;
use crate::work::stream::Stream;
use crate::work::{Sink, lowering};

/// A step's operations before a graph is chosen for them. None of its nodes is idle.
pub(super) struct Draft<'d, 'a> {
    pub(super) nodes: &'d mut Nodes<'a>,
    pub(super) len: usize,
}

/// Digests of a step's form. They only choose a graph, which is then compared in full.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Key {
    /// What no patch can change.
    pub(super) kinds: Digest,
    /// The kernels and the sizes, which a patch can change.
    shapes: Digest,
}

impl Draft<'_, '_> {
    #[inline]
    fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.nodes.nodes.iter().take(self.len).map(|node| &node.operation)
    }

    #[inline]
    pub(super) fn key(&self) -> Key {
        let Key { mut kinds, mut shapes } = Key::default();
        for operation in self.operations() {
            core::mem::discriminant(operation).hash(&mut kinds);
            match operation {
                Operation::None => {}
                Operation::Launch(launch) => {
                    let config = &launch.config;
                    let digest = if launch.uses(Uses::CLUSTER) { &mut kinds } else { &mut shapes };
                    (launch.function, config.grid, config.block, config.shared_bytes).hash(digest);
                    if !config.attributes.uses.is_empty() {
                        config.attributes.hash(&mut kinds);
                    }
                }
                Operation::Copy(copy) => copy.hash_form(&mut kinds),
                Operation::Fill(fill) => fill.hash_form(&mut kinds, &mut shapes),
                Operation::Record(_, event) => event.hash(&mut kinds),
                Operation::Child(child) => {
                    (child.facts.digest, child.facts.allocations).hash(&mut kinds)
                }
                Operation::Check(check) => check.opens.hash(&mut kinds),
            }
        }
        Key { kinds, shapes }
    }

    #[inline]
    pub(super) fn needs_a_graph(&self) -> bool {
        self.operations().any(|it| matches!(it, Operation::Child(_) | Operation::Check(_)))
    }

    /// The number of launches whose kernel or shape differs from that in `form`.
    #[inline]
    pub(super) fn reshaped(&self, form: &[Node]) -> usize {
        let differs = |(ours, theirs): &(&Operation, &Node)| match (ours, theirs.launch()) {
            (Operation::Launch(ours), Some(theirs)) => {
                ours.function != theirs.function || !ours.config.launches_like(&theirs.config)
            }
            _ => false,
        };
        self.operations().zip(form).filter(differs).count()
    }

    /// Clones each capture that the slot `index` lacks from wherever the forms have it. This comes
    /// before `copy_to`, which may overwrite a capture that is needed.
    #[inline]
    pub(super) fn fetch_children(&mut self, forms: &mut Slots<'_>, index: usize) -> Result<()> {
        for (place, (node, room)) in self.nodes.first(self.len).enumerate() {
            let Operation::Child(Child { graph: graph @ None, facts }) = &mut node.operation else {
                continue;
            };
            // SAFETY: a child's room holds its identity.
            *graph = unsafe {
                with_stored(room, IDENTITY_PARTS, |identity| {
                    let sought = Sought::like(facts, identity);
                    let has_it = |slot: super::storage::Slot<'_>| {
                        slot.nodes.child_at(place, sought).is_some()
                    };
                    if forms.get(index).is_some_and(has_it) {
                        return Ok(None);
                    }
                    forms.find_child(place, sought).map(Child::clone_graph).transpose()
                })
            }?;
        }
        Ok(())
    }

    /// Places the operations in a slot of the same size, for which the children have been fetched.
    #[inline]
    pub(super) fn copy_to<'s>(&mut self, chain: &'s mut Chain, nodes: Nodes<'s>) -> Placing<'s> {
        let mut placing = Placing::new(chain, nodes);
        for place in 0..self.len {
            if let Some(ordered) =
                self.nodes.branches.as_ref().and_then(|it| it.operations.get(place))
            {
                placing.foresee(&ordered.footprint);
            }
            let Some((node, room)) = self.nodes.get(place) else { break };
            match &mut node.operation {
                Operation::None => {}
                // SAFETY: a launch's room holds its arguments.
                Operation::Launch(launch) => unsafe {
                    let callee = Callee {
                        function: launch.function,
                        subject: &launch.subject,
                        code: &launch.code,
                    };
                    with_stored(room, launch.count.into(), |list| {
                        let list = ArgList { padded: launch.padded, views: launch.views, ..list };
                        placing.add_launch(callee, &launch.config, list);
                    });
                },
                // SAFETY: a child's room holds its identity.
                Operation::Child(Child { graph, facts }) => unsafe {
                    with_stored(room, IDENTITY_PARTS, |identity| {
                        match placing.nodes.child_at(place, Sought::like(facts, identity)) {
                            Some(_) => placing.counts.placed += 1,
                            None => placing
                                .add_child(Child { graph: graph.take(), facts: *facts }, identity),
                        }
                    });
                },
                Operation::Copy(copy) => placing.add_other(Operation::Copy(*copy)),
                Operation::Fill(fill) => placing.add_other(Operation::Fill(*fill)),
                Operation::Record(event, id) => placing.add_other(Operation::Record(*event, *id)),
                Operation::Check(check) => placing.add_other(Operation::Check(*check)),
            }
        }
        placing
    }

    /// # Safety
    ///
    /// The draft does not [need a graph](Self::needs_a_graph), and its work is sound to run on `stream`.
    #[inline]
    pub(super) unsafe fn queue_plainly(
        &mut self,
        stream: &Stream,
        ledger: &mut Ledger,
    ) -> Result<()> {
        ledger.lap(|times| &mut times.describing);
        let queued = stream.context().run_launch(|| {
            // A captured stream refuses every step, whether it would run as a graph or as plain
            // calls.
            stream.ensure_takes_graphs()?;
            // SAFETY: each room is its node's, the context is current, and the caller guarantees
            // the rest.
            self.nodes.first(self.len).try_for_each(|(node, room)| unsafe {
                match &node.operation {
                    Operation::Launch(launch) => launch.queue(room, stream),
                    Operation::Copy(copy) => stream.queue().put_copy(copy.copying),
                    Operation::Fill(fill) => {
                        lowering::memset(stream, &fill.memset).and_then(|()| {
                            { fill.doubling }
                                .try_for_each(|copying| stream.queue().put_copy(copying))
                        })
                    }
                    Operation::Record(event, _) => call!(cuEventRecord(*event, stream.as_raw())),
                    Operation::None | Operation::Child(_) | Operation::Check(_) => Ok(()),
                }
            })?;
            count(&mut ledger.stats.steps);
            count(&mut ledger.stats.plain_steps);
            Ok(())
        });
        ledger.lap(|times| &mut times.launching);
        queued
    }
}
