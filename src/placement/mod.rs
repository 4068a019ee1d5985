//! Where host and managed memory lies.
