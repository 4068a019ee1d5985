//! Peer access.
