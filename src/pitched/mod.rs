//! Pitched memory, and copies in two dimensions.
