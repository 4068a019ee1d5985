//! The calls of cuBLAS.

use core::cell::Cell;
use core::ffi::{CStr, c_void};
use core::mem::ManuallyDrop;
use core::ptr::{self, without_provenance_mut};

use super::product::Product;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::OneLine;
use crate::driver::context::{Context, Contexted, Owned};
use crate::driver::loader::files::Library;
use crate::libraries::find::{self, Found, Wanted};
use crate::libraries::places::name;
use crate::libraries::simulated::Simulator;
use crate::memory::DeviceMemory;
use crate::sys::cublas::{self, Table, cublasHandle_t, cublasStatus_t};
use crate::sys::{CUstream, Functions};
use crate::work::stream::Stream;

const CUBLAS: Wanted = Wanted {
    file: |major| match cfg!(windows) {
        true => name(format_args!("cublas64_{major}.dll")),
        false => name(format_args!("libcublas.so.{major}")),
    },
    wheel: "cublas",
    missing: "cuBLAS was not found: install the wheels \"cuda-toolkit[cublas]=={}.*\", \
              conda-forge's libcublas, or NVIDIA's toolkit, for CUDA {}",
};

/// Calls a function of the table, and turns its status into a [`Result`] that names it.
macro_rules! check {
    ($table:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match ($table.$function)($($argument),*) {
            cublas::CUBLAS_STATUS_SUCCESS => Ok(()),
            status => Err(failed($table, stringify!($function), status)),
        }
    };
}

#[cold]
fn failed(functions: &Table, function: &'static str, status: cublasStatus_t) -> Error {
    let kind = match status {
        cublas::CUBLAS_STATUS_ALLOC_FAILED => ErrorKind::OutOfMemory,
        cublas::CUBLAS_STATUS_ARCH_MISMATCH | cublas::CUBLAS_STATUS_NOT_SUPPORTED => {
            ErrorKind::Unsupported
        }
        _ => ErrorKind::Foreign,
    };
    // SAFETY: cuBLAS gives a static C string for any status.
    let meaning = unsafe { CStr::from_ptr((functions.cublasGetStatusString)(status)) };
    Error::foreign(function, status.0 as i32)
        .of_kind(kind)
        .holding(format_args!("{}", OneLine(meaning.to_bytes())))
}

/// Where the functions come from.
pub(super) enum Origin {
    File(Table, ManuallyDrop<Library>),
    Simulator(Table, Simulator),
}

impl Origin {
    pub(super) fn find(context: &Context) -> Result<Self> {
        Self::simulated_or(context, |newest| CUBLAS.find(newest))
    }

    /// # Safety
    ///
    #[doc = safety_doc!(library_file)]
    pub(super) unsafe fn open(path: &[u8], context: &Context) -> Result<Self> {
        // SAFETY: the caller guarantees what this requires.
        Self::simulated_or(context, |_| unsafe { find::open_file(path) })
    }

    /// NVIDIA's library cannot run on the simulator, whatever its path.
    fn simulated_or(
        context: &Context,
        open: impl FnOnce(u32) -> Result<Found<Table>>,
    ) -> Result<Self> {
        context.follow();
        let device = context.device();
        let newest = find::newest_major(device.compute_capability()?);
        let Some(simulator) = Simulator::of(device.driver()) else {
            return open(newest).map(|found| Self::File(found.functions, found.library));
        };
        // SAFETY: the simulator's functions behave as their namesakes, and it is never unloaded.
        let functions = unsafe { Table::resolve(&|name| simulator.function(name)) };
        Ok(Self::Simulator(functions.map_err(|_| CUBLAS.not_found(newest))?, simulator))
    }

    fn functions(&self) -> &Table {
        let (Self::File(functions, _) | Self::Simulator(functions, _)) = self;
        functions
    }
}

pub(super) struct Handle {
    /// Declared first, since destroying it waits for the work that uses the workspace.
    raw: Owned<(cublasHandle_t, Table)>,
    workspace: DeviceMemory<u8>,
    stream: Stream,
    origin: Origin,
    /// Whether the handle is known to be set up for `stream`.
    is_at_home: Cell<bool>,
    /// Whether a borrower has the handle, and so may change its settings between any two products.
    is_lent: Cell<bool>,
}

// SAFETY: cuBLAS lets any one thread at a time use a handle, and a library is tied to no thread.
unsafe impl Send for Handle {}

impl Handle {
    pub(super) fn new(origin: Origin, stream: &Stream) -> Result<Self> {
        unsafe fn destroy((raw, functions): (cublasHandle_t, Table)) -> Result<()> {
            // SAFETY: the handle's owner is gone, and its context is current.
            unsafe { check!(&functions, cublasDestroy_v2(raw)) }
        }
        let (context, functions) = (stream.context(), origin.functions());
        // These are the sizes that NVIDIA recommends. Without a workspace, a capture allocates one.
        let is_large = context.device().compute_capability()?.major() >= 9;
        let workspace = DeviceMemory::new(context, if is_large { 32 << 20 } else { 4 << 20 })?;
        // SAFETY: cuBLAS writes one handle, which `destroy` takes.
        let raw = unsafe {
            let create = |(raw, _): &mut _| check!(functions, cublasCreate_v2(raw));
            Owned::create(context, (ptr::null_mut(), *functions), create, destroy)
        }?;
        let [is_at_home, is_lent] = [false; 2].map(Cell::new);
        Ok(Self { raw, workspace, stream: stream.clone(), origin, is_at_home, is_lent })
    }

    #[inline]
    pub(super) fn stream(&self) -> &Stream {
        &self.stream
    }

    pub(super) fn function(&self, name: &CStr) -> *mut c_void {
        match &self.origin {
            Origin::File(_, library) => library.symbol(name),
            Origin::Simulator(_, simulator) => simulator.function(name),
        }
    }

    pub(super) fn lend<R>(&self, work: impl FnOnce(*mut c_void) -> R) -> Result<R> {
        /// Ends the loan even if the borrower unwinds. The flag says whether an outer `lend` is
        /// still in progress.
        struct Lent<'a>(&'a Handle, bool);
        impl Drop for Lent<'_> {
            fn drop(&mut self) {
                self.0.is_lent.set(self.1);
            }
        }
        let guard = self.stream.guard_context()?;
        // SAFETY: the stream is alive, and its context is current.
        let raw = unsafe { self.aimed_at(self.stream.as_raw()) }?;
        let lent = Lent(self, self.is_lent.replace(true));
        self.is_at_home.set(false);
        let result = work(raw.cast());
        drop(lent);
        guard.release().map(|()| result)
    }

    #[inline]
    pub(super) fn workspace(&self) -> core::ops::Range<crate::sys::CUdeviceptr> {
        crate::memory::sealed::Operand::region(&&self.workspace).addresses()
    }

    /// The handle, set up to queue its work on `stream`.
    ///
    /// # Safety
    ///
    /// `stream` is alive, and belongs to the handle's context, which is current.
    unsafe fn aimed_at(&self, stream: CUstream) -> Result<cublasHandle_t> {
        let (raw, is_home) = (self.raw.raw().0, stream == self.stream.as_raw());
        if !(self.is_at_home.replace(false) && is_home) {
            let (functions, bytes) = (self.origin.functions(), self.workspace.len());
            let workspace = without_provenance_mut(self.workspace.device_ptr().as_raw() as usize);
            // Otherwise the partial sums of a split product may be added up in the result's type.
            let math = cublas::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
            // SAFETY: the handle is alive, the workspace outlives it, and the caller guarantees the
            // rest. Setting the stream drops the workspace, so that comes second.
            unsafe {
                check!(functions, cublasSetStream_v2(raw, stream.cast()))?;
                check!(functions, cublasSetWorkspace_v2(raw, workspace, bytes))?;
                check!(functions, cublasSetPointerMode_v2(raw, cublas::CUBLAS_POINTER_MODE_HOST))?;
                check!(functions, cublasSetMathMode(raw, math))?;
            }
        }
        self.is_at_home.set(is_home && !self.is_lent.get());
        Ok(raw)
    }

    /// # Safety
    ///
    /// - `stream` is alive, and belongs to the handle's context, which is current.
    /// - That context reaches the product's memory, which stays allocated until the product has run.
    pub(super) unsafe fn multiply(&self, stream: CUstream, product: &Product) -> Result<()> {
        let Product { types, compute, ref scalars, m, n, k, count, a, b, c, .. } = *product;
        let [alpha, beta] = scalars.each_ref().map(|scalar| ptr::from_ref(scalar).cast());
        let [at_a, at_b, at_c] = [a, b, c].map(|it| without_provenance_mut(it.address as usize));
        let (functions, algorithm) = (self.origin.functions(), cublas::CUBLAS_GEMM_DEFAULT);
        // SAFETY: each matrix lies in its buffer, the scalars have the type that `compute` implies
        // and are read during the call, and the caller guarantees the rest.
        let queued = unsafe {
            let raw = self.aimed_at(stream)?;
            match count {
                1 => check!(
                    functions,
                    cublasGemmEx(
                        raw,
                        a.operation,
                        b.operation,
                        m,
                        n,
                        k,
                        alpha,
                        at_a,
                        types.factors,
                        a.pitch,
                        at_b,
                        types.factors,
                        b.pitch,
                        beta,
                        at_c,
                        types.result,
                        c.pitch,
                        compute,
                        algorithm,
                    )
                ),
                _ => check!(
                    functions,
                    cublasGemmStridedBatchedEx(
                        raw,
                        a.operation,
                        b.operation,
                        m,
                        n,
                        k,
                        alpha,
                        at_a,
                        types.factors,
                        a.pitch,
                        a.stride,
                        at_b,
                        types.factors,
                        b.pitch,
                        b.stride,
                        beta,
                        at_c,
                        types.result,
                        c.pitch,
                        c.stride,
                        count,
                        compute,
                        algorithm,
                    )
                ),
            }
        };
        // cuBLAS has no status for a context that an earlier fault has ended, so the driver is asked.
        queued.map_err(|error| {
            self.stream.is_done().err().filter(Error::is_context_lost).unwrap_or(error)
        })
    }
}
