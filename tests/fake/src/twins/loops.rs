//! The kernels of the control loop and the pipeline.

use super::Twin;

pub fn find(_name: &str) -> Option<Twin> {
    None
}
