//! Pitched memory and 2D copies.
