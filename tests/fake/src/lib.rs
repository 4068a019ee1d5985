//! A strict stand-in for libcuda.
