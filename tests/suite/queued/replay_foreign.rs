//! Other libraries' work in a step, and work that would overtake one.

use std::cell::Cell;

use heapless_cuda::ErrorKind::{Capacity, Driver, InvalidInput};
use heapless_cuda::pool::{MemoryPool, PoolMemory};
use heapless_cuda::work::{Enqueue, Loan};
use heapless_cuda::{
    Capability, DeviceMemory, Event, Graph, RebuildReason, Replay, ReplayOptions, Result, Step,
    Stream, sys,
};

use super::rig::{Rig, one, own_error, refused, unwind, unwinds};
use crate::harness::{is_sim, raw, sim};

cases! {
    foreign_work_is_captured_again_only_for_another_key_or_loan: both;
    a_new_allocation_at_the_old_address_is_captured_again: both;
    a_form_with_a_capture_of_freed_memory_does_not_hide_the_new_one: both;
    two_closures_with_one_key_are_told_apart: both;
    every_other_target_calls_the_closure_each_time: both;
    a_closure_that_goes_wrong_fails_the_step_and_not_the_replay: both;
    work_on_the_steps_own_stream_is_refused_once_it_would_overtake: both;
    other_streams_and_threads_go_on_while_a_step_is_open: both;
    an_event_that_a_step_records_is_refused_until_the_step_returns: both;
}

fn foreign_work_is_captured_again_only_for_another_key_or_loan() -> Result<()> {
    let (rig, calls) = (Rig::new()?, Cell::new(0));
    let mut buffer = rig.buffer(&[0u32; 3])?;
    let (all, mut expected) = (buffer.as_cell(), [0u32; 3]);
    let mut replay = Replay::<3>::new(&rig.context);
    // The loan, the key, and the captures so far.
    let steps =
        [(0..2, 1, 1), (0..2, 1, 1), (0..2, 2, 2), (1..3, 2, 3), (1..2, 2, 4), (1..2, 2, 4)];
    for (tick, (part, add, captures)) in (1..).zip(steps) {
        let y = all.slice(part.clone())?;
        // SAFETY: the buffer holds three elements, and reading it waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            step.launch(
                &rig.kernels.affine,
                heapless_cuda::LaunchConfig::new(1, 3),
                (all, 1, tick, 3),
            )?;
            rig.foreign_affine(step.as_enqueue(), y, add, &calls)?;
            step.launch(&rig.kernels.affine, one(), (all, 2, 0, 1))
        })?;
        expected.iter_mut().for_each(|y| *y += tick);
        expected[part].iter_mut().for_each(|y| *y = 3 * *y + add);
        expected[0] *= 2;
        let stats = replay.stats();
        assert_eq!(rig.read(all), expected);
        assert_eq!([calls.get().into(), stats.captures, stats.rebuilds], [captures; 3]);
    }
    assert_eq!(replay.stats().last_rebuild, Some(RebuildReason::ForeignWork));
    replay.destroy()
}

/// Has another library fill `y` with 7.
///
/// # Safety
///
/// `y` has two elements, and stays allocated until the step has run.
unsafe fn fill_as_a_library(step: &mut Step<'_>, y: &mut DeviceMemory<u32>) -> Result<()> {
    // SAFETY: the fill keeps within the buffer, and the caller guarantees the rest.
    unsafe {
        step.as_enqueue().queue_foreign([Loan::write(y)], 0u8, |stream, [y]| {
            raw::ok(sys::cuMemsetD32Async(y.as_raw(), 7, 2, stream));
            Ok(())
        })
    }
}

fn a_new_allocation_at_the_old_address_is_captured_again() -> Result<()> {
    let rig = Rig::new()?;
    if is_sim() {
        sim::control("reuse-addresses");
    }
    let mut replay = Replay::<1>::new(&rig.context);
    for captures in 1..=3 {
        let mut y = rig.buffer(&[0u32; 2])?;
        // SAFETY: the buffer has two elements, and reading it waits for the step.
        replay.step(&rig.stream, |step| unsafe { fill_as_a_library(step, &mut y) })?;
        assert_eq!((rig.read(&y), replay.stats().captures), ([7; 2], captures));
    }
    Ok(())
}

fn a_form_with_a_capture_of_freed_memory_does_not_hide_the_new_one() -> Result<()> {
    let rig = Rig::new()?;
    if is_sim() {
        sim::control("reuse-addresses");
    }
    let mut replay = rig.replay_in(ReplayOptions::new(1).forms(4))?;
    for captures in 1..=3 {
        let mut y = rig.buffer(&[0u32; 2])?;
        for _ in 0..3 {
            // SAFETY: the buffer has two elements, and reading it waits for the step.
            replay.step(&rig.stream, |step| unsafe { fill_as_a_library(step, &mut y) })?;
        }
        assert_eq!((rig.read(&y), replay.stats().captures), ([7; 2], captures));
    }
    Ok(())
}

fn two_closures_with_one_key_are_told_apart() -> Result<()> {
    let rig = Rig::new()?;
    let (mut y, mut replay) = (rig.buffer(&[0u32])?, Replay::<1>::new(&rig.context));
    // SAFETY: the address is that of one word.
    let set = |stream, y: heapless_cuda::DevicePtr, value| unsafe {
        raw::ok(sys::cuMemsetD32Async(y.as_raw(), value, 1, stream));
        Ok(())
    };
    for value in [1, 2, 1] {
        // SAFETY: reading the buffer waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            let (queue, loans) = (step.as_enqueue(), [Loan::write(&mut y)]);
            match value {
                1 => queue.queue_foreign(loans, 0u8, |stream, [y]| set(stream, y, 1)),
                _ => queue.queue_foreign(loans, 0u8, |stream, [y]| set(stream, y, 2)),
            }
        })?;
        assert_eq!(rig.read(&y), [value]);
    }
    Ok(())
}

fn every_other_target_calls_the_closure_each_time() -> Result<()> {
    let (rig, calls) = (Rig::new()?, Cell::new(0));
    let mut buffer = rig.buffer(&[0u32])?;
    let y = buffer.as_cell();
    // SAFETY: the buffer outlives the waits of the scopes.
    unsafe {
        rig.foreign_affine(rig.stream.as_enqueue(), y, 1, &calls)?;
        rig.stream.scope(|scope| rig.foreign_affine(scope, y, 1, &calls))?;
        let graph =
            Graph::capture(&rig.context, |capture| rig.foreign_affine(capture, y, 1, &calls))?;
        let exec = graph.instantiate()?;
        rig.stream.scope(|scope| scope.launch_graph(&exec))?;
    }
    assert_eq!((rig.read(y), calls.get()), ([13], 3));
    Ok(())
}

fn a_closure_that_goes_wrong_fails_the_step_and_not_the_replay() -> Result<()> {
    let (rig, calls) = (Rig::new()?, Cell::new(0));
    let (mut buffer, mut replay) = (rig.buffer(&[5u32])?, Replay::<3>::new(&rig.context));
    let y = buffer.as_cell();
    let mut attempt = |mistake: u8| {
        // SAFETY: the buffer holds one element, and reading it waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            let queue = step.as_enqueue();
            queue.queue_fill(y, 0)?;
            // The step fails even if its closure ignores the error.
            let _ = match mistake {
                0 => rig.foreign_affine(queue, y, 1, &calls),
                1 => queue.queue_foreign([Loan::write(y)], [0u64; 40], |_, _| Ok(())),
                9 => {
                    unwinds(|| queue.queue_foreign([Loan::write(y)], mistake, |_, _| unwind()));
                    Ok(())
                }
                _ => queue.queue_foreign([Loan::write(y)], mistake, |stream, _| match mistake {
                    2 => Err(own_error()),
                    3 => Ok(()),
                    4 => Stream::borrow_raw(&rig.context, stream).synchronize(),
                    5 => queue.queue_fill(y, 1),
                    6 => rig.stream.as_enqueue().queue_fill(y, 1),
                    7 => {
                        let mut block = 0;
                        raw::ok(sys::cuMemAllocAsync(&mut block, 4, stream));
                        raw::ok(sys::cuMemFreeAsync(block, stream));
                        Ok(())
                    }
                    _ => unwind(),
                }),
            };
            Ok(())
        })
    };
    refused(attempt(1), Capacity, "another library's call takes 352 bytes");
    assert_eq!(attempt(2).unwrap_err().to_string(), own_error().to_string());
    refused(attempt(3), InvalidInput, "queued nothing on the stream");
    refused(attempt(4), Driver, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED");
    refused(attempt(5), InvalidInput, "added an operation to the step");
    refused(attempt(6), InvalidInput, "would run before the step");
    refused(attempt(7), InvalidInput, "give the library a workspace");
    unwinds(|| attempt(8));
    refused(attempt(9), InvalidInput, "panicked");
    assert!(raw::current().is_null());
    assert_eq!(rig.read(y), [5]);
    attempt(0)?;
    assert_eq!(rig.read(y), [1]);
    Ok(())
}

fn work_on_the_steps_own_stream_is_refused_once_it_would_overtake() -> Result<()> {
    let rig = Rig::new()?;
    let (stream, event) = (&rig.stream, Event::new(&rig.context)?);
    let (mut buffer, other) = (rig.buffer(&[0u32])?, rig.buffer(&[9u32])?);
    let (y, mut inner) = (buffer.as_cell(), Replay::<1>::new(&rig.context));
    let exec = Graph::capture(&rig.context, |capture| capture.queue_fill(y, 9))?.instantiate()?;
    // SAFETY: the buffers hold one element, and outlive the wait below.
    Replay::<2>::new(&rig.context).step(stream, |step| unsafe {
        // Before the first operation, the order is the one in which the work is written.
        stream.fill(y, 1)?;
        step.launch(&rig.kernels.affine, one(), (y, 2, 0, 1))?;
        for outcome in [
            stream.launch(&rig.kernels.affine, one(), (y, 1, 1, 1)),
            stream.fill(y, 9),
            stream.copy(y, &other),
            stream.upload(y, &[9]),
            stream.download(&mut [0], y),
            stream.record(&event),
            stream.launch_graph(&exec),
            stream.clone().scope(|scope| scope.queue_fill(y, 9)),
            inner.step(stream, |step| step.fill(y, 9)),
        ] {
            refused(outcome, InvalidInput, "would run before the step's earlier operations");
        }
        // No operation can have used a buffer that is new.
        DeviceMemory::<u32>::zeroed(stream, 1)?.free()?;
        if rig.context.device().supports(Capability::MemoryPools)? {
            drop(PoolMemory::<u32>::zeroed(&MemoryPool::new(&rig.context)?, stream, 1)?);
        }
        rig.buffer(&[1u32])?.free()
    })?;
    assert_eq!(rig.read(y), [2]);
    Ok(())
}

fn other_streams_and_threads_go_on_while_a_step_is_open() -> Result<()> {
    let rig = Rig::new()?;
    let (mut y, mut x, side) =
        (rig.buffer(&[0u32])?, rig.buffer(&[0u32; 2])?, Stream::new(&rig.context)?);
    // SAFETY: the buffer outlives the wait below.
    Replay::<1>::new(&rig.context).step(&rig.stream, |step| unsafe {
        step.fill(&mut y, 1)?;
        side.fill(x.slice_mut(..1)?, 2)?;
        side.synchronize()?;
        let (stream, rest) = (&rig.stream, x.slice_mut(1..)?);
        std::thread::scope(|threads| threads.spawn(|| stream.fill(rest, 3)).join().unwrap())
    })?;
    assert_eq!((rig.read(&y), rig.read(&x)), ([1], [2, 3]));
    Ok(())
}

fn an_event_that_a_step_records_is_refused_until_the_step_returns() -> Result<()> {
    let rig = Rig::new()?;
    let (event, side) = (Event::new(&rig.context)?, Stream::new(&rig.context)?);
    let (mut y, mut replay) = (rig.buffer(&[0u32])?, Replay::<2>::new(&rig.context));
    for value in 1..=2 {
        // SAFETY: the event and the buffer outlive the download below.
        replay.step(&rig.stream, |step| unsafe {
            // So far it stands for the previous step.
            event.synchronize()?;
            step.fill(&mut y, value)?;
            step.record(&event)?;
            for outcome in [
                side.wait_event(&event),
                event.synchronize(),
                event.is_done().map(drop),
                event.elapsed_since(&event).map(drop),
            ] {
                refused(outcome, InvalidInput, "use it after the step has returned");
            }
            Ok(())
        })?;
        let mut found = [0];
        side.wait_event(&event)?;
        side.download(&mut found, &y)?;
        assert_eq!(found, [value]);
    }
    Ok(())
}
