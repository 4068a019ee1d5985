//! How much of a device a kernel can fill.

use super::{Kernel, KernelHandle, LaunchConfig};
use crate::error::{Result, call};

impl<H: KernelHandle> Kernel<'_, H> {
    /// How many blocks of `config`'s size and shared memory one multiprocessor runs at once.
    ///
    /// Times the number of multiprocessors, this is the largest cooperative grid.
    #[doc(alias = "cuOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn blocks_per_multiprocessor(&self, config: LaunchConfig) -> Result<u32> {
        self.query(|| resident_blocks(self.entry.function, &config))
    }

    /// A launch with a thread for each of `len` elements, in blocks of the size that fills the
    /// device best. This asks the driver, so keep it out of a hot loop.
    #[doc(alias = "cuOccupancyMaxPotentialBlockSize")]
    pub fn config_for_elements(&self, len: usize) -> Result<LaunchConfig> {
        let (mut grid, mut block) = (0, 0);
        // SAFETY: the function is loaded, there is no callback, and the driver writes two integers.
        self.query(|| unsafe {
            call!(cuOccupancyMaxPotentialBlockSize(
                &mut grid,
                &mut block,
                self.entry.function,
                None,
                0,
                0
            ))
        })?;
        Ok(LaunchConfig::for_elements_by(len, block.try_into().unwrap_or(0)))
    }
}

/// The function is loaded, and its context is current.
pub(super) fn resident_blocks(
    function: crate::sys::CUfunction,
    config: &LaunchConfig,
) -> Result<u32> {
    let threads = config.block.volume().try_into().unwrap_or(i32::MAX);
    let mut blocks = 0;
    // SAFETY: callers pass the function of an entry that they hold, and the driver writes one integer.
    unsafe {
        call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &mut blocks,
            function,
            threads,
            config.shared_bytes as usize
        ))
    }?;
    Ok(blocks.try_into().unwrap_or(0))
}
