//! The exports, a file a topic.

pub mod allocation;
pub mod capture;
pub mod context;
pub mod copy;
pub mod device;
pub mod event;
pub mod external;
pub mod function;
pub mod graph;
pub mod graph_exec;
pub mod launch;
pub mod library;
pub mod module;
pub mod occupancy;
pub mod stream;
