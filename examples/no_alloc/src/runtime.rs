//! What `std` would provide: a way to print, and a panic handler.

use core::ffi::c_int;
use core::fmt::{self, Write};

unsafe extern "C" {
    safe fn putchar(byte: c_int) -> c_int;
}

struct Line;

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // An error can end in the JIT's log, which has several lines.
        for byte in text.bytes().map(|byte| if byte == b'\n' { b' ' } else { byte }) {
            putchar(byte.into());
        }
        Ok(())
    }
}

pub fn print_line(text: fmt::Arguments<'_>) {
    let _ = Line.write_fmt(text);
    putchar(b'\n'.into());
}

macro_rules! println {
    ($($text:tt)*) => { $crate::runtime::print_line(format_args!($($text)*)) };
}
pub(crate) use println;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        // No such symbol exists, so the program links only if the optimiser removes this handler.
        #[cfg_attr(feature = "prove-no-panic", link_name = "a_panic_is_reachable")]
        safe fn abort() -> !;
    }
    abort()
}

/// The prebuilt `core` names this in an unoptimised build. Nothing unwinds, so nothing calls it.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
