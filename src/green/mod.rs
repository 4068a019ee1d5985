//! Contexts that keep to a share of the multiprocessors.
