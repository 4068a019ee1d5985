//! The exports, a file a topic.

pub mod allocation;
pub mod callback;
pub mod capture;
pub mod context;
pub mod copy;
pub mod device;
pub mod event;
pub mod external;
pub mod function;
pub mod graph;
pub mod graph_exec;
pub mod green;
pub mod ipc;
pub mod launch;
pub mod library;
pub mod link;
pub mod module;
pub mod occupancy;
pub mod peer;
pub mod pitched;
pub mod placement;
pub mod pool;
pub mod stream;
pub mod tensor_map;
pub mod virtual_memory;
