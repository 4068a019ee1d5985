//! Devices, contexts, buffers, arguments, modules and launches.

pub const MODULES: &[&[crate::harness::Case]] = &[];
