//! Streams, events, asynchronous work, graphs and replays.

pub const MODULES: &[&[crate::harness::Case]] = &[];
