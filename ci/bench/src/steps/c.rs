//! The contenders of `c/steps.c`.

use std::ffi::c_void;

use heapless_cuda::sys::{CUfunction, CUstream};
use heapless_cuda::{Contexted, Module};

use super::work::{Contender, Kind, Site};
use crate::Result;

#[repr(C)]
pub struct Op {
    function: CUfunction,
    addresses: [u64; 3],
    k: u32,
    grid: u32,
    after: [u32; 2],
}

type Way = unsafe extern "C" fn(*mut c_void, CUstream, *const Op, usize);

unsafe extern "C" {
    safe fn c_step_new() -> *mut c_void;
    fn c_step_free(step: *mut c_void);
    fn c_step_plain(step: *mut c_void, on: CUstream, ops: *const Op, count: usize);
    fn c_step_recaptured(step: *mut c_void, on: CUstream, ops: *const Op, count: usize);
    fn c_step_chain(step: *mut c_void, on: CUstream, ops: *const Op, count: usize);
    fn c_step_branches(step: *mut c_void, on: CUstream, ops: *const Op, count: usize);
    fn c_step_loop(step: *mut c_void, on: CUstream, ops: *const Op, count: usize);
}

pub const PLAIN: Way = c_step_plain;
pub const RECAPTURED: Way = c_step_recaptured;
pub const CHAIN: Way = c_step_chain;
pub const BRANCHES: Way = c_step_branches;

/// The graph of one form.
struct Step(*mut c_void);

impl Drop for Step {
    fn drop(&mut self) {
        // SAFETY: it came from `c_step_new`, and the context is current.
        unsafe { c_step_free(self.0) }
    }
}

pub fn contender<'a>(site: &'a Site, way: Way) -> Contender<'a> {
    counting_with(site, way, site.kernels.count_down.as_kernel().as_raw())
}

pub fn device_loop<'a>(site: &'a Site) -> Result<Contender<'a>> {
    let module =
        Module::load(&site.stream.get_context(), include_str!("../../kernels/decide.ptx"))?;
    let mut run =
        counting_with(site, c_step_loop, module.kernel("count_down_and_decide")?.as_raw());
    Ok(Box::new(move |arena, form, ops| {
        let outcome = run(arena, form, ops);
        let _loaded = &module;
        outcome
    }))
}

fn counting_with<'a>(site: &'a Site, way: Way, count_down: CUfunction) -> Contender<'a> {
    let [mix, matvec, simple_matvec] =
        [&site.kernels.mix, &site.kernels.matvec, &site.kernels.simple_matvec]
            .map(|it| it.as_kernel().as_raw());
    let (steps, mut list) = ([(); 8].map(|()| Step(c_step_new())), Vec::new());
    Box::new(move |arena, form, ops| {
        list.clear();
        list.extend(ops.iter().map(|op| Op {
            function: match op.kind {
                Kind::Mix => mix,
                Kind::Matvec => matvec,
                Kind::SimpleMatvec => simple_matvec,
                Kind::CountDown => count_down,
                Kind::Gemm => std::ptr::null_mut(),
            },
            addresses: site.addresses(arena, op),
            k: op.k,
            grid: op.grid,
            after: [op.after.start as u32, op.after.len() as u32],
        }));
        // SAFETY: no step has more than 96 operations, and each one's ranges suit its kernel.
        unsafe { way(steps[form].0, site.stream.as_raw(), list.as_ptr(), list.len()) };
        Ok(())
    })
}
