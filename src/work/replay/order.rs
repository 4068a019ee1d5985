//! Finding which operations of a step must follow which, from the memory that they touch.
//!
//! An order is a square matrix of bits. Row `i` has bit `j` if operation `i` runs after `j`,
//! directly or not.

use crate::base::error::{Result, call};
use crate::sys::{CUgraph, CUgraphNode};
use crate::work::Footprint;

/// For how many steps the conflicts must stay the same before they count as settled.
const CALM_STEPS: u8 = 16;

/// The order of one graph's operations.
pub(super) struct Branches<'a> {
    pub(super) state: &'a mut OrderState,
    pub(super) operations: &'a mut [Ordered],
    /// The order that the step needs.
    pub(super) wanted: Order<'a>,
    /// The order that the graph has.
    pub(super) built: Order<'a>,
    pub(super) scratch: &'a mut [u64],
}

/// What ordering knows about one operation.
pub(super) struct Ordered {
    pub(super) footprint: Footprint,
    /// The node that later operations follow. The check that opens a loop has none.
    last: Option<CUgraphNode>,
}

impl Ordered {
    pub(super) const EMPTY: Self = Self { footprint: Footprint::after(0), last: None };
}

#[derive(Default)]
pub(super) struct OrderState {
    /// The number of operations whose rows of `wanted` are up to date.
    known: usize,
    /// The number of operations for which `fit` holds.
    compared: Option<usize>,
    fit: Fit,
    /// Whether `wanted` has changed since the last step was submitted.
    has_moved: bool,
    /// For how many steps `wanted` has not changed.
    calm: u8,
    /// Whether it has just changed, and had also changed within the [`CALM_STEPS`] before that.
    is_restless: bool,
}

/// How the graph's order compares with the wanted one.
#[derive(Clone, Copy, Default)]
enum Fit {
    #[default]
    Exact,
    /// The graph is right, but orders operations that could run side by side.
    Stricter,
    /// The graph would let operations run side by side that conflict.
    Lacking,
}

pub(super) struct Order<'a> {
    pub(super) bits: &'a mut [u64],
    /// The length of a row.
    pub(super) words: usize,
}

impl Order<'_> {
    #[inline]
    fn row(&self, index: usize) -> &[u64] {
        self.bits.get(index * self.words..(index + 1) * self.words).unwrap_or_default()
    }

    /// Stores a row, and returns whether it differs from the old one.
    #[inline]
    fn set_row(&mut self, index: usize, new: &[u64]) -> bool {
        let row = self.bits.iter_mut().skip(index * self.words);
        row.zip(new)
            .fold(false, |changed, (old, &new)| changed | (core::mem::replace(old, new) != new))
    }

    #[inline]
    fn has(&self, later: usize, earlier: usize) -> bool {
        self.row(later).get(earlier / 64).is_some_and(|word| word >> (earlier % 64) & 1 != 0)
    }

    /// Whether `later` follows `earlier` with nothing between them.
    #[inline]
    pub(super) fn has_edge(&self, later: usize, earlier: usize) -> bool {
        let is_between = |middle| self.has(later, middle) && self.has(middle, earlier);
        self.has(later, earlier) && !(earlier + 1..later).any(is_between)
    }

    /// Works out the row of operation `index`, given the earlier rows. It goes back from that
    /// operation, and asks `needs_edge` about each one that the edges so far do not lead to. So the
    /// answers are the fewest edges that give the row.
    #[inline]
    fn walk(&self, index: usize, row: &mut [u64], mut needs_edge: impl FnMut(usize) -> bool) {
        row.fill(0);
        for at in (0..index.div_ceil(64)).rev() {
            let mut unasked = u64::MAX >> (64 - (index - at * 64).min(64));
            while let Some(bit) = row.get(at).and_then(|known| (unasked & !known).checked_ilog2()) {
                unasked &= !(1 << bit);
                let earlier = at * 64 + bit as usize;
                if needs_edge(earlier) {
                    row.iter_mut()
                        .zip(self.row(earlier))
                        .for_each(|(ours, theirs)| *ours |= theirs);
                    row.get_mut(at).into_iter().for_each(|word| *word |= 1 << bit);
                }
            }
        }
    }
}

impl Branches<'_> {
    #[inline]
    pub(super) fn foresee(&mut self, index: usize, footprint: &Footprint) {
        if self.operations.get_mut(index).is_some_and(|it| it.footprint.update(footprint)) {
            self.state.known = self.state.known.min(index);
        }
    }

    /// Brings the wanted order of the first `len` operations up to date.
    #[inline]
    pub(super) fn derive(&mut self, len: usize) {
        let Self { state, operations, wanted, scratch, .. } = self;
        for (index, ours) in operations.iter().enumerate().take(len).skip(state.known) {
            wanted.walk(index, scratch, |earlier| {
                operations
                    .get(earlier)
                    .is_some_and(|theirs| ours.footprint.conflicts_with(&theirs.footprint))
            });
            if wanted.set_row(index, scratch) {
                (state.has_moved, state.compared) = (true, None);
            }
        }
        state.known = state.known.max(len);
    }

    /// Called once for each step. It returns whether the graph has to be rebuilt for its order.
    #[inline]
    pub(super) fn review(&mut self, len: usize) -> bool {
        self.derive(len);
        if self.state.compared != Some(len) {
            self.compare(len);
        }
        let state = &mut *self.state;
        state.is_restless = state.has_moved && state.calm < CALM_STEPS;
        state.calm =
            if core::mem::take(&mut state.has_moved) { 0 } else { state.calm.saturating_add(1) };
        match state.fit {
            Fit::Exact => false,
            Fit::Stricter => state.calm >= CALM_STEPS,
            Fit::Lacking => true,
        }
    }

    #[inline]
    fn compare(&mut self, len: usize) {
        let pairs = self.wanted.bits.iter().zip(&*self.built.bits).take(len * self.wanted.words);
        let (lacking, spare) = pairs.fold((0, 0), |(lacking, spare), (wanted, built)| {
            (lacking | wanted & !built, spare | built & !wanted)
        });
        self.state.fit = match (lacking, spare) {
            (0, 0) => Fit::Exact,
            (0, _) => Fit::Stricter,
            _ => Fit::Lacking,
        };
        self.state.compared = Some(len);
    }

    /// Chooses the order of a new graph. If only the conflicts differ from the old graph's, and
    /// they keep changing, the new graph keeps the old edges too. A program that cycles through a
    /// few sets of conflicts then stops rebuilding.
    #[inline]
    pub(super) fn adopt(&mut self, len: usize, only_conflicts_differ: bool) {
        let keeps_old = only_conflicts_differ && self.state.is_restless;
        let Self { wanted, built, scratch, .. } = self;
        for index in 0..len {
            built.walk(index, scratch, |earlier| {
                wanted.has(index, earlier) || (keeps_old && built.has(index, earlier))
            });
            built.set_row(index, scratch);
        }
        if !only_conflicts_differ {
            self.state.calm = CALM_STEPS;
        }
        self.compare(len);
    }

    /// Whether the operation follows no other in the graph.
    #[inline]
    pub(super) fn is_root(&self, index: usize) -> bool {
        self.built.row(index).iter().all(|&word| word == 0)
    }

    /// Gives an operation, whose nodes run from `first` to `last`, its edges.
    ///
    /// # Safety
    ///
    /// `first` is a node of `graph`. So is the last node of each operation that it directly follows,
    /// and those were connected in this build.
    #[inline]
    pub(super) unsafe fn connect(
        &mut self,
        graph: CUgraph,
        index: usize,
        first: CUgraphNode,
        last: Option<CUgraphNode>,
    ) -> Result<()> {
        let Self { operations, built, scratch, .. } = self;
        let mut outcome = Ok(());
        built.walk(index, scratch, |earlier| {
            let follows = built.has(index, earlier);
            if let Some(from) = operations.get(earlier).and_then(|it| it.last).filter(|_| follows) {
                // SAFETY: both are nodes of the graph, and the driver reads one handle of each.
                outcome = outcome.and_then(|()| unsafe {
                    call!(cuGraphAddDependencies(graph, &from, &first, 1))
                });
            }
            follows
        });
        operations.get_mut(index).into_iter().for_each(|operation| operation.last = last);
        outcome
    }
}
