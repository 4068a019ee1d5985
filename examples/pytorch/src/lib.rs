//! A library that scales a tensor in place, inside the process of PyTorch or any other host.
//!
//! It borrows the host's context, stream and memory, and owns only its kernel. `scale.py` calls it.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::ptr;

use heapless_cuda::sys::CUstream;
use heapless_cuda::{
    Context, Contexted, DevicePtr, DeviceViewMut, Driver, LaunchConfig, Result, Stream,
};

heapless_cuda::ptx_module! {
    struct Kernels = "../kernels/scale.ptx";
    fn scale_in_place(data: *mut f32, factor: f32, len: usize);
}

/// What the host holds between [`scaler_new`] and [`scaler_free`].
pub struct Scaler {
    context: Context,
    kernels: Kernels,
}

/// Loads the kernel into the context that is current on this thread, and stores a scaler in `out`.
///
/// Like the other functions, it returns null, or a message that lasts until this thread's next call.
///
/// # Safety
///
/// The current context, if there is one, outlives the scaler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn scaler_new(out: &mut *mut Scaler) -> *const c_char {
    report(|| {
        // This finds the libcuda that the host has loaded.
        let driver = Driver::load()?;
        // SAFETY: the caller keeps the context alive.
        let context = unsafe { Context::borrow_current(driver) }?;
        let kernels = Kernels::load(&context)?;
        *out = Box::into_raw(Box::new(Scaler { context, kernels }));
        Ok(())
    })
}

/// Queues `data *= factor` on `stream`, and does not wait. Null is the default stream.
///
/// # Safety
///
/// `stream` and the `len` floats at `data` belong to the scaler's context, and the floats stay
/// allocated until the stream has run the kernel. PyTorch sees to that for a tensor's own stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn scaler_scale(
    scaler: &Scaler,
    stream: CUstream,
    data: DevicePtr,
    len: usize,
    factor: f32,
) -> *const c_char {
    let Scaler { context, kernels } = scaler;
    report(|| {
        // SAFETY: the caller vouches for the stream.
        let stream = unsafe { Stream::borrow_raw(context, stream) };
        // SAFETY: the caller vouches for the memory.
        let data = unsafe { DeviceViewMut::<f32>::borrow_raw(context, data, len) }?;
        let config = LaunchConfig::for_elements(len);
        // SAFETY: the kernel touches `len` elements, and `scaler_free` waits before it unloads.
        unsafe { stream.launch(&kernels.scale_in_place, config, (data, factor, len)) }
    })
}

/// Waits for the context's work, and unloads the kernel. The context stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn scaler_free(scaler: Box<Scaler>) -> *const c_char {
    report(|| scaler.context.sync_context())
}

fn report(work: impl FnOnce() -> Result<()>) -> *const c_char {
    thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());
    let Err(error) = work() else { return ptr::null() };
    MESSAGE.with_borrow_mut(|message| {
        *message = CString::new(error.to_string()).unwrap_or_default();
        message.as_ptr()
    })
}
