//! The part of cuBLAS that `heapless-cuda` calls. A product is a launch that the CPU computes, so it is
//! ordered, captured and checked as any other.
//!
//! Each call counts as the driver call that does the most of its work, and fails when that one is made to.

mod product;

use heapless_cuda::__simulator::cublas::{self, *};

use crate::api::launch::{Options, Request, Shape};
use crate::call::{Gate, enter};
use crate::kernels::Code;
use crate::prelude::*;
use product::{Matrix, Product};

const KERNEL: &CStr = c"cublas_gemm";
const PTX: &[u8] = b".version 7.0 .target sm_50 .address_size 64 .entry cublas_gemm() { ret; }";

pub struct Blas {
    /// It holds the kernel.
    module: Id,
    stream: Id,
    workspace: Option<u64>,
    takes_host_scalars: bool,
}

/// The address of one of the functions, or null.
pub fn function(name: &CStr) -> *mut c_void {
    // The compiler checks each against its declaration.
    let table = cublas::Table {
        cublasCreate_v2,
        cublasDestroy_v2,
        cublasGemmEx,
        cublasGemmStridedBatchedEx,
        cublasGetStatusString,
        cublasSetMathMode,
        cublasSetPointerMode_v2,
        cublasSetStream_v2,
        cublasSetWorkspace_v2,
    };
    if State::lock().controls.lacks_blas { std::ptr::null_mut() } else { table.address_of(name) }
}

fn call(symbol: Symbol, gate: Gate, body: impl Fn(&mut State) -> Outcome) -> cublasStatus_t {
    match enter(symbol, gate, body) {
        CUDA_SUCCESS => CUBLAS_STATUS_SUCCESS,
        CUDA_ERROR_INVALID_VALUE => CUBLAS_STATUS_INVALID_VALUE,
        CUDA_ERROR_OUT_OF_MEMORY => CUBLAS_STATUS_ALLOC_FAILED,
        CUDA_ERROR_NOT_SUPPORTED => CUBLAS_STATUS_NOT_SUPPORTED,
        _ => CUBLAS_STATUS_EXECUTION_FAILED,
    }
}

/// Changes a setting, which takes no driver call.
fn set(handle: cublasHandle_t, change: impl FnOnce(&mut Blas)) -> cublasStatus_t {
    let changed = State::lock().blas.find_mut(handle).map(change);
    changed.map_or(CUBLAS_STATUS_NOT_INITIALIZED, |()| CUBLAS_STATUS_SUCCESS)
}

unsafe extern "C" fn cublasCreate_v2(out: *mut cublasHandle_t) -> cublasStatus_t {
    call(Symbol::cuModuleLoadData, Gate::Healthy, |s| {
        let context = s.current()?;
        let image = crate::image::read(PTX, s.machine(s.device_of(context)));
        let module = s.add_module(context, Arc::new(image.map_err(|it| it.code)?), None)?;
        let blas = Blas { module, stream: Id(0), workspace: None, takes_host_scalars: true };
        // SAFETY: the caller gives a place for the handle.
        unsafe { put(out, s.blas.add(blas).raw()) }
    })
}

/// It waits for the device, as NVIDIA documents.
extern "C" fn cublasDestroy_v2(handle: cublasHandle_t) -> cublasStatus_t {
    call(Symbol::cuModuleUnload, Gate::Release, |s| {
        let module = s.blas.find(handle)?.module;
        let context = s.modules.find(module)?.context;
        s.expect_current(context, "the cuBLAS handle");
        let _ = s.ruin_captures(|capture| capture.context == context);
        s.drain_kernels(context)?;
        s.remove_module(module);
        s.blas.take(handle).map(drop)
    })
}

extern "C" fn cublasGetStatusString(status: cublasStatus_t) -> *const c_char {
    let text = match status {
        CUBLAS_STATUS_INVALID_VALUE => c"an argument is invalid",
        CUBLAS_STATUS_ALLOC_FAILED => c"an allocation failed",
        CUBLAS_STATUS_NOT_SUPPORTED => c"that is not supported",
        _ => c"a driver call failed",
    };
    text.as_ptr()
}

extern "C" fn cublasSetMathMode(handle: cublasHandle_t, _: cublasMath_t) -> cublasStatus_t {
    set(handle, |_| ())
}

extern "C" fn cublasSetPointerMode_v2(
    handle: cublasHandle_t,
    mode: cublasPointerMode_t,
) -> cublasStatus_t {
    set(handle, |blas| blas.takes_host_scalars = mode == CUBLAS_POINTER_MODE_HOST)
}

extern "C" fn cublasSetStream_v2(handle: cublasHandle_t, stream: cudaStream_t) -> cublasStatus_t {
    set(handle, |blas| (blas.stream, blas.workspace) = (stream.into(), None))
}

extern "C" fn cublasSetWorkspace_v2(
    handle: cublasHandle_t,
    workspace: *mut c_void,
    bytes: usize,
) -> cublasStatus_t {
    if !workspace.addr().is_multiple_of(256) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    set(handle, |blas| blas.workspace = (bytes != 0).then_some(workspace.addr() as u64))
}

#[rustfmt::skip]
unsafe extern "C" fn cublasGemmEx(
    handle: cublasHandle_t, a_is: cublasOperation_t, b_is: cublasOperation_t, m: c_int, n: c_int, k: c_int,
    alpha: *const c_void,
    a: *const c_void, a_type: cudaDataType, a_pitch: c_int,
    b: *const c_void, b_type: cudaDataType, b_pitch: c_int,
    beta: *const c_void,
    c: *mut c_void, c_type: cudaDataType, c_pitch: c_int,
    compute: cublasComputeType_t, algorithm: cublasGemmAlgo_t,
) -> cublasStatus_t {
    // SAFETY: the contract is the same.
    unsafe {
        cublasGemmStridedBatchedEx(
            handle, a_is, b_is, m, n, k, alpha, a, a_type, a_pitch, 0, b, b_type, b_pitch, 0, beta,
            c, c_type, c_pitch, 0, 1, compute, algorithm,
        )
    }
}

#[rustfmt::skip]
unsafe extern "C" fn cublasGemmStridedBatchedEx(
    handle: cublasHandle_t, a_is: cublasOperation_t, b_is: cublasOperation_t, m: c_int, n: c_int, k: c_int,
    alpha: *const c_void,
    a: *const c_void, a_type: cudaDataType, a_pitch: c_int, a_stride: i64,
    b: *const c_void, b_type: cudaDataType, b_pitch: c_int, b_stride: i64,
    beta: *const c_void,
    c: *mut c_void, c_type: cudaDataType, c_pitch: c_int, c_stride: i64,
    count: c_int, compute: cublasComputeType_t, _: cublasGemmAlgo_t,
) -> cublasStatus_t {
    call(Symbol::cuLaunchKernel, Gate::Healthy, |s| {
        let Blas { takes_host_scalars, workspace, .. } = *s.blas.find(handle)?;
        require(takes_host_scalars, CUDA_ERROR_NOT_SUPPORTED)?;
        let matrices = [
            Matrix::new(a, a_type, a_is, (m, k), a_pitch, a_stride)?,
            Matrix::new(b, b_type, b_is, (k, n), b_pitch, b_stride)?,
            Matrix::new(c, c_type, CUBLAS_OP_N, (m, n), c_pitch, c_stride)?,
        ];
        // SAFETY: the caller gives two scalars of the type that `compute` implies.
        let product = unsafe { Product::new(matrices, count, compute, [alpha, beta], workspace) }?;
        s.queue_product(handle.into(), product)
    })
}

impl State {
    fn queue_product(&mut self, handle: Id, product: Product) -> Outcome {
        let Blas { module, stream, workspace, .. } = self.blas[&handle];
        let (stream, context) = (self.stream(stream.raw())?, self.modules.find(module)?.context);
        self.expect_current(context, "the cuBLAS handle");
        self.expect_same_context(stream, context, "the cuBLAS handle")?;
        if workspace.is_none() && self.streams[&stream].capture.is_some() {
            violation!("cuBLAS has no workspace, so it would allocate one inside the graph");
        }
        if let Some(fill) = product.as_fill() {
            let work = fill.admit(self, context)?;
            return self.submit(stream, work);
        }
        let request = Request {
            function: self.function_named(module, KERNEL)?.raw(),
            shape: Shape { grid: [1; 3], block: [1; 3], shared: 0 },
            options: Options::default(),
            pointers: std::ptr::null_mut(),
            extra: std::ptr::null_mut(),
        };
        // SAFETY: the kernel takes no arguments.
        let mut launch = unsafe { request.read(self, context) }?;
        launch.code = Code::Closure(Arc::new(move |invocation| product.run(invocation.device)));
        self.submit(stream, Work::Kernel(Arc::new(launch)))
    }
}
