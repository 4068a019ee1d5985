//! Adding another library's work to a step, from an earlier capture or from a new one.

use core::cell::UnsafeCell;

use super::arguments;
use super::child::{Child, Facts, Identity, Sought, allocations};
use super::ledger::count;
use super::step::Step;
use crate::args::{ArgList, Reach};
use crate::base::error::{Result, error};
use crate::driver::context::Owned;
use crate::sys::{CUgraph, CUstream};
use crate::work::Foreign;
use crate::work::graph::{Contents, Graph, has_only_kernels};

/// # Safety
///
/// Nothing else refers to the step's contents, except while `queue` runs.
#[inline]
pub(super) unsafe fn add_foreign(
    step: &UnsafeCell<Step<'_>>,
    work: Foreign<'_>,
    queue: impl FnOnce(CUstream) -> Result<()>,
) -> Result<()> {
    // SAFETY: this reference is not used once `queue` has run, which may reach the step too.
    let before = unsafe { &mut *step.get() };
    let identity = Identity::of(work);
    if !identity.with_list(|list| before.is_new(work, list))? {
        return Ok(());
    }
    let (context, counts) = (before.stream.context(), before.placing.counts);
    before.open.note_operation();
    before.open_captures += 1;
    before.ledger.lap(|times| &mut times.describing);
    let graph =
        Graph::capture(context, |capture| context.run_unwinding(|| queue(capture.as_raw())));
    // SAFETY: `queue` has returned.
    let after = unsafe { &mut *step.get() };
    after.open_captures -= 1;
    after.ledger.lap(|times| &mut times.capturing);
    if after.placing.counts != counts {
        return Err(error!(
            InvalidInput,
            "another library's closure added an operation to the step: it may queue work only on the stream that it is given"
        ));
    }
    after.add_captured(work, &identity, graph?.into_handle())
}

impl Step<'_> {
    #[inline]
    fn foresee_foreign(&mut self, work: Foreign<'_>, contents: Contents) {
        self.foresee(|seen| {
            let loans =
                work.loans.iter().map(|loan| Reach::of(loan.addresses.clone(), loan.is_written));
            let scratch = work.wrapper.map(|wrapper| Reach::Writes(wrapper.scratch.clone()));
            // Events and host functions have effects that no loan shows.
            let unseen = (work.loans.is_empty() || contents.has_others).then_some(Reach::Unknown);
            loans.chain(scratch).chain(unseen).for_each(|reach| seen.add(reach));
        });
    }

    /// The facts of the sought capture, and whether the place at `index` has it. If not, a form has.
    ///
    /// # Safety
    ///
    /// The sought identity comes from [`Identity::with_list`].
    #[inline]
    unsafe fn find_capture(&self, index: usize, sought: Sought<'_>) -> Option<(Facts, bool)> {
        // SAFETY: the caller guarantees what this requires.
        unsafe {
            match self.placing.nodes.child_at(index, sought) {
                Some(Child { graph: Some(_), facts }) => Some((*facts, true)),
                _ => Some((self.forms.as_ref()?.find_child(index, sought)?.facts, false)),
            }
        }
    }

    /// Returns true if the work has to be captured first. The next place then has room for its
    /// identity. Known work is put in that place at once, and work that does not fit is only counted.
    #[inline]
    fn is_new(&mut self, work: Foreign<'_>, identity: ArgList<'_>) -> Result<bool> {
        self.stream.queue().admit_foreign(work)?;
        if work.is_empty() {
            self.placing.add_empty();
            return Ok(false);
        }
        let bytes = arguments::room_for(identity.sizes);
        let Some(index) = self.placing.next_place(bytes, None) else { return Ok(false) };
        // SAFETY: the list comes from `Identity::with_list`.
        let find =
            |allocations| unsafe { self.find_capture(index, Sought { identity, allocations }) };
        let mut found = find(None);
        // Asking the driver is most of the cost of a known call, so that is done only if it matters.
        if found.is_some_and(|(facts, _)| facts.allocations.is_some()) {
            found = find(Some(Some(allocations(work)?)));
        }
        let Some((facts, is_here)) = found else { return Ok(true) };
        self.foresee_foreign(work, facts.contents);
        match is_here {
            true => self.placing.counts.placed += 1,
            false => self.placing.add_child(Child { graph: None, facts }, identity),
        }
        Ok(false)
    }

    #[cold]
    #[inline]
    fn add_captured(
        &mut self,
        work: Foreign<'_>,
        identity: &Identity<'_>,
        graph: Owned<CUgraph>,
    ) -> Result<()> {
        count(&mut self.ledger.stats.captures);
        let (is_users, mut contents) = (work.wrapper.is_none(), Contents::default());
        if is_users {
            // SAFETY: the graph is new, so this thread alone has it.
            let survey = || unsafe { Contents::of(graph.raw()) }.map(|found| contents = found);
            self.stream.context().run(survey)?;
            if contents.is_unique {
                return Err(error!(
                    InvalidInput,
                    "another library's work allocates, frees or has conditions, so it cannot be part of a step: give the library a workspace of its own"
                ));
            }
            if !contents.has_nodes {
                if work.loans.iter().any(|loan| loan.is_written && !loan.addresses.is_empty()) {
                    return Err(error!(
                        InvalidInput,
                        "another library was lent a buffer to write, but queued nothing on the stream that it was given: set that as the library's stream"
                    ));
                }
                self.placing.add_empty();
                return Ok(());
            }
        }
        // SAFETY: the graph is new, so this thread alone has it.
        let is_bound = is_users || !unsafe { has_only_kernels(graph.raw()) }?;
        let allocations = is_bound.then(|| allocations(work)).transpose()?;
        self.foresee_foreign(work, contents);
        let facts = Facts { digest: identity.digest(), allocations, contents, is_users };
        identity
            .with_list(|list| self.placing.add_child(Child { graph: Some(graph), facts }, list));
        Ok(())
    }
}
