//! Moving a large ordinary slice to the device and back.

use std::time::Instant;

use heapless_cuda::{Context, DeviceMemory, Stager, Stream};

use crate::{Ratios, Result, c, median};

/// One way to move the data. Both methods return only when all of it has arrived.
trait Mover {
    fn upload(&mut self, from: &[u32]) -> Result;
    fn download(&mut self, to: &mut [u32]) -> Result;
}

struct InC(DeviceMemory<u32>);

impl Mover for InC {
    fn upload(&mut self, from: &[u32]) -> Result {
        // SAFETY: the buffer is as long as the slice.
        unsafe { c::c_upload(self.0.device_ptr(), from.as_ptr(), size_of_val(from)) };
        Ok(())
    }

    fn download(&mut self, to: &mut [u32]) -> Result {
        // SAFETY: the buffer is as long as the slice.
        unsafe { c::c_download(to.as_mut_ptr(), self.0.device_ptr(), size_of_val(to)) };
        Ok(())
    }
}

impl Mover for cudarc::driver::CudaSlice<u32> {
    fn upload(&mut self, from: &[u32]) -> Result {
        let stream = self.stream().clone();
        stream.memcpy_htod(from, self)?;
        Ok(stream.synchronize()?)
    }

    fn download(&mut self, to: &mut [u32]) -> Result {
        self.stream().memcpy_dtoh(self, to)?;
        Ok(self.stream().synchronize()?)
    }
}

impl Mover for baracuda_driver::DeviceBuffer<u32> {
    fn upload(&mut self, from: &[u32]) -> Result {
        self.copy_from_host(from)?;
        Ok(self.context().synchronize()?)
    }

    fn download(&mut self, to: &mut [u32]) -> Result {
        Ok(self.copy_to_host(to)?)
    }
}

impl Mover for (Stream, DeviceMemory<u32>) {
    fn upload(&mut self, from: &[u32]) -> Result {
        Ok(self.0.upload(&mut self.1, from)?)
    }

    fn download(&mut self, to: &mut [u32]) -> Result {
        Ok(self.0.download(to, &self.1)?)
    }
}

/// A stager and a stream for each thread. Starting the threads is part of the time.
struct Staged(Vec<(Stager, Stream)>, DeviceMemory<u32>);

fn on_threads(
    jobs: impl Iterator<Item = impl FnOnce() -> heapless_cuda::Result<()> + Send>,
) -> Result {
    std::thread::scope(|threads| {
        let running: Vec<_> = jobs.map(|job| threads.spawn(job)).collect();
        Ok(running.into_iter().try_for_each(|thread| thread.join().unwrap())?)
    })
}

impl Mover for Staged {
    fn upload(&mut self, from: &[u32]) -> Result {
        let part = from.len().div_ceil(self.0.len());
        let parts = self.1.chunks_mut(part)?.zip(from.chunks(part)).zip(&mut self.0);
        on_threads(parts.map(|((to, from), (stager, stream))| || stager.upload(stream, to, from)))
    }

    fn download(&mut self, to: &mut [u32]) -> Result {
        let part = to.len().div_ceil(self.0.len());
        let parts = to.chunks_mut(part).zip(self.1.chunks(part)?).zip(&mut self.0);
        on_threads(
            parts.map(|((to, from), (stager, stream))| move || stager.download(stream, to, from)),
        )
    }
}

fn movers(context: &Context, len: usize) -> Result<Vec<(&'static str, Box<dyn Mover>)>> {
    let buffer = || DeviceMemory::new(context, len);
    let staged = |threads| -> Result<_> {
        let workers = (0..threads).map(|_| Ok((Stager::new(context)?, Stream::new(context)?)));
        Ok(Box::new(Staged(workers.collect::<Result<_>>()?, buffer()?)))
    };
    let mut all: Vec<(_, Box<dyn Mover>)> = vec![
        ("heapless-cuda Stager, 8 threads", staged(8)?),
        ("heapless-cuda Stager, 1 thread", staged(1)?),
        ("heapless-cuda Stream", Box::new((Stream::new(context)?, buffer()?))),
    ];
    let cudarc = cudarc::driver::CudaContext::new(0)?.new_stream()?.alloc_zeros::<u32>(len)?;
    let device = baracuda_driver::Device::get(0)?;
    // SAFETY: the context is the first device's, and outlives every contender.
    let borrowed =
        unsafe { baracuda_driver::Context::borrow_raw(context.as_raw().cast(), &device) };
    all.push(("cudarc", Box::new(cudarc)));
    all.push(("baracuda", Box::new(baracuda_driver::DeviceBuffer::<u32>::new(&borrowed, len)?)));
    all.push(("C, cuMemcpyHtoD and cuMemcpyDtoH", Box::new(InC(buffer()?))));
    Ok(all)
}

pub fn compare(context: &Context) -> Result<Ratios> {
    let (bytes, rounds) = (1 << 30, 7);
    let len = bytes / size_of::<u32>();
    let mut movers = movers(context, len)?;
    let mut samples = vec![[Vec::new(), Vec::new()]; movers.len()];
    let mut order: Vec<usize> = (0..movers.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut source, mut returned) = (vec![0; len], vec![0; len]);
    for _ in 0..rounds {
        // New data each round, so that what an earlier one left on the device is wrong.
        source.fill_with(|| random.u32(..));
        random.shuffle(&mut order);
        for &index in &order {
            let (name, mover) = &mut movers[index];
            returned.fill(1);
            let start = Instant::now();
            mover.upload(&source)?;
            let uploaded = Instant::now();
            mover.download(&mut returned)?;
            let times = [uploaded - start, uploaded.elapsed()];
            for (samples, time) in samples[index].iter_mut().zip(times) {
                samples.push(bytes as f64 / time.as_secs_f64() / 1e9);
            }
            if returned != source {
                return Err(format!("{name} changed the data").into());
            }
        }
    }

    println!("\n{:<42}  up GB/s  down GB/s", format!("{} MiB in a plain slice", bytes >> 20));
    let speeds: Vec<_> =
        samples.into_iter().map(|ways| ways.map(|mut way| median(&mut way))).collect();
    for ((name, _), [up, down]) in movers.iter().zip(&speeds) {
        println!("{name:<42} {up:8.2} {down:10.2}");
    }
    let [eight, one, .., pageable] = speeds[..] else { unreachable!() };
    Ok(vec![
        ("upload_vs_pageable", eight[0] / pageable[0]),
        ("upload1_vs_pageable", one[0] / pageable[0]),
        ("download_vs_pageable", eight[1] / pageable[1]),
        ("download1_vs_pageable", one[1] / pageable[1]),
    ])
}
