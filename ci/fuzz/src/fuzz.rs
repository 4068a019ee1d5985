//! The libFuzzer target. `ci/fuzz/run` builds and runs it.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| image_fuzz::check(bytes));
