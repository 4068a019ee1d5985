//! The JIT linker.

pub struct Linker;
