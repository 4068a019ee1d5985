//! Host memory that is page-locked for a while.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use crate::context::{Context, Owned};
use crate::device::Capability;
use crate::error::{Result, call, explain};
use crate::memory::{Region, buffer, host_slice, note_free, with_size};
use crate::repr::DeviceRepr;
use crate::stream::StableBuffers;
use crate::sys::{self, CUdeviceptr};

/// A caller's slice while it is page-locked. It dereferences to that slice.
///
/// Copies to and from it run at the bus's full speed and overlap with other work, and it passes
/// wherever a device buffer does. Locking costs more than one copy saves, so it pays for memory
/// that is used many times.
pub struct RegisteredMemory<'a, T> {
    registration: Owned<*mut c_void>,
    elements: NonNull<[T]>,
    address: CUdeviceptr,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the elements are borrowed for ever, and exclusively.
unsafe impl<T: DeviceRepr> StableBuffers for RegisteredMemory<'static, T> {}

impl<'a, T: DeviceRepr> RegisteredMemory<'a, T> {
    /// Page-locks `elements` while `work` runs, and unlocks them however it ends.
    ///
    /// The buffer cannot leave the closure:
    ///
    /// ```compile_fail
    /// # use heapless_cuda::{placement::RegisteredMemory, *};
    /// # fn run(context: &Context, samples: &mut [f32]) -> Result<()> {
    /// let escaped = RegisteredMemory::scope(context, samples, |memory| Ok(memory))?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The error of `work`, or:
    ///
    /// - [`Unsupported`](crate::ErrorKind::Unsupported) without [`Capability::HostRegistration`].
    /// - [`InvalidInput`](crate::ErrorKind::InvalidInput) if the driver cannot lock this memory, as
    ///   when a part of it is locked already.
    /// - [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the system will lock no more.
    pub fn scope<R>(
        context: &Context,
        elements: &'a mut [T],
        work: impl FnOnce(RegisteredMemory<'_, T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the registration stays in this frame, where nothing can forget it.
        let Self { registration, elements, address, .. } = unsafe { Self::new(context, elements) }?;
        let lent = Owned::unowned(context, registration.raw());
        let worked = work(Self { registration: lent, elements, address, borrow: PhantomData });
        let unlocked = registration.release();
        worked.and_then(|value| unlocked.map(|()| value))
    }

    /// Page-locks `elements` until the returned value drops. [`scope`](Self::scope) is the safe form.
    ///
    /// # Errors
    ///
    /// As for `scope`.
    ///
    /// # Safety
    ///
    /// The returned value is dropped, not forgotten, before the memory is freed or unmapped. Otherwise
    /// the driver would take whatever comes to lie at that address for the old pages.
    #[doc(alias = "cuMemHostRegister")]
    pub unsafe fn new(context: &Context, elements: &'a mut [T]) -> Result<Self> {
        context.device().require(Capability::HostRegistration)?;
        let (bytes, elements) = (size_of_val(elements), NonNull::from(elements));
        let (registration, address) = if bytes == 0 {
            (Owned::unowned(context, ptr::null_mut()), 0)
        } else {
            // SAFETY: these are the borrowed bytes, and the rest is passed on to the caller.
            let registration = unsafe { register(context, elements.as_ptr().cast(), bytes) }?;
            let address = registration.device_address()?;
            (registration, address)
        };
        Ok(Self { registration, elements, address, borrow: PhantomData })
    }

    /// Does what dropping does, and reports how that went. In a [`scope`](Self::scope) the memory
    /// stays locked until that ends.
    #[doc(alias = "cuMemHostUnregister")]
    pub fn unregister(self) -> Result<()> {
        self.registration.release()
    }

    #[inline(always)]
    fn own_region(&self) -> Region<'_, T> {
        Region::new(self.registration.context(), self.address, self.elements.len())
    }
}

buffer!(RegisteredMemory<'_>);
host_slice!(RegisteredMemory<'_>);

/// # Safety
///
/// The bytes can be written, and stay allocated until the returned value drops.
unsafe fn register(
    context: &Context,
    start: *mut c_void,
    bytes: usize,
) -> Result<Owned<*mut c_void>> {
    unsafe fn unregister(start: *mut c_void) -> Result<()> {
        note_free();
        // SAFETY: this is what was registered, and its owner is gone.
        unsafe { call!(cuMemHostUnregister(start)) }
    }
    let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
    // SAFETY: passed on to the caller.
    let lock = |_: &mut _| unsafe { call!(cuMemHostRegister_v2(start, bytes, flags)) };
    // SAFETY: `unregister` takes the start of a registered range.
    let registered = unsafe { Owned::create(context, start, lock, unregister) };
    registered.map_err(|error| match error.code() {
        Some(sys::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED | sys::CUDA_ERROR_INVALID_VALUE) => {
            explain!(
                error,
                InvalidInput,
                "these {} bytes cannot be page-locked: some are locked or managed already, or are not ordinary memory",
                bytes
            )
        }
        _ => with_size(error, bytes),
    })
}
