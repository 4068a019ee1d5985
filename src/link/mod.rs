//! The JIT linker.
