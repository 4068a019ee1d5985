//! Host callbacks.
