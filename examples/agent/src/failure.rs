//! Errors, set aside where they arise.
//!
//! An [`Error`] holds its whole explanation, and the code that copies it at every `?` would cost
//! kilobytes. A failure ends a device's tests, so one place is enough to keep it.

use heapless_cuda::Error;

use crate::system::Mutex;

static LAST: Mutex<Option<Error>> = Mutex::new(None);

pub type Result<T> = core::result::Result<T, Failure>;

/// Stands for the error that was set aside last.
pub struct Failure(());

impl Failure {
    #[inline(never)]
    fn of(error: &Error) -> Self {
        *LAST.lock() = Some(*error);
        Self(())
    }

    pub fn into_error(self) -> Option<Error> {
        LAST.lock().take()
    }
}

pub trait SetAside<T> {
    fn aside(self) -> Result<T>;
}

impl<T> SetAside<T> for heapless_cuda::Result<T> {
    #[inline(always)]
    fn aside(self) -> Result<T> {
        match self {
            Ok(value) => Ok(value),
            Err(ref error) => Err(Failure::of(error)),
        }
    }
}
