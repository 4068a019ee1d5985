//! Each way to queue work, and to wait for it.
//!
//! Work that the types do not keep alive is queued inside a scope all the same, whose wait follows
//! an error too.

use std::time::Duration;

use heapless_cuda::{
    Context, DeviceMemory, Event, Graph, GraphExec, KernelParameters, PinnedMemory, Replay, Result,
    Stager, Stream, StreamFlags,
};

use super::{Workload, load_saxpy, one};

const DEADLINE: Duration = Duration::from_secs(60);

pub fn launches(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let (stream, typed) = (&site.stream, load_saxpy(&site.context)?);
        let (plain, mut buffer) = (typed.as_kernel(), site.buffer([1.0f32, 2.0])?);
        let (mut y, x) = buffer.split_at_mut(1)?;
        // SAFETY: each view has one element, and outlives the scope's wait.
        stream.scope(|_| unsafe {
            stream.launch(&typed, one(), (&mut y, &x, 1.0, 1))?;
            stream.launch(&plain, one(), (&mut y, &x, 10.0f32, 1u32))?;
            stream.launch_raw(&plain, one(), (y.device_ptr(), x.device_ptr(), 100.0f32, 1u32))?;
            let mut list = KernelParameters::new();
            list.push(&mut y).push(&x).push(1000.0f32).push(1u32);
            stream.launch_raw(&plain, one(), &list)
        })?;
        site.expect(&buffer, [2223.0, 2.0])?;
        w.end(buffer, DeviceMemory::free)
    })
}

pub fn events(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let (context, stream) = (&site.context, &site.stream);
        let (flags, priority) = (StreamFlags::NON_BLOCKING, context.highest_priority()?);
        let urgent = Stream::with_options(context, flags, priority)?;
        assert_eq!((urgent.flags()?, urgent.priority()?), (flags, priority));
        let (start, end) = (Event::new(context)?, Event::new(context)?);
        stream.record(&start)?;
        urgent.wait_event(&start)?;
        urgent.record(&end)?;
        end.synchronize_timeout(DEADLINE)?;
        start.synchronize()?;
        assert!(end.elapsed_since(&start)? < DEADLINE && start.is_done()?);
        stream.record(&start)?;
        stream.synchronize_timeout(DEADLINE)?;
        urgent.synchronize()?;
        assert!(urgent.is_done()?);
        w.end(start, Event::destroy)?;
        w.end(end, Event::destroy)?;
        w.end(urgent, Stream::destroy)
    })
}

/// The one handle stands for the default stream of whichever context is current.
pub fn default_stream(w: &Workload) -> Result<()> {
    let context = Context::new(w.device)?;
    // SAFETY: null is the context's default stream, which nothing captures.
    let stream = unsafe { Stream::borrow_raw(&context, std::ptr::null_mut()) };
    let mut pinned = PinnedMemory::zeroed(&context, 1)?;
    stream.fill(&mut pinned, 5u32)?;
    assert_eq!(*pinned, [5]);
    w.end(pinned, PinnedMemory::free)
}

pub fn transfers(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let host = PinnedMemory::from_slice(&site.context, &[1u32, 0])?;
        let buffers = (host, DeviceMemory::new(&site.context, 1)?);
        let there_and_back = site.stream.start(buffers, |scope, (host, device)| {
            let ((from, to), device) = (host.split_at_mut(1), device.as_cell());
            scope.upload(device, from)?;
            scope.download(to, device)
        });
        let (host, device) = there_and_back.wait()?;
        assert_eq!(*host, [1, 1]);
        w.end(device, DeviceMemory::free)?;
        let unfinished = site.stream.start(host, |scope, host| scope.fill(host, 0));
        w.end(unfinished, |transfer| transfer.wait()?.free())
    })
}

pub fn staging(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let mut stager = Stager::with_chunk_size(&site.context, 4)?;
        let (mut device, mut back) = (DeviceMemory::new(&site.context, 3)?, [0; 3]);
        stager.upload(&site.stream, &mut device, &[1u32, 2, 3])?;
        stager.download(&site.stream, &mut back, &device)?;
        assert_eq!(back, [1, 2, 3]);
        w.end(stager, Stager::free)?;
        w.end(device, DeviceMemory::free)
    })
}

pub fn graphs(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let (saxpy, mut buffer) = (load_saxpy(&site.context)?, site.buffer([0.0; 2])?);
        let (y, x) = buffer.as_cell().split_at(1)?;
        let capture = |a| {
            Graph::capture(&site.context, |capture| {
                capture.fill(x, 2.0)?;
                // SAFETY: each cell has one element.
                unsafe { capture.launch(&saxpy, one(), (y, x, a, 1)) }
            })
        };
        let (first, second) = (capture(1.0)?, capture(10.0)?);
        let mut exec = first.instantiate()?;
        site.stream.scope(|scope| scope.launch_graph(&exec))?;
        exec.update(&second)?;
        site.stream.scope(|scope| scope.launch_graph(&exec))?;
        site.expect(y, [22.0])?;
        w.end(first, Graph::destroy)?;
        w.end(second, Graph::destroy)?;
        w.end(exec, GraphExec::destroy)?;
        w.end(buffer, DeviceMemory::free)
    })
}

pub fn replay(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let saxpy = load_saxpy(&site.context)?;
        let (mut replay, mut buffer) = (Replay::<4>::new(&site.context), site.buffer([0.0; 5])?);
        let cell = buffer.as_cell();
        let (y, x) = (cell.slice(..1)?, cell.slice(1..2)?);
        // The second step patches each kind of node, and the third has another shape.
        site.stream.scope(|_| {
            [(1.0, 1, 2), (2.0, 1, 3), (3.0, 2, 4)].into_iter().try_for_each(|(a, launches, to)| {
                // SAFETY: each cell has one element, and outlives the scope's wait.
                replay.step(&site.stream, |step| unsafe {
                    step.fill(x, a)?;
                    (0..launches).try_for_each(|_| step.launch(&saxpy, one(), (y, x, a, 1)))?;
                    step.copy(cell.slice(to..=to)?, y)
                })
            })
        })?;
        site.expect(cell, [23.0, 3.0, 1.0, 5.0, 23.0])?;
        assert_eq!(replay.stats().steps, 3);
        w.end(replay, Replay::destroy)?;
        w.end(buffer, DeviceMemory::free)
    })
}
