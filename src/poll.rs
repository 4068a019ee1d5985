//! Waiting with a deadline, which the driver cannot do itself.

use core::time::Duration;

use crate::error::{Result, check, error};
use crate::os;
use crate::sys::{self, CUresult, Symbol};

const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Turns a query's answer into whether the work is done.
pub(crate) fn is_done(query: Symbol, code: CUresult) -> Result<bool> {
    if code == sys::CUDA_ERROR_NOT_READY { Ok(false) } else { check(query, code).map(|()| true) }
}

/// Asks `done` until it says yes, and sleeps in between: an eighth of the time waited so far, so
/// that a short wait ends promptly and a long one leaves the core idle.
pub(crate) fn until(timeout: Duration, done: &dyn Fn() -> Result<bool>) -> Result<()> {
    let start = os::now();
    loop {
        // Read first, so that work which ended before the deadline is never called late.
        let waited = os::now().saturating_sub(start);
        if done()? {
            return Ok(());
        }
        if waited >= timeout {
            return Err(error!(
                Timeout,
                "the work did not end within {} ms, and is still queued",
                timeout.as_millis()
            ));
        }
        let nap = waited.checked_div(8).unwrap_or_default().max(SHORTEST_NAP).min(LONGEST_NAP);
        os::sleep(nap.min(timeout.saturating_sub(waited)));
    }
}
