//! The kernels that show launch attributes, tensor maps, linking and green contexts.

use super::Twin;

pub fn find(_name: &str) -> Option<Twin> {
    None
}
