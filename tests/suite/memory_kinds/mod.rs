//! Pools, virtual, shared, pitched, registered and peer memory.

#[macro_use]
mod common;

mod ipc;
mod lacking;
mod peer;
mod pitched;
mod placement;
mod pool;
mod virtual_memory;

pub const MODULES: &[&[crate::harness::Case]] = &[
    ipc::CASES,
    lacking::CASES,
    peer::CASES,
    pitched::CASES,
    placement::CASES,
    pool::CASES,
    virtual_memory::CASES,
];
