//! Access between devices.
