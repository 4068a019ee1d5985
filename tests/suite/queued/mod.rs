//! Streams, events, asynchronous work, graphs and replays.

mod replay;
mod replay_errors;
mod replay_property;
mod rig;

pub const MODULES: &[&[crate::harness::Case]] =
    &[replay::CASES, replay_errors::CASES, replay_property::CASES];
