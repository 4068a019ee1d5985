//! Devices, contexts, buffers, arguments, modules and launches.

#[macro_use]
mod rig;

mod argument_lists;
mod arguments;
mod buffers;
mod contexts;
mod contract;
mod devices;
mod external;
mod fills;

pub const MODULES: &[&[crate::harness::Case]] = &[
    argument_lists::CASES,
    arguments::CASES,
    buffers::CASES,
    contexts::CASES,
    contract::CASES,
    devices::CASES,
    external::CASES,
    fills::CASES,
];
