//! Host callbacks, and futures.
