//! Loading, tried on tiny shared libraries that the cases build with the C compiler.
//!
//! A process loads its driver once, so each case runs in a child of its own.

// The lint is about speed, and the crate's own signatures return this error.
#![allow(clippy::result_large_err)]

/// Lists functions as cases that are named after them.
#[cfg(all(unix, opens_libraries))]
macro_rules! cases {
    ($($name:ident $(: $library_path:expr)?),* $(,)?) => {
        pub const CASES: &[crate::harness::Case] = &[$(crate::harness::Case {
            module: module_path!(),
            name: stringify!($name),
            run: $name,
            library_path: &[$($library_path)?],
        }),*];
    };
}

#[cfg(all(unix, opens_libraries))]
#[path = "."]
mod linux {
    pub mod files;
    pub mod harness;
    pub mod library;
    pub mod once;
    pub mod search;
    pub mod verdicts;
}
#[cfg(all(unix, opens_libraries))]
use linux::*;

#[cfg(all(unix, opens_libraries))]
fn main() {
    harness::main(&[verdicts::CASES, files::CASES, search::CASES, once::CASES].concat());
}

#[cfg(not(all(unix, opens_libraries)))]
fn main() {
    println!("skipped: these cases need a dynamically linked Linux program");
}
