//! Readers for PTX, cubin and fatbin bytes.
