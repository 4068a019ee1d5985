//! Waiting with a deadline, which the driver cannot do itself.

use core::time::Duration;

use crate::base::error::{Error, ErrorKind, Result, check};
use crate::base::os;
use crate::sys::{self, CUresult, Symbol};

// In nanoseconds, as all times here: the arithmetic of `Duration` holds a panic path.
const SHORTEST_NAP: u64 = 10_000;
const LONGEST_NAP: u64 = 1_000_000;

/// How many words a spinning wait loads between two readings of the clock, unless one look takes more.
const WORDS_PER_READING: usize = 256;

/// Turns a query's answer into whether the work is done.
pub(crate) fn is_done(query: Symbol, code: CUresult) -> Result<bool> {
    if code == sys::CUDA_ERROR_NOT_READY { Ok(false) } else { check(query, code).map(|()| true) }
}

/// Asks `done` until it says yes, and sleeps in between: an eighth of the time waited so far, so
/// that a short wait ends promptly and a long one leaves the core idle.
pub(crate) fn until(timeout: Duration, done: &dyn Fn() -> Result<bool>) -> Result<()> {
    let (start, timeout) = (nanoseconds(os::now()), nanoseconds(timeout));
    loop {
        // Read first, so that work which ended before the deadline is never reported as timed out.
        let waited = nanoseconds(os::now()).saturating_sub(start);
        if done()? {
            return Ok(());
        }
        if waited >= timeout {
            return Err(timed_out(timeout));
        }
        let nap = (waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP);
        os::sleep(Duration::from_nanos(nap.min(timeout - waited)));
    }
}

/// Asks `look` until it finds something, with no sleep and no system call: the C library reads the
/// clock by itself. The longest look loads about `words` words.
#[inline]
pub(crate) fn spin<T>(timeout: Duration, words: usize, look: impl Fn() -> Option<T>) -> Option<T> {
    let looks = (WORDS_PER_READING / words.max(1)).max(1);
    let (start, timeout, mut waited) = (nanoseconds(os::now()), nanoseconds(timeout), 0);
    loop {
        // The clock was read first, so what came before the deadline is never reported as timed out.
        // Reading it takes far longer than a short look, and would delay most answers.
        let found = (0..looks).find_map(|_| look());
        if found.is_some() || waited >= timeout {
            return found;
        }
        waited = nanoseconds(os::now()).saturating_sub(start);
    }
}

#[inline]
pub(crate) fn nanoseconds(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

#[inline]
pub(crate) fn microseconds(time: Duration) -> u64 {
    nanoseconds(time) / 1000
}

/// Gives the time in the largest unit that shows all of it.
#[cold]
fn timed_out(nanoseconds: u64) -> Error {
    let (sentence, unit) = match nanoseconds {
        time if time % 1_000_000 == 0 => {
            ("the work did not end within {} ms, and is still queued", 1_000_000)
        }
        time if time % 1_000 == 0 => {
            ("the work did not end within {} us, and is still queued", 1_000)
        }
        _ => ("the work did not end within {} ns, and is still queued", 1),
    };
    Error::said(ErrorKind::Timeout, sentence, &[nanoseconds.checked_div(unit).unwrap_or(0)])
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::{Duration, spin};

    #[test]
    fn longer_looks_are_fewer_so_that_they_do_not_overrun_the_deadline() {
        let looks_past_the_deadline = |words| {
            let looks = Cell::new(0);
            let look = || {
                looks.set(looks.get() + 1);
                None::<()>
            };
            assert_eq!(spin(Duration::ZERO, words, look), None);
            looks.get()
        };
        assert_eq!([1, 16, 256, 1024].map(looks_past_the_deadline), [256, 16, 1, 1]);
    }
}
