//! One stored operation, and the graph node that it becomes.

use core::ptr;

use super::RebuildReason;
use super::arguments::Room;
use super::build::Appending;
use super::child::Child;
use super::launch::Launch;
use super::loops::Check;
use super::transfer::{StoredCopy, StoredFill, patch_copy};
use crate::base::error::{Result, call};
use crate::code::kernel::{Settings, Uses, may_launch_child_grids};
use crate::code::module::Code;
use crate::sys::{CUcontext, CUevent, CUgraphExec, CUgraphNode};
use crate::work::event::EventId;
use crate::work::graph::{Contents, set_priority};

pub(super) struct Node {
    pub(super) operation: Operation,
    /// Whether this place in the step has no elements to work on. It keeps the last operation that
    /// had some, so that its node can stay in the graph, switched off.
    pub(super) idle: bool,
    /// Whether it has ever been idle. A fill in such a place is built between fences.
    was_idle: bool,
    /// Whether the node is switched off in the executable graph.
    off: bool,
    /// Whether the executable graph holds something other than `operation`.
    pub(super) changed: bool,
    /// Whether that difference is in the grid.
    pub(super) new_grid: bool,
    /// Whether that difference is in the kernel.
    pub(super) new_kernel: bool,
    /// Whether the node was added with a kernel that may launch others.
    pub(super) nests: bool,
    /// Whether it was added to the body of a loop. No node there is ever switched off.
    is_in_loop: bool,
    /// The kernel's settings at the time that the executable graph was given the kernel.
    settings: Settings,
    /// Null if the graph has no node for this place.
    pub(super) handle: CUgraphNode,
    /// The code that the graph's node, and the executable graph's, refer to. It is kept loaded
    /// because the driver reads the old function when the node is patched.
    built_with: Option<Code>,
    patched_with: Option<Code>,
}

// The size that the documentation of `Replay` promises.
#[cfg(not(feature = "__simulator"))]
static_assertions::const_assert!(size_of::<Node>() <= 160);

pub(super) enum Operation {
    None,
    Launch(Launch),
    Copy(StoredCopy),
    Fill(StoredFill),
    Record(CUevent, EventId),
    Child(Child),
    Check(Check),
}

impl Operation {
    /// Whether its node can stay in the graph, switched off.
    #[inline]
    fn has_switch(&self) -> bool {
        match self {
            // The device faults on a cooperative launch that is switched off.
            Self::Launch(launch) => !launch.uses(Uses::COOPERATIVE),
            Self::None | Self::Copy(_) | Self::Fill(_) => true,
            _ => false,
        }
    }
}

impl Node {
    pub(super) const EMPTY: Self = Self {
        operation: Operation::None,
        idle: false,
        was_idle: false,
        off: false,
        changed: false,
        new_grid: false,
        new_kernel: false,
        nests: false,
        is_in_loop: false,
        settings: Settings::NONE,
        handle: ptr::null_mut(),
        built_with: None,
        patched_with: None,
    };

    #[inline]
    pub(super) fn launch(&self) -> Option<&Launch> {
        match &self.operation {
            Operation::Launch(launch) => Some(launch),
            _ => None,
        }
    }

    /// The launch, if the node was added with one that needs no clusters, is not cooperative, and
    /// launches no others.
    #[inline]
    pub(super) fn ordinary_launch(&self) -> Option<&Launch> {
        let is_special = |launch: &Launch| {
            self.nests
                || self.settings.requires_clusters()
                || launch.uses(Uses::CLUSTER)
                || launch.uses(Uses::COOPERATIVE)
        };
        self.launch().filter(|launch| !is_special(launch))
    }

    #[inline]
    pub(super) fn check(&self) -> Option<&Check> {
        match &self.operation {
            Operation::Check(check) => Some(check),
            _ => None,
        }
    }

    /// Why the graph is rebuilt if this place gets another kind of operation than it holds.
    #[inline]
    pub(super) fn reason_for_another_kind(&self) -> RebuildReason {
        match self.operation {
            Operation::None if self.idle => RebuildReason::Empty,
            _ => RebuildReason::Operations,
        }
    }

    /// Notes that the step has no elements for this place. It returns false if the graph has to be
    /// rebuilt for that.
    #[inline]
    pub(super) fn make_idle(&mut self) -> bool {
        self.idle = true;
        if !self.operation.has_switch() {
            self.operation = Operation::None;
            return false;
        }
        core::mem::replace(&mut self.was_idle, true)
            || !matches!(self.operation, Operation::Fill(_))
    }

    /// Whether the operation is a copy or a fill of memory that has been freed since.
    #[inline]
    pub(super) fn has_lost_its_memory(&self) -> Result<bool> {
        match &self.operation {
            Operation::Copy(copy) => Ok(!StoredCopy::new(copy.copying)?.is_same_as(copy)),
            Operation::Fill(fill) => {
                Ok(!StoredFill::new(fill.memset, fill.doubling)?.is_same_as(fill))
            }
            _ => Ok(false),
        }
    }

    /// Whether an attribute of the kernel was set since the executable graph was given that kernel.
    #[inline]
    pub(super) fn has_new_settings(&self) -> Result<bool> {
        Ok(match &self.operation {
            Operation::Launch(launch) => {
                // SAFETY: the launch keeps its code loaded.
                self.settings != unsafe { Settings::of(launch.function) }?
            }
            // Its kernels are not known, so it may be any of them.
            Operation::Child(child) => child.facts.is_users,
            _ => false,
        })
    }

    /// Adds the operation to the end of `chain`.
    ///
    /// # Safety
    ///
    /// `room` is this node's, and the graph that the node was in before is destroyed.
    #[inline]
    pub(super) unsafe fn add(&mut self, room: &Room, chain: &mut Appending<'_>) -> Result<()> {
        (self.off, self.nests, self.is_in_loop) = (false, false, chain.is_in_loop());
        self.was_idle &= !self.is_in_loop;
        self.built_with = self.launch().map(|launch| launch.code.clone());
        self.patched_with = None;
        // SAFETY: the caller guarantees what this requires, and a launch keeps its code loaded.
        self.handle = unsafe {
            match &mut self.operation {
                Operation::None => ptr::null_mut(),
                Operation::Copy(copy) => copy.add(chain)?,
                Operation::Fill(fill) => fill.add(chain, self.was_idle)?,
                Operation::Child(child) => {
                    let Contents { nests, has_unknown, .. } = child.facts.contents;
                    self.nests = nests || (has_unknown && !self.is_in_loop);
                    child.add(chain)?
                }
                Operation::Record(event, _) => chain.push_record(*event)?,
                Operation::Check(check) => check.add(chain)?,
                Operation::Launch(launch) => {
                    self.settings = Settings::of(launch.function)?;
                    self.nests = may_launch_child_grids(launch.function)?;
                    let handle = launch.add(room, chain)?;
                    if let Some(priority) = chain.stream_priority
                        && !launch.uses(Uses::PRIORITY)
                    {
                        set_priority(handle, priority)?;
                    }
                    handle
                }
            }
        };
        (self.changed, self.new_grid, self.new_kernel) = (false, false, false);
        Ok(())
    }

    /// Whether the executable graph differs from the step in this place.
    #[inline]
    pub(super) fn needs_patch(&self) -> bool {
        !self.handle.is_null() && (self.off != self.idle || (self.changed && !self.idle))
    }

    /// Patches this node in `exec` to match the step. It returns false if the graph has to be
    /// rebuilt instead.
    ///
    /// # Safety
    ///
    #[doc = safety_doc!(patching)]
    #[inline]
    pub(super) unsafe fn patch(
        &mut self,
        room: &Room,
        exec: CUgraphExec,
        context: CUcontext,
    ) -> Result<bool> {
        if self.changed && !self.idle {
            if (self.new_grid || self.new_kernel) && !self.can_reshape()? {
                return Ok(false);
            }
            // SAFETY: the caller guarantees what this requires.
            unsafe { self.patch_operation(room, exec, context) }?;
            if self.new_grid && self.settings.sees_clusters() {
                if self.is_in_loop {
                    return Ok(false);
                }
                // The driver counts the clusters again only when it switches the node on.
                // SAFETY: the caller guarantees what this requires.
                unsafe { self.switch(exec, true) }?;
            }
            (self.changed, self.new_grid, self.new_kernel) = (false, false, false);
        }
        if self.off != self.idle {
            // SAFETY: the caller guarantees what this requires.
            unsafe { self.switch(exec, self.idle) }?;
        }
        Ok(true)
    }

    /// Whether a patch can give the launch its new kernel or grid. The driver would accept either,
    /// but keep the old size and number of clusters. `cuda.h` also forbids a patch from a kernel
    /// that launches no others to one that does.
    #[inline]
    fn can_reshape(&mut self) -> Result<bool> {
        let Operation::Launch(launch) = &self.operation else { return Ok(true) };
        if launch.uses(Uses::CLUSTER) || self.settings.requires_clusters() {
            return Ok(false);
        }
        if !self.new_kernel {
            return Ok(true);
        }
        // SAFETY: the launch keeps its code loaded, and it is the current context's.
        unsafe {
            self.settings = Settings::of(launch.function)?;
            Ok(!self.settings.requires_clusters()
                && (self.nests || !may_launch_child_grids(launch.function)?))
        }
    }

    /// # Safety
    ///
    #[doc = safety_doc!(patching)]
    #[inline]
    unsafe fn patch_operation(
        &mut self,
        room: &Room,
        exec: CUgraphExec,
        context: CUcontext,
    ) -> Result<()> {
        // SAFETY: the caller guarantees what this requires.
        unsafe {
            match &self.operation {
                Operation::None | Operation::Record(..) | Operation::Child(_) => Ok(()),
                Operation::Check(check) => check.patch(exec, self.handle),
                Operation::Copy(copy) => patch_copy(copy.copying, exec, self.handle, context),
                Operation::Fill(fill) => fill.patch(exec, self.handle, self.was_idle, context),
                Operation::Launch(launch) => {
                    launch.patch(room, exec, self.handle)?;
                    if !self.patched_with.as_ref().is_some_and(|code| code.is(&launch.code)) {
                        self.patched_with = Some(launch.code.clone());
                    }
                    Ok(())
                }
            }
        }
    }

    /// Switches this node off or on in `exec`.
    ///
    /// # Safety
    ///
    /// `exec` was made from the graph that the node was last added to.
    #[inline]
    pub(super) unsafe fn switch(&mut self, exec: CUgraphExec, off: bool) -> Result<()> {
        if self.off == off || self.handle.is_null() {
            return Ok(());
        }
        // SAFETY: the caller guarantees what this requires; a fill's copies are nodes of the same
        // graph.
        unsafe {
            let switch = |node| call!(cuGraphNodeSetEnabled(exec, node, u32::from(!off)));
            switch(self.handle)?;
            if let Operation::Fill(fill) = &self.operation {
                fill.for_each_copy(self.handle, self.was_idle, |node, _| switch(node))?;
            }
        }
        self.off = off;
        Ok(())
    }
}
