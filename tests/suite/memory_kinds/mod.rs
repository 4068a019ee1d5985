//! Pools, virtual, shared, pitched, registered and peer memory.

pub const MODULES: &[&[crate::harness::Case]] = &[];
