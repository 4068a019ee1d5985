//! Launch attributes, tensor maps, callbacks, the linker, green contexts and half precision.

mod attributes;
mod green;
#[cfg(feature = "half")]
mod half;
mod link;
mod notify;
mod tensor_map;

use std::fmt::Debug;

use heapless_cuda::{
    Capability, Context, DeviceMemory, DeviceRepr, Error, ErrorKind, Result, Stream, sys,
};

use crate::harness::{Case, driver, fake, skip};

pub const MODULES: &[&[Case]] = &[
    attributes::CASES,
    green::CASES,
    #[cfg(feature = "half")]
    half::CASES,
    link::CASES,
    notify::CASES,
    tensor_map::CASES,
];

heapless_cuda::ptx_module! {
    struct Hopper = "../../kernels/attributes.ptx";
    fn echo_cluster(out: *mut u32, tag: u32);
    fn sum_across_grid(sums: *mut u32, board: *mut u32, value: u32);
    fn produce(out: *mut u32, value: u32, ns: u64);
    fn consume(out: *mut u32, produced: *const u32);
    fn echo_multiprocessor(out: *mut u32);
}

fn start() -> Result<(Context, Stream)> {
    let context = Context::new(driver().device(0)?)?;
    Ok((context.clone(), Stream::new(&context)?))
}

/// Like [`start`], but skips the case on a machine that lacks any of `needs`.
fn start_with(needs: &[Capability]) -> Result<(Context, Stream)> {
    for &capability in needs {
        if !driver().device(0)?.supports(capability)? {
            skip(&format!("needs {capability:?}"));
        }
    }
    start()
}

fn read<T: DeviceRepr + Default>(stream: &Stream, buffer: &DeviceMemory<T>) -> Result<Vec<T>> {
    let mut values = vec![T::default(); buffer.len()];
    stream.download(&mut values, buffer)?;
    Ok(values)
}

#[track_caller]
fn assert_refused<T: Debug>(outcome: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = outcome.expect_err(words);
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} with `{words}`, but got {error:?}"
    );
    error
}

/// Fails each driver call of `work` in turn. It must then name the call, or succeed if only a drop
/// made it; and it must leave no handle behind, and no context current.
fn fail_each_call(work: impl Fn() -> Result<()>) {
    let handles = fake::live_handles();
    let calls = fake::calls_during(|| work().unwrap());
    let mut failures = 0;
    for (nth, call) in (1..).zip(&calls) {
        fake::fail_nth_call(nth, sys::CUDA_ERROR_UNKNOWN);
        if let Err(error) = work() {
            assert_eq!(error.call().map(|symbol| symbol.name()), Some(&**call), "{error:?}");
            failures += 1;
        }
        fake::heal();
        assert_eq!(fake::live_handles(), handles, "after call {nth}, {call}");
        assert!(crate::harness::raw::current().is_null(), "after call {nth}, {call}");
    }
    assert!(failures > calls.len() / 2, "only {failures} of {calls:?} were reported");
}
