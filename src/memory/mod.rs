//! Buffers that kernels can reach, and views of them.

mod access;
mod device;
mod external;
mod managed;
mod methods;
mod pinned;
mod region;
mod view;

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use access::{Readable, Writable};
pub(crate) use access::{operands, sealed};
pub use device::DeviceMemory;
pub(crate) use device::{allocate, with_size};
pub use external::{ExternalHandle, ExternalMemory, ExternalMemoryFlags, MappedBuffer};
pub use managed::ManagedMemory;
pub(crate) use methods::{buffer, host_slice, sequence_methods};
pub use pinned::PinnedMemory;
pub(crate) use region::{Region, byte_size};
pub use view::{DeviceCell, DeviceView, DeviceViewMut};

use crate::error::{Result, call};
use crate::sys::CUdeviceptr;

static FREES: AtomicUsize = AtomicUsize::new(0);

/// Every release of memory calls this first. Afterwards an equal address may be another allocation,
/// so whatever remembers addresses has to look at them again.
pub(crate) fn note_free() {
    FREES.fetch_add(1, Relaxed);
}

/// Changes whenever memory is freed.
pub(crate) fn free_count() -> usize {
    FREES.load(Relaxed)
}

/// # Safety
///
/// `address` starts a live allocation that `cuMemFree` takes, and nothing uses it afterwards.
pub(crate) unsafe fn free(address: CUdeviceptr) -> Result<()> {
    note_free();
    // SAFETY: passed on to the caller.
    unsafe { call!(cuMemFree_v2(address)) }
}
