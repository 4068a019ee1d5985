//! Making a context current for the length of one operation.

use core::ptr;

use super::Context;
use crate::error::{Error, Result, call};
use crate::sys::{self, CUcontext, CUstreamCaptureMode};

#[inline]
pub(crate) fn current() -> Result<CUcontext> {
    let mut raw = ptr::null_mut();
    // SAFETY: the driver writes one handle.
    unsafe { call!(cuCtxGetCurrent(&mut raw)) }?;
    Ok(raw)
}

/// Pops the current context, and returns it.
pub(super) fn pop() -> Result<CUcontext> {
    let mut raw = ptr::null_mut();
    // SAFETY: the driver writes one handle.
    unsafe { call!(cuCtxPopCurrent_v2(&mut raw)) }?;
    Ok(raw)
}

fn exchange_capture_mode(mut mode: CUstreamCaptureMode) -> Result<CUstreamCaptureMode> {
    // SAFETY: the driver reads and writes one mode.
    unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
    Ok(mode)
}

/// What was changed on this thread for an operation, and has to be put back by [`run`] or
/// [`finish`]. Only this crate's code runs in between, and that does not unwind.
///
/// Entering goes as far as it can and keeps its first error, because freeing and waiting must be
/// tried even then.
///
/// [`run`]: Self::run
/// [`finish`]: Self::finish
#[must_use]
pub(crate) struct Entered {
    pushed: bool,
    capture_mode: Option<CUstreamCaptureMode>,
    error: Option<Error>,
}

impl Entered {
    const UNCHANGED: Self = Self { pushed: false, capture_mode: None, error: None };

    /// Relaxes the thread's capture mode. In the default mode, allocating, freeing or waiting ruins
    /// a stream capture that any other thread has under way.
    fn relaxed() -> Self {
        let previous = exchange_capture_mode(sys::CU_STREAM_CAPTURE_MODE_RELAXED);
        Self { pushed: false, capture_mode: previous.ok(), error: previous.err() }
    }

    /// Relaxes the capture mode, and learns whether this is a forked child.
    pub(super) fn outside_contexts() -> Self {
        let relaxed = Self::relaxed();
        Self { error: relaxed.error.or(current().err()), ..relaxed }
    }

    /// Relaxes the capture mode, and makes `raw` current.
    ///
    /// # Safety
    ///
    /// `raw` is a live context.
    pub(super) unsafe fn new(raw: CUcontext) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::relaxed().making_current(raw) }
    }

    /// # Safety
    ///
    /// `raw` is a live context.
    unsafe fn making_current(mut self, raw: CUcontext) -> Self {
        let found = current();
        self.error = self.error.or(found.err());
        if found.ok() != Some(raw) {
            // SAFETY: passed on to the caller.
            let pushed = unsafe { call!(cuCtxPushCurrent_v2(raw)) };
            self.pushed = pushed.is_ok();
            self.error = self.error.or(pushed.err());
        }
        self
    }

    /// Runs `operation` if entering succeeded, and leaves.
    #[inline]
    pub(crate) fn run<T>(self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = self.error.map_or_else(operation, Err);
        self.finish(outcome)
    }

    /// Runs `operation` even if entering failed, and leaves.
    #[inline]
    pub(crate) fn run_anyway<T>(self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = self.ensure_not_forked().and_then(|()| operation());
        self.finish(outcome)
    }

    /// In a forked child, the driver refuses calls on contexts, but takes those on streams, events
    /// and graphs, and crashes in some. So none may follow.
    pub(crate) fn ensure_not_forked(&self) -> Result<()> {
        let forked =
            self.error.filter(|error| error.code() == Some(sys::CUDA_ERROR_NOT_INITIALIZED));
        forked.map_or(Ok(()), Err)
    }

    /// Leaves. The operation's own error comes before any from entering or leaving.
    #[inline]
    pub(crate) fn finish<T>(self, outcome: Result<T>) -> Result<T> {
        let left = self.leave();
        outcome.and_then(|value| left.map(|()| value))
    }

    fn leave(&self) -> Result<()> {
        let mut outcome = self.error.map_or(Ok(()), Err);
        if self.pushed {
            outcome = outcome.and(pop().map(drop));
        }
        if let Some(mode) = self.capture_mode {
            let restored = exchange_capture_mode(mode);
            // The mode outlives the error, and unlike a pop, setting it twice does no harm.
            if restored.is_err() {
                let _ = exchange_capture_mode(mode);
            }
            outcome = outcome.and(restored.map(drop));
        }
        outcome
    }
}

/// Runs an operation that needs no context without disturbing other threads' captures.
pub(super) fn beside_captures<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    Entered::relaxed().run(operation)
}

impl Context {
    /// Makes the context current and relaxes the capture mode, for an operation that goes ahead
    /// even if that fails.
    pub(crate) fn enter(&self) -> Entered {
        // SAFETY: this handle keeps the context alive.
        unsafe { Entered::new(self.as_raw()) }
    }

    /// Runs `operation` with the context current, and without disturbing other threads' captures.
    ///
    /// Leaving can fail after `operation` succeeded, so it must return what it makes as a value
    /// that frees itself.
    #[inline]
    pub(crate) fn run<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter().run(operation)
    }

    /// Like [`run`](Self::run) for launches, which never disturb a capture: it spares them the two
    /// calls that change the capture mode.
    #[inline]
    pub(crate) fn run_launch(&self, operation: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: this handle keeps the context alive.
        unsafe { Entered::UNCHANGED.making_current(self.as_raw()) }.run(operation)
    }

    /// Like [`run_launch`](Self::run_launch) when [`current`] is already known to be another.
    pub(crate) fn run_pushed(&self, operation: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: this handle keeps the context alive.
        unsafe { call!(cuCtxPushCurrent_v2(self.as_raw())) }?;
        let outcome = operation();
        outcome.and(pop().map(drop))
    }
}
