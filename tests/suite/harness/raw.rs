//! The driver without the safe layer, for cases about the driver itself.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use heapless_cuda::sys::{self, CUresult};

#[track_caller]
pub fn ok(result: CUresult) {
    assert_eq!(result, sys::CUDA_SUCCESS);
}

/// The result that a successful call stores.
///
/// # Safety
/// If `call` succeeds, it has stored a `T`.
#[track_caller]
pub unsafe fn out<T>(call: impl FnOnce(*mut T) -> CUresult) -> T {
    let mut value = MaybeUninit::uninit();
    ok(call(value.as_mut_ptr()));
    // SAFETY: the caller's promise.
    unsafe { value.assume_init() }
}

/// The calling thread's context, or null.
pub fn current() -> sys::CUcontext {
    let mut context = null_mut();
    // SAFETY: `context` is writable, and stays null if the call fails.
    let _ = unsafe { sys::cuCtxGetCurrent(&mut context) };
    context
}

/// A reference to a device's primary context.
pub struct Primary {
    device: sys::CUdevice,
    pub context: sys::CUcontext,
}

impl Primary {
    pub fn retain(device: sys::CUdevice) -> Primary {
        // SAFETY: the call stores a context.
        let context = unsafe { out(|context| sys::cuDevicePrimaryCtxRetain(context, device)) };
        Primary { device, context }
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: gives back the reference that `retain` took.
        let _ = unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// Loads a module in the current context.
///
/// # Safety
/// A cubin or a fatbin is whole.
pub unsafe fn load(image: impl AsRef<[u8]>) -> Result<sys::CUmodule, CUresult> {
    let (image, mut module) = ([image.as_ref(), &[0]].concat(), null_mut());
    // SAFETY: text now ends with a NUL, and the caller vouches for anything else.
    let result = unsafe {
        sys::cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), 0, null_mut(), null_mut())
    };
    if result == sys::CUDA_SUCCESS { Ok(module) } else { Err(result) }
}

/// A device's primary context, made current, with a non-blocking stream, the basic kernels and
/// [`Bench::BYTES`] of device memory.
pub struct Bench {
    pub stream: sys::CUstream,
    pub module: sys::CUmodule,
    pub memory: sys::CUdeviceptr,
    pub primary: Primary,
}

impl Bench {
    pub const BYTES: usize = 4096;

    pub fn new(device: sys::CUdevice) -> Bench {
        super::driver();
        let primary = Primary::retain(device);
        // SAFETY: the context is live, the image is text, and each call stores its result.
        unsafe {
            ok(sys::cuCtxPushCurrent_v2(primary.context));
            Bench {
                stream: out(|stream| {
                    sys::cuStreamCreateWithPriority(stream, sys::CU_STREAM_NON_BLOCKING.0, 0)
                }),
                module: load(super::kernels::BASIC_PTX).unwrap(),
                memory: out(|memory| sys::cuMemAlloc_v2(memory, Bench::BYTES)),
                primary,
            }
        }
    }

    pub fn function(&self, name: &CStr) -> sys::CUfunction {
        // SAFETY: the module is live, and the call stores a function.
        unsafe { out(|function| sys::cuModuleGetFunction(function, self.module, name.as_ptr())) }
    }

    /// Launches one block of 32 threads. A smaller argument is the low bytes of its `u64`.
    ///
    /// # Safety
    /// The arguments suit the kernel.
    pub unsafe fn launch(&self, function: sys::CUfunction, arguments: &[u64]) -> CUresult {
        let mut pointers: Vec<*mut c_void> =
            arguments.iter().map(|value| std::ptr::from_ref(value).cast_mut().cast()).collect();
        // SAFETY: the caller's promise.
        unsafe {
            sys::cuLaunchKernel(
                function,
                1,
                1,
                1,
                32,
                1,
                1,
                0,
                self.stream,
                pointers.as_mut_ptr(),
                null_mut(),
            )
        }
    }

    pub fn wait(&self) -> CUresult {
        // SAFETY: the stream is live.
        unsafe { sys::cuStreamSynchronize(self.stream) }
    }

    /// The first words of the memory, once the stream is done.
    pub fn read<const N: usize>(&self) -> [u32; N] {
        let mut words = [0; N];
        // SAFETY: `words` has that size, and outlives the wait.
        ok(unsafe {
            sys::cuMemcpyDtoHAsync_v2(words.as_mut_ptr().cast(), self.memory, 4 * N, self.stream)
        });
        ok(self.wait());
        words
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        // SAFETY: each handle is this value's own. The calls fail after a trap, harmlessly.
        let _ = unsafe {
            [
                sys::cuStreamDestroy_v2(self.stream),
                sys::cuModuleUnload(self.module),
                sys::cuMemFree_v2(self.memory),
                sys::cuCtxPopCurrent_v2(&mut null_mut()),
            ]
        };
    }
}
