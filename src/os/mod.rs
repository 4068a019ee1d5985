//! The few services taken from the operating system.
