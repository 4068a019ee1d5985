//! Streams, events, asynchronous work, graphs and replays.

mod beside_captures;
mod capture;
mod faults;
mod replay;
mod replay_errors;
mod replay_property;
mod rig;
mod scopes;
mod soak;
mod stager;
mod streams;
mod transfers;

pub const MODULES: &[&[crate::harness::Case]] = &[
    streams::CASES,
    scopes::CASES,
    transfers::CASES,
    stager::CASES,
    replay::CASES,
    replay_errors::CASES,
    replay_property::CASES,
    capture::CASES,
    beside_captures::CASES,
    faults::CASES,
    soak::CASES,
];
