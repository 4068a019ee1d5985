//! Green contexts.

pub struct GreenContext;
