//! Page-locked host memory.

use core::ffi::c_void;
use core::ptr::{self, NonNull};

use super::{Region, buffer, byte_size, device::with_size, host_slice, note_free};
use crate::context::{Context, Owned};
use crate::error::{Result, call};
use crate::repr::{DeviceRepr, copy_elements};
use crate::sys::{self, CUdeviceptr};

/// An owned array in page-locked host memory. It dereferences to a slice.
///
/// Copies to and from it run at the bus's full speed and overlap with other work. Kernels on any
/// device can also reach it directly, so it passes wherever a device buffer does.
pub struct PinnedMemory<T> {
    allocation: Owned<*mut c_void>,
    elements: NonNull<[T]>,
    address: CUdeviceptr,
}

impl<T: DeviceRepr> PinnedMemory<T> {
    /// Allocates `len` elements of zeros.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory), or
    /// [`OutOfBounds`](crate::ErrorKind::OutOfBounds) if the size overflows.
    #[doc(alias = "cuMemHostAlloc", alias = "cuMemAllocHost")]
    pub fn zeroed(context: &Context, len: usize) -> Result<Self> {
        let (allocation, address) = allocate(context, byte_size::<T>(len)?)?;
        Region::<T>::checked(context, allocation.raw().addr() as CUdeviceptr, len)?;
        // SAFETY: the allocation is aligned and holds `len` elements, and nothing else knows it yet.
        let elements = unsafe { zeroed_slice(allocation.raw().cast(), len) };
        Ok(Self { allocation, elements, address })
    }

    /// Allocates a copy of `values`.
    ///
    /// # Errors
    ///
    /// As for [`zeroed`](Self::zeroed).
    pub fn from_slice(context: &Context, values: &[T]) -> Result<Self> {
        let mut memory = Self::zeroed(context, values.len())?;
        copy_elements(&mut memory, values);
        Ok(memory)
    }

    /// Frees the memory as dropping does, and reports how that went.
    #[doc(alias = "cuMemFreeHost")]
    pub fn free(self) -> Result<()> {
        self.allocation.release()
    }

    #[inline(always)]
    fn own_region(&self) -> Region<'_, T> {
        Region::new(self.allocation.context(), self.address, self.elements.len())
    }
}

buffer!(PinnedMemory);
host_slice!(PinnedMemory);

/// Returns the allocation, and the address at which devices see it.
fn allocate(context: &Context, bytes: usize) -> Result<(Owned<*mut c_void>, CUdeviceptr)> {
    unsafe fn free(pointer: *mut c_void) -> Result<()> {
        note_free();
        // SAFETY: the pointer came from `cuMemHostAlloc`, and its owner is gone.
        unsafe { call!(cuMemFreeHost(pointer)) }
    }
    if bytes == 0 {
        return Ok((Owned::unowned(context, ptr::null_mut()), 0));
    }
    let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
    // SAFETY: the driver writes one pointer, which `free` takes.
    let allocation = unsafe {
        Owned::create(
            context,
            ptr::null_mut(),
            |pointer| call!(cuMemHostAlloc(pointer, bytes, flags)),
            free,
        )
    }
    .map_err(|error| with_size(error, bytes))?;
    let address = allocation.device_address()?;
    Ok((allocation, address))
}

impl Owned<*mut c_void> {
    /// Where devices see this page-locked host memory.
    pub(crate) fn device_address(&self) -> Result<CUdeviceptr> {
        let mut address = 0;
        // SAFETY: the driver only looks the pointer up, and writes one address.
        let ask = || unsafe { call!(cuMemHostGetDevicePointer_v2(&mut address, self.raw(), 0)) };
        self.context().run(ask)?;
        Ok(address)
    }
}

/// Sets `len` elements to zero, and returns them.
///
/// # Safety
///
/// `start` is aligned and can be written for `len` elements; or it is null, and they take no bytes.
pub(super) unsafe fn zeroed_slice<T: DeviceRepr>(start: *mut T, len: usize) -> NonNull<[T]> {
    let start = NonNull::new(start).unwrap_or(NonNull::dangling());
    // SAFETY: passed on to the caller; a dangling pointer can be written for no bytes.
    unsafe { start.write_bytes(0, len) };
    NonNull::slice_from_raw_parts(start, len)
}
