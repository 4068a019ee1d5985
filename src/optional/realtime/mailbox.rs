//! A value in pinned memory, which one side writes while the other reads it.
//!
//! Each word of 8 bytes holds 4 bytes of the value and the value's serial. A word crosses the bus in one
//! piece, so a value is whole exactly when all of its words have the same serial. That needs no fence,
//! and a reader needs one trip over the bus, where a flag and then the value would take two.

use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;
use core::num::NonZeroU32;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;

use crate::base::error::{Result, error};
use crate::base::poll;
use crate::base::repr::{DeviceRepr, bytes_of, bytes_of_mut, copy_elements, zeroed};
use crate::driver::context::{Context, Contexted};
use crate::memory::{DeviceCell, PinnedMemory};

/// Tells one value in a [`Mailbox`] from the next. An answer has the serial of what it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Serial(NonZeroU32);

impl Serial {
    /// No posted value has this serial. A resident loop uses it to start and to stop.
    pub(super) const SIGNAL: Self = Self(NonZeroU32::MAX);

    /// The number that the kernel sees. The host counts from 1, and starts again before 2^32.
    #[inline]
    pub const fn get(self) -> NonZeroU32 {
        self.0
    }

    #[inline]
    fn after(last: Option<Self>) -> Self {
        let next = last.map(|last| Self(last.0.saturating_add(1)));
        next.filter(|&next| next != Self::SIGNAL).unwrap_or(Self(NonZeroU32::MIN))
    }
}

/// What a kernel's `Mailbox<T>*` points at, for declaring it in Rust: `*const MailboxWord<T>` if the kernel
/// receives, and `*mut MailboxWord<T>` if it posts.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct MailboxWord<T>(u64, PhantomData<T>);

// SAFETY: it is a `u64`.
unsafe impl<T: DeviceRepr> DeviceRepr for MailboxWord<T> {}

/// Holds one value that passes between the host and a running kernel. One side posts and the other
/// receives, so a question and its answer take two mailboxes.
///
/// A value is never seen half written. It is not a queue: a new value replaces one that was not received.
/// Posting and waiting make no driver call and no allocation. A wait keeps its core busy.
///
/// ```
/// use core::time::Duration;
/// use heapless_cuda::realtime::{Mailbox, MailboxWord};
/// # use heapless_cuda::*;
/// # let _sim = heapless_cuda_sim::Simulator::new();
/// # let context = Context::new(Driver::load()?.device(0)?)?;
/// # let stream = Stream::new(&context)?;
/// # let module = Module::load_file(&context, concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kernels/squares.ptx"))?;
///
/// let serve = module.kernel("serve")?.typed::<(*const MailboxWord<f32>, *mut MailboxWord<f32>)>()?;
/// let (questions, answers) = (Mailbox::<f32>::new(&context)?, Mailbox::<f32>::new(&context)?);
/// stream.scope(|scope| {
///     // SAFETY: the kernel uses each argument as a mailbox of one float.
///     unsafe { scope.launch(&serve, LaunchConfig::new(1, 1), (questions.as_cell(), answers.as_cell())) }?;
///     let serial = questions.post(3.0);
///     assert_eq!(answers.answer_to(serial, Duration::from_secs(5))?, 9.0);
///     questions.post(0.0);
///     Ok(())
/// })?;
/// # Ok::<(), heapless_cuda::Error>(())
/// ```
///
/// The kernel includes the text of [`MAILBOX_CUDA`](super::MAILBOX_CUDA) as its header:
///
/// ```cuda
#[cfg_attr(doc, doc = include_str!("../../../examples/kernels/squares.cu"))]
/// ```
///
/// A mailbox keeps its last value. This kernel starts from the serial 0, so a second launch would
/// receive that value again. To avoid that, give a kernel the last serial as an argument.
///
/// A kernel that writes other pinned memory for the host calls `__threadfence_system()` before it posts.
pub struct Mailbox<T> {
    /// Only `words` leads to its elements, since the device changes them at any time.
    memory: PinnedMemory<MailboxWord<T>>,
    posted: Cell<Option<Serial>>,
    /// The serial of the last value that a wait has seen.
    seen: Cell<Option<Serial>>,
}

static_assertions::assert_impl_all!(Mailbox<u8>: Send);
static_assertions::assert_not_impl_any!(Mailbox<u8>: Sync);

impl<T: DeviceRepr> Mailbox<T> {
    pub(super) const WORDS: usize = size_of::<T>().div_ceil(4);

    /// An empty mailbox.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    pub fn new(context: &Context) -> Result<Self> {
        const { assert!(size_of::<T>() != 0, "a mailbox's values need at least one byte") };
        let memory = PinnedMemory::zeroed(context, Self::WORDS)?;
        Ok(Self { memory, posted: Cell::new(None), seen: Cell::new(None) })
    }

    /// What to pass to a kernel's `Mailbox<T>*`. The host can use the mailbox while it is lent.
    pub fn as_cell(&self) -> DeviceCell<'_, MailboxWord<T>> {
        // Whatever the device writes, and whenever, the host finds a value or none. So its pages need
        // not be taken back after a fault.
        DeviceCell::over(self.memory.device_region())
    }

    /// Replaces the value, and returns at once.
    #[inline]
    pub fn post(&self, value: T) -> Serial {
        let serial = Serial::after(self.posted.get());
        self.posted.set(Some(serial));
        for (word, bytes) in self.words().iter().zip(bytes_of(&[value]).chunks(4)) {
            let mut part = [0; 4];
            copy_elements(&mut part, bytes);
            word.store(
                u64::from(serial.0.get()) << 32 | u64::from(u32::from_ne_bytes(part)),
                Release,
            );
        }
        serial
    }

    /// Waits for a value that no earlier wait has seen. With a timeout of zero it only looks.
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout). That is also how a kernel's fault shows here.
    #[inline]
    pub fn receive(&self, timeout: Duration) -> Result<(Serial, T)> {
        poll::spin(timeout, Self::WORDS, || self.take()).ok_or_else(|| {
            error!(
                Timeout,
                "no new value came to the mailbox within {} us",
                poll::microseconds(timeout)
            )
        })
    }

    /// Waits for the value that has `serial`. Any other that comes meanwhile is dropped, such as a late answer.
    ///
    /// # Errors
    ///
    /// [`Timeout`](crate::ErrorKind::Timeout). That is also how a kernel's fault shows here.
    #[inline]
    pub fn answer_to(&self, serial: Serial, timeout: Duration) -> Result<T> {
        let answer =
            poll::spin(timeout, Self::WORDS, || self.take().filter(|&(found, _)| found == serial));
        answer.map(|(_, value)| value).ok_or_else(|| {
            error!(Timeout, "the device did not answer within {} us", poll::microseconds(timeout))
        })
    }

    /// Each value is taken once. So an answer that stays here is not mistaken for a new one when its
    /// serial comes round again.
    #[inline]
    fn take(&self) -> Option<(Serial, T)> {
        let serial = self.first_serial().filter(|&serial| Some(serial) != self.seen.get())?;
        let mut value = [zeroed::<T>()];
        for (word, bytes) in self.words().iter().zip(bytes_of_mut(&mut value).chunks_mut(4)) {
            let word =
                Some(word.load(Acquire)).filter(|word| word >> 32 == serial.0.get().into())?;
            copy_elements(bytes, &(word as u32).to_ne_bytes());
        }
        self.seen.set(Some(serial));
        let [value] = value;
        Some((serial, value))
    }

    /// The serial in the first word. The rest of that value may not have been written yet.
    #[inline]
    pub(super) fn first_serial(&self) -> Option<Serial> {
        NonZeroU32::new((self.words().first()?.load(Relaxed) >> 32) as u32).map(Serial)
    }

    #[inline]
    pub(super) fn signal(&self) {
        let signal = u64::from(Serial::SIGNAL.0.get()) << 32;
        self.words().iter().for_each(|word| word.store(signal, Release));
    }

    /// Empties a mailbox that no kernel is using.
    #[inline]
    pub(super) fn clear(&self) {
        self.words().iter().for_each(|word| word.store(0, Release));
        self.seen.set(None);
    }

    #[inline]
    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the memory has that many words, aligned to 8, and Rust code reaches them only as atomics.
        // The driver's copies through `as_cell` count as the device's work, and any bits are valid.
        unsafe { core::slice::from_raw_parts(self.memory.host_start().cast(), Self::WORDS) }
    }
}

impl<T: DeviceRepr> Contexted for Mailbox<T> {
    fn get_context(&self) -> Context {
        self.memory.get_context()
    }
}

impl<T> fmt::Debug for Mailbox<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (posted, seen) = (self.posted.get(), self.seen.get());
        f.debug_struct("Mailbox")
            .field("posted", &posted)
            .field("seen", &seen)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::{NonZeroU32, Serial};

    #[test]
    fn serials_start_again_before_the_signal() {
        let after = |last| Serial::after(NonZeroU32::new(last).map(Serial)).get().get();
        assert_eq!([0, 1, u32::MAX - 2, u32::MAX - 1].map(after), [1, 2, u32::MAX - 1, 1]);
    }
}
