//! Buffers that grow without moving.
