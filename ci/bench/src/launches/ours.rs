//! This crate's contenders, and the C ones, which use the same stream and the same function.

use std::ffi::c_void;

use heapless_cuda::{
    Context, Contexted, DeviceMemory, LaunchConfig, Replay, Stream, TypedKernel, Untyped,
};

use super::{Contender, LEN, input};
use crate::{Result, c};

heapless_cuda::ptx_module! {
    struct Kernels = "../../kernels/mix.ptx";
    fn mix(y: *mut u32, x: *const u32, k: u32, n: u32);
}

pub struct Shared {
    pub stream: Stream,
    kernels: Kernels,
}

struct Buffers {
    stream: Stream,
    y: DeviceMemory<u32>,
    x: DeviceMemory<u32>,
}

struct Ours<F>(Buffers, F);

impl<F: FnMut(&mut Buffers, &[u32]) -> heapless_cuda::Result<()>> Contender for Ours<F> {
    fn step(&mut self, scalars: &[u32]) -> Result {
        Ok(self.1(&mut self.0, scalars)?)
    }

    fn wait(&mut self) -> Result {
        Ok(self.0.stream.synchronize()?)
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        let mut output = vec![0; self.0.y.len()];
        self.0.stream.download(&mut output, &self.0.y)?;
        Ok(output)
    }
}

/// The C contender's state.
struct Work(*mut c_void);

impl Drop for Work {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `c_new`.
        unsafe { c::c_free(self.0) }
    }
}

impl Shared {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { stream: Stream::new(context)?, kernels: Kernels::load(context)? })
    }

    fn enter(
        &self,
        step: impl FnMut(&mut Buffers, &[u32]) -> heapless_cuda::Result<()> + 'static,
    ) -> Result<Box<dyn Contender>> {
        let stream = self.stream.clone();
        let y = DeviceMemory::zeroed(&stream, LEN as usize)?;
        let x = DeviceMemory::from_slice(&stream, &input())?;
        Ok(Box::new(Ours(Buffers { stream, y, x }, step)))
    }

    pub fn typed(&self) -> Result<Box<dyn Contender>> {
        let mix = self.kernels.mix.clone();
        self.enter(move |Buffers { stream, y, x }, scalars| {
            // SAFETY: both buffers hold `LEN` elements, and outlive the wait.
            scalars.iter().try_for_each(|&k| unsafe {
                stream.launch(&mix, LaunchConfig::new(1, LEN), (&mut *y, &*x, k, LEN))
            })
        })
    }

    pub fn untyped(&self) -> Result<Box<dyn Contender>> {
        let mix: TypedKernel<Untyped> = self.kernels.mix.as_kernel().typed()?;
        self.enter(move |Buffers { stream, y, x }, scalars| {
            // SAFETY: both buffers hold `LEN` elements, and outlive the wait.
            scalars.iter().try_for_each(|&k| unsafe {
                stream.launch(&mix, LaunchConfig::new(1, LEN), (&mut *y, &*x, k, LEN))
            })
        })
    }

    pub fn replayed(&self) -> Result<Box<dyn Contender>> {
        let mix = self.kernels.mix.clone();
        let mut replay = Box::new(Replay::<1000>::new(&self.stream.get_context()));
        self.enter(move |Buffers { stream, y, x }, scalars| {
            replay.step(stream, |step| {
                // SAFETY: both buffers hold `LEN` elements, and outlive the wait.
                scalars.iter().try_for_each(|&k| unsafe {
                    step.launch(&mix, LaunchConfig::new(1, LEN), (&mut *y, &*x, k, LEN))
                })
            })
        })
    }

    pub fn in_c(&self, step: c::Step) -> Result<Box<dyn Contender>> {
        let (mix, mut work) = (self.kernels.mix.clone(), None);
        self.enter(move |Buffers { stream, y, x }, scalars| {
            let work = work.get_or_insert_with(|| {
                let function = mix.as_kernel().as_raw();
                // SAFETY: the contender keeps the function, the stream and the buffers alive.
                Work(unsafe {
                    c::c_new(function, stream.as_raw(), y.device_ptr(), x.device_ptr(), LEN)
                })
            });
            // SAFETY: each step of a race has the same number of scalars, at most 1,000.
            unsafe { step(work.0, scalars.as_ptr(), scalars.len()) };
            Ok(())
        })
    }
}
