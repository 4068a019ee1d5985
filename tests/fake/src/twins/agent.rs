//! The agent's kernels.

use super::Twin;

pub fn find(_name: &str) -> Option<Twin> {
    None
}
