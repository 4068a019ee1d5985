//! Launch attributes, tensor maps, callbacks, the linker and green contexts.

pub const MODULES: &[&[crate::harness::Case]] = &[];
