//! The wait that ends a borrow: afterwards it must be certain that no queued work runs.

use core::ptr;
use core::time::Duration;

use super::Stream;
use crate::context::current;
use crate::error::{Error, Result, call, error};
use crate::sys::{self, Symbol};
use crate::{os, poll};

/// How often a wait that fails for no lasting reason is tried again.
const RETRIES: usize = 3;

/// The queued work may still be running, and there is no way to find out.
pub(crate) struct Stuck(pub(super) Error);

/// Whether an error means that this process has no work left on the device.
fn ends_all_work(error: Error) -> bool {
    // A forked child gets the last code: the work was its parent's, in its parent's memory.
    error.is_context_lost() || error.code() == Some(sys::CUDA_ERROR_NOT_INITIALIZED)
}

impl Stream {
    /// Whether a capture would take, or be ruined by, work that is queued now. The stream's context
    /// is current.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        let mut status = sys::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive, and the driver writes one status.
        match unsafe { call!(cuStreamIsCapturing(self.raw, &mut status)) } {
            // The default stream's answer while a blocking stream is captured.
            Err(error) if error.code() == Some(sys::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) => Ok(true),
            asked => asked.map(|()| status != sys::CU_STREAM_CAPTURE_STATUS_NONE),
        }
    }

    /// Refuses a stream that is being captured. Work queued there would run later, from a graph,
    /// and waiting for it fails.
    pub(crate) fn ensure_waitable(&self) -> Result<()> {
        if self.context.run(|| self.is_captured())? {
            return Err(error!(
                InvalidInput,
                "the stream is being captured, so its work cannot be waited for"
            ));
        }
        Ok(())
    }

    /// Waits until none of the stream's work runs. The inner result is how that work went.
    pub(crate) fn settle(&self) -> Result<Result<()>, Stuck> {
        match self.settle_once() {
            // A default stream cannot even be polled until its context has been entered.
            Err(Stuck(error)) if (0..RETRIES).any(|_| self.settle_once().is_ok()) => Ok(Err(error)),
            settled => settled,
        }
    }

    fn settle_once(&self) -> Result<Result<()>, Stuck> {
        // Only the wait's own answer says anything about the work, so it is made even if entering
        // the context failed.
        let entered = self.context.enter();
        // SAFETY: the stream is alive.
        let wait = |()| unsafe { call!(cuStreamSynchronize(self.raw)) };
        let waited = entered.ensure_not_forked().and_then(wait);
        let ended = waited.is_err_and(ends_all_work)
            || (!self.names_another_stream()
                && waited.err().is_none_or(|error| self.has_ended_after(error)));
        match entered.finish(waited) {
            Err(error) if !ended => Err(Stuck(error)),
            outcome => Ok(outcome),
        }
    }

    /// Whether the handle is one of those that stand for a default stream of whichever context is
    /// current, and that is not this stream's.
    fn names_another_stream(&self) -> bool {
        [ptr::null_mut(), sys::CU_STREAM_LEGACY, sys::CU_STREAM_PER_THREAD].contains(&self.raw)
            && current().is_ok_and(|raw| raw != self.context.as_raw())
    }

    /// Tries the other ways to learn that the work has ended, after a wait failed with `failure`.
    #[cold]
    fn has_ended_after(&self, failure: Error) -> bool {
        // SAFETY: the stream is alive.
        let query =
            || poll::is_done(Symbol::cuStreamQuery, unsafe { sys::cuStreamQuery(self.raw) });
        if (0..RETRIES).any(|_| poll::until(Duration::MAX, &query).err().is_none_or(ends_all_work))
        {
            return true;
        }
        // A dead context answers every call with the code that killed it. This catches the codes
        // that are not documented as fatal, such as those of a GPU that fell off the bus.
        let (mut free, mut total) = (0, 0);
        // SAFETY: the driver writes two sizes.
        let unrelated = unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) };
        // The thread has no context, is inside a callback, or is in the way of a capture.
        let is_about_the_thread = matches!(unrelated.0, 201 | 800 | 900..=908);
        Some(unrelated) == failure.code() && !is_about_the_thread
    }

    /// Runs `queue_work`, and does not return, or unwind, until the stream has run all of it.
    pub(crate) fn settled<R>(&self, queue_work: impl FnOnce() -> Result<R>) -> Result<R> {
        struct OnUnwind<'a>(&'a Stream);

        impl Drop for OnUnwind<'_> {
            fn drop(&mut self) {
                let _ = self.0.settle_or_abort();
            }
        }

        self.ensure_waitable()?;
        let on_unwind = OnUnwind(self);
        let queued = queue_work();
        core::mem::forget(on_unwind);
        let ran = self.settle_or_abort();
        queued.and_then(|value| ran.map(|()| value))
    }

    fn settle_or_abort(&self) -> Result<()> {
        // Returning would hand the caller memory that the device may still write.
        self.settle().unwrap_or_else(|_| os::abort())
    }
}
