//! Matrix products, with NVIDIA's cuBLAS.
//!
//! Matrices are stored by rows. Their shapes are checked against their buffers, so a product needs no
//! `unsafe`. It goes to any [`Enqueue`]: a scope, a capture, a stream or a step of a replay.
//!
//! ```
//! # use heapless_cuda::*;
//! # let _sim = heapless_cuda_sim::Simulator::new();
//! # let context = Context::new(Driver::load()?.device(0)?)?;
//! # let stream = Stream::new(&context)?;
//! use heapless_cuda::blas::{Blas, Matrix};
//!
//! // In a linear layer, `y` becomes `x` times the transpose of `weights`.
//! let x = DeviceMemory::from_slice(&stream, &[1.0f32, 2.0, 3.0])?;
//! let weights = DeviceMemory::from_slice(&stream, &[1.0, 0.0, 0.0, 1.0, 1.0, 1.0])?;
//! let mut y = DeviceMemory::<f32>::new(&context, 2)?;
//!
//! let blas = Blas::new(&stream)?;
//! let (x, weights) = (Matrix::new(&x, 1, 3), Matrix::new(&weights, 2, 3));
//! stream.scope(|scope| blas.gemm(scope, Matrix::new(&mut y, 1, 2), x, weights.transposed()))?;
//!
//! let mut result = [0.0; 2];
//! stream.download(&mut result, &y)?;
//! assert_eq!(result, [1.0, 6.0]);
//! # Ok::<(), heapless_cuda::Error>(())
//! ```

mod element;
mod handle;
mod matrix;
mod options;
mod product;

use core::ffi::{CStr, c_void};
use core::fmt;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

pub use element::Element;
pub use matrix::Matrix;
pub use options::{Accumulation, GemmOptions};

use crate::base::error::Result;
use crate::base::repr::{DeviceRepr, bytes_of};
use crate::driver::context::{Context, Contexted};
use crate::memory::{Readable, Writable};
use crate::work::stream::Stream;
use crate::work::{Enqueue, Foreign, Loan, Sink, Wrapper};
use handle::{Handle, Origin};
use product::Product;

/// A cuBLAS handle and its workspace, for the products of one stream.
///
/// Its products share the workspace, so they must not run side by side. That is why it belongs to a
/// stream, and refuses the others. A captured graph can be launched anywhere, so order that launch
/// with the other products yourself, or capture with a `Blas` of the graph's own. A step that infers its
/// branches keeps the products of one `Blas` in order, so make one for each branch.
///
/// The workspace takes 32 MiB from compute capability 9.0 on, and 4 MiB before that. Making a
/// `Blas` is slow, so keep it. Dropping it waits for the whole device, which invalidates any
/// capture in progress.
#[doc(alias = "cublas", alias = "cublasHandle_t")]
pub struct Blas {
    handle: Handle,
    /// Distinguishes its products from those of a later `Blas` with the same addresses.
    id: u64,
}

static_assertions::assert_impl_all!(Blas: Send);
static_assertions::assert_not_impl_any!(Blas: Sync);

impl Blas {
    /// Finds cuBLAS, and sets it up for `stream`. The library stays open until the process ends.
    ///
    /// It prefers a copy that is in the process already. Then it looks in the active Python's wheels,
    /// conda's environment, the toolkit and the system, and never in the working directory. It takes
    /// only a major release that the driver can run, and that still supports the GPU. The simulator
    /// brings its own.
    ///
    /// # Errors
    ///
    /// [`NoLibrary`](crate::ErrorKind::NoLibrary), which says what to install and where it looked, or
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    #[doc(alias = "cublasCreate")]
    pub fn new(stream: &Stream) -> Result<Self> {
        Self::of(Origin::find(stream.context())?, stream)
    }

    /// Like [`new`](Self::new), with the library in the file at `path`. A relative path starts at the
    /// working directory.
    ///
    /// # Safety
    ///
    #[doc = safety_doc!(library_file)]
    pub unsafe fn load_from(path: impl AsRef<[u8]>, stream: &Stream) -> Result<Self> {
        // SAFETY: the caller guarantees what this requires.
        Self::of(unsafe { Origin::open(path.as_ref(), stream.context()) }?, stream)
    }

    fn of(origin: Origin, stream: &Stream) -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Ok(Self { handle: Handle::new(origin, stream)?, id: NEXT.fetch_add(1, Relaxed) })
    }

    /// Queues `c = a * b`. If `c` is [a batch](Matrix::batched), each of its matrices is one
    /// product, and a factor that is not a batch is used in all of them.
    ///
    /// A replay captures the product once, and any change to the product makes the step a different
    /// [form](crate::ReplayOptions::forms). A step holds no borrows, and the workspace is one of
    /// its buffers: keep the `Blas` until the step has run.
    ///
    /// # Errors
    ///
    #[doc = errors_doc!(product)]
    #[inline]
    #[doc(alias = "cublasGemmEx", alias = "cublasGemmStridedBatchedEx", alias = "cublasSgemm")]
    #[doc(alias = "matmul")]
    pub fn gemm<'a, C: DeviceRepr, T: Element<C>>(
        &'a self,
        queue: &impl Enqueue<'a>,
        c: Matrix<impl Writable<C> + 'a>,
        a: Matrix<impl Readable<T> + 'a>,
        b: Matrix<impl Readable<T> + 'a>,
    ) -> Result<()> {
        self.gemm_with(queue, c, a, b, GemmOptions::new())
    }

    /// Queues `c = alpha * a * b + beta * c`, with `alpha`, `beta` and the accumulation from
    /// `options`.
    ///
    /// # Errors
    ///
    #[doc = errors_doc!(product)]
    /// - [`InvalidInput`](crate::ErrorKind::InvalidInput) if the accumulation does not suit the
    ///   elements.
    #[inline]
    pub fn gemm_with<'a, C: DeviceRepr, T: Element<C>>(
        &'a self,
        queue: &impl Enqueue<'a>,
        c: Matrix<impl Writable<C> + 'a>,
        a: Matrix<impl Readable<T> + 'a>,
        b: Matrix<impl Readable<T> + 'a>,
        options: GemmOptions,
    ) -> Result<()> {
        let (c, a, b) = (c.operand(), a.operand(), b.operand());
        let outcome = Product::new(T::TYPES, c, a, b, options).and_then(|product| {
            let [written, left, right] = product.spans.clone();
            let (home, scratch) = (self.handle.stream(), self.handle.workspace());
            let key = product.key(self.id);
            let wrapper = Wrapper { home, scratch, is_empty: product.is_empty() };
            let work = Foreign {
                key: bytes_of(&key),
                code: 0,
                loans: &[
                    Loan::new(c.place, written, true),
                    Loan::new(a.place, left, false),
                    Loan::new(b.place, right, false),
                ],
                wrapper: Some(&wrapper),
            };
            // SAFETY: the product was checked against its buffers, which the target admits before it
            // makes the context current and calls this. They and the workspace are held for `'a`.
            unsafe { queue.foreign(work, |stream| self.handle.multiply(stream, &product)) }
        });
        // SAFETY: the sink lives for this one call.
        unsafe { queue.sink() }.noting(outcome)
    }

    /// Calls `work` with the `cublasHandle_t`, for other calls of cuBLAS, with the context current.
    /// The handle has this value's stream and workspace, and takes scalars from the host. `work`
    /// may change those settings, and must not destroy the handle. If `work` calls
    /// [`gemm`](Self::gemm), that resets the settings and points the handle at the product's own
    /// queue. So after a product in a capture or a step, call `with_raw` again.
    ///
    /// The calls go straight to the stream, so within a step of a replay they would run before it.
    /// There, call this from [`Enqueue::queue_foreign`], set the handle's stream to the one that
    /// the closure is given, and then give it a workspace, since setting the stream removes the
    /// workspace.
    ///
    /// ```no_run
    /// # use heapless_cuda::{blas::Blas, DeviceMemory, Error, Result};
    /// # use std::ffi::c_void;
    /// # fn scale(blas: &Blas, x: &mut DeviceMemory<f32>) -> Result<()> {
    /// type Scale = unsafe extern "C" fn(*mut c_void, i32, *const f32, u64, i32) -> i32;
    /// let function = blas.function(c"cublasSscal_v2").ok_or(Error::other("cuBLAS lacks Sscal"))?;
    /// let (len, x) = (x.len() as i32, x.device_ptr().as_raw());
    /// // SAFETY: that is the function's signature, and `x` outlives the stream's work.
    /// match blas.with_raw(|handle| unsafe { std::mem::transmute::<_, Scale>(function)(handle, len, &2.0, x, 1) })? {
    ///     0 => Ok(()),
    ///     status => Err(Error::foreign("cublasSscal", status)),
    /// }
    /// # }
    /// ```
    pub fn with_raw<R>(&self, work: impl FnOnce(*mut c_void) -> R) -> Result<R> {
        self.handle.lend(work)
    }

    /// The address of a function in the copy of cuBLAS that the handle belongs to. It stays callable
    /// until the process ends. The simulator has only those that [`gemm`](Self::gemm) needs.
    pub fn function(&self, name: &CStr) -> Option<NonNull<c_void>> {
        NonNull::new(self.handle.function(name))
    }
}

impl Contexted for Blas {
    fn get_context(&self) -> Context {
        self.handle.stream().get_context()
    }
}

impl fmt::Debug for Blas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blas").field("stream", self.handle.stream()).finish_non_exhaustive()
    }
}
