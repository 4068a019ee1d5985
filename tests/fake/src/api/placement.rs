//! Host registration, prefetch and advice.
