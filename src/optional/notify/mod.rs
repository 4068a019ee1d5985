//! Learning that a stream's work has ended, with no thread waiting for it: a [`Future`] that works
//! under any executor, and host callbacks.
//!
//! ```
//! use core::sync::atomic::{AtomicU32, Ordering};
//! use heapless_cuda::{Result, Stream};
//!
//! static FRAMES: AtomicU32 = AtomicU32::new(0);
//!
//! async fn finish_frame(stream: &Stream) -> Result<()> {
//!     stream.add_callback(|outcome| {
//!         FRAMES.fetch_add(outcome.is_ok().into(), Ordering::Relaxed);
//!     })?;
//!     stream.completion()?.await
//! }
//! #
//! # let _sim = heapless_cuda_sim::Simulator::new();
//! # let stream = Stream::new(&heapless_cuda::Context::new(heapless_cuda::Driver::load()?.device(0)?)?)?;
//! # let executor = tokio::runtime::Builder::new_current_thread().build().unwrap();
//!
//! executor.block_on(finish_frame(&stream))?;
//! assert_eq!(FRAMES.load(Ordering::Relaxed), 1);
//! # Ok::<(), heapless_cuda::Error>(())
//! ```
//!
//! Both report a kernel's fault too. There are 1,024 static slots for futures, and as many for
//! callbacks. Each keeps its slot until the stream has run the work before it, even if the future
//! is dropped.
//!
//! # Two ways to await
//!
//! | | [`Stream::completion`], or `.await` on a transfer | `polled` on an [event](crate::Event::polled), a [stream](Stream::polled) or a [transfer](crate::Transfer::polled) |
//! |---|---|---|
//! | The task | sleeps until the driver's thread wakes it | asks the driver in each poll, and yields |
//! | It ends | tens to hundreds of microseconds after the work | at the first poll after the work |
//! | The executor's core | is free | stays busy, though other tasks run |
//! | Another thread that frees memory or loads code | holds up the call that adds the callback | has no callback to hold up |
//!
//! # The driver's thread
//!
//! A callback runs on a thread of the driver's, and so does the wake of a future's [`Waker`], which
//! consumes the waker. Code on that thread must keep to three rules:
//!
//! - **No CUDA calls.** The driver refuses them with `CUDA_ERROR_NOT_PERMITTED`. Dropping a buffer
//!   or a stream is such a call, and would leak it.
//! - **No waiting for other queued work**, which may be waiting for this code to return.
//! - **No panic.** It cannot unwind into the driver, so it aborts the process.
//!
//! [`Waker`]: core::task::Waker

mod callback;
mod completion;
mod polling;
mod table;
mod transfer;

pub use completion::Completion;
pub use transfer::TransferFuture;

use core::ffi::c_void;

use crate::base::error::{Result, call};
use crate::sys::{CUresult, CUstream};
use crate::work::stream::Stream;
use table::{Table, Ticket};

/// What the driver calls, with a [`Ticket`] as the data.
type Entry = unsafe extern "C" fn(CUstream, CUresult, *mut c_void);

/// Keeps `value` in `table`, and asks the driver to call `entry` with its ticket after the work
/// that is queued so far.
///
/// # Safety
///
/// Calling `entry` with that ticket, on any thread, is sound.
unsafe fn notify<T: Send>(
    stream: &Stream,
    table: &Table<T>,
    value: T,
    entry: Entry,
) -> Result<Ticket> {
    stream.ensure_waitable()?;
    stream.ensure_in_order()?;
    let ticket = table.insert(value)?;
    // Unlike `cuLaunchHostFunc`, this calls back after a fault too.
    // SAFETY: the stream is alive, and the caller guarantees that calling `entry` is sound.
    let added = stream.context().run(|| unsafe {
        call!(cuStreamAddCallback(stream.as_raw(), Some(entry), ticket.into_raw(), 0))
    });
    // Leaving the context can fail after the callback was added. It then finds its ticket spent.
    added.inspect_err(|_| drop(table.take(ticket))).map(|()| ticket)
}
