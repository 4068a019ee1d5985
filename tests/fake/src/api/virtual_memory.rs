//! Virtual memory.
