//! The raw driver interface.
