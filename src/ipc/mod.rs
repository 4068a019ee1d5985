//! Sharing memory and events between processes.
