//! Counts this thread's Rust allocations, and everyone else's calls of `malloc`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local!(static RUST: Cell<usize> = const { Cell::new(0) });

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        RUST.set(RUST.get() + 1);
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.dealloc(pointer, layout) }
    }
}

unsafe extern "C" {
    safe fn malloc_count() -> usize;
    fn strdup(text: *const std::ffi::c_char) -> *mut std::ffi::c_char;
}

/// The Rust allocations so far, and the other `malloc`s.
pub fn so_far() -> [usize; 2] {
    [RUST.get(), malloc_count() - RUST.get()]
}

/// A count of zero means something only if the counters see shared libraries too.
pub fn check_counters() {
    let [rust, other] = so_far();
    // SAFETY: the text ends in NUL.
    black_box((Box::new(1), unsafe {
        black_box(strdup as unsafe extern "C" fn(_) -> _)(c"".as_ptr())
    }));
    assert_eq!(so_far(), [rust + 1, other + 1], "the counters miss allocations");
}
