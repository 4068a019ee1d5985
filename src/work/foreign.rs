//! Work that another library queues on a stream that it is given.

use core::marker::PhantomData;
use core::ops::Range;

use super::Queue;
use super::enqueue::sealed::Target;
use super::stream::Stream;
use crate::base::error::{Result, error};
use crate::base::repr::{DevicePtr, DeviceRepr, bytes_of};
use crate::driver::context::Place;
use crate::memory::{Readable, Writable};
use crate::sys::{CUdeviceptr, CUstream};

/// The most buffers that one call is lent.
pub(crate) const MAX_LOANS: usize = 16;

/// A buffer that is lent to another library, in [`Enqueue::queue_foreign`](super::Enqueue::queue_foreign).
#[derive(Clone, Debug)]
pub struct Loan<'a> {
    pub(crate) place: Place,
    pub(crate) addresses: Range<CUdeviceptr>,
    pub(crate) is_written: bool,
    buffer: PhantomData<&'a ()>,
}

impl<'a> Loan<'a> {
    /// A buffer that the library only reads.
    pub fn read<T: DeviceRepr>(buffer: impl Readable<T> + 'a) -> Self {
        let region = buffer.region();
        Self::new(region.place(), region.addresses(), false)
    }

    /// A buffer that the library writes, and may read too.
    pub fn write<T: DeviceRepr>(buffer: impl Writable<T> + 'a) -> Self {
        let region = buffer.region();
        Self::new(region.place_to_write(), region.addresses(), true)
    }

    #[inline]
    pub(crate) fn new(place: Place, addresses: Range<CUdeviceptr>, is_written: bool) -> Self {
        Self { place, addresses, is_written, buffer: PhantomData }
    }
}

/// One call of another library. A replay captures it again only when `key`, `code` or a loan changes.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "only a sealed trait makes it public")]
pub struct Foreign<'a> {
    pub(crate) key: &'a [u8],
    /// The address of the code that calls the closure, which identifies the closure's type.
    pub(crate) code: usize,
    /// There are at most [`MAX_LOANS`].
    pub(crate) loans: &'a [Loan<'a>],
    /// Set if the caller is this crate's own wrapper of the library.
    pub(crate) wrapper: Option<&'a Wrapper<'a>>,
}

/// What this crate knows about a library that it wraps.
#[cfg_attr(not(feature = "blas"), allow(dead_code))]
pub(crate) struct Wrapper<'a> {
    /// The one stream that the work may be queued on, unless it is captured.
    pub(crate) home: &'a Stream,
    /// The memory that all of the library's work on that stream shares.
    pub(crate) scratch: Range<CUdeviceptr>,
    /// Whether the call has nothing to do.
    pub(crate) is_empty: bool,
}

impl Foreign<'_> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.wrapper.is_some_and(|wrapper| wrapper.is_empty)
    }
}

/// Queues a user's closure on `target`.
///
/// # Safety
///
/// - `work` queues only on the stream that it is given, and does not use that stream after it
///   returns.
/// - The queued work writes only the loans that are for writing.
/// - Its code, and any memory that it uses but was not lent, stay valid for `'a`.
#[inline]
pub(super) unsafe fn queue_closure<'a, const N: usize, F>(
    target: &(impl Target<'a> + ?Sized),
    loans: [Loan<'a>; N],
    key: impl DeviceRepr,
    work: F,
) -> Result<()>
where
    F: FnOnce(CUstream, [DevicePtr; N]) -> Result<()>,
{
    const { assert!(N <= MAX_LOANS, "another library can be lent at most 16 buffers in one call") };
    // Two closures share this function only if the compiler has found their code to be the same.
    let call: fn(F, CUstream, [DevicePtr; N]) -> Result<()> =
        |work, stream, addresses| work(stream, addresses);
    let addresses = loans.each_ref().map(|loan| DevicePtr::from_raw(loan.addresses.start));
    let key = bytes_of(core::slice::from_ref(&key));
    let foreign = Foreign { key, code: call as usize, loans: &loans, wrapper: None };
    // SAFETY: the caller guarantees what this requires.
    unsafe { target.foreign(foreign, |stream| call(work, stream, addresses)) }
}

impl Queue<'_> {
    /// Fails unless the call may be queued here.
    #[inline(always)]
    pub(crate) fn admit_foreign(self, work: Foreign<'_>) -> Result<()> {
        self.context().follow();
        if let Some(Wrapper { home, .. }) = work.wrapper {
            if self.context() != home.context() {
                return Err(error!(WrongContext, "the `Blas` belongs to another context"));
            }
            if self.captured.is_none() && self.stream.as_raw() != home.as_raw() {
                return Err(error!(
                    WrongStream,
                    "the `Blas` belongs to another stream, whose products share its workspace: make one for each stream"
                ));
            }
        }
        work.loans.iter().try_for_each(|loan| self.admit(loan.place))
    }

    /// Calls `queue` with this stream, and with its context current.
    #[inline]
    pub(crate) fn foreign(
        self,
        work: Foreign<'_>,
        queue: impl FnOnce(CUstream) -> Result<()>,
    ) -> Result<()> {
        self.admit_foreign(work)?;
        self.stream.ensure_in_order()?;
        let queue = || queue(self.stream.as_raw());
        if work.is_empty() {
            return Ok(());
        }
        // A library sets itself up on first use, with calls that any thread's capture would forbid.
        self.context().run_unwinding(queue)
    }
}
