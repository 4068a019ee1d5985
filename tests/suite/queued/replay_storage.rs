//! A replay in the caller's storage, and what it tells about itself.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::time::Duration;

use heapless_cuda::ErrorKind::{Capacity, InvalidInput};
use heapless_cuda::{
    Capability, Event, LaunchConfig, RebuildReason, ReplayIn, ReplayOptions, ReplayTimes, Result,
    Step,
};

use super::rig::{MS, Rig, branching, one, refused};
use crate::harness::allocations_during;

cases! {
    storage_of_the_stated_size_serves_at_any_alignment: both;
    storage_and_options_that_cannot_work_are_refused: both;
    a_large_replay_needs_little_stack: both;
    a_step_that_does_not_fit_says_what_it_needs: both;
    no_step_allocates: both;
    events_time_a_part_of_each_step: both;
    the_statistics_name_each_reason_to_rebuild: both;
}

fn storage_of_the_stated_size_serves_at_any_alignment() -> Result<()> {
    let rig = Rig::new()?;
    let (mut y, options) = (rig.buffer(&[0u32])?, branching(2).forms(2).argument_bytes(37));
    let len = options.storage_bytes();
    for offset in 0..8 {
        let mut bytes = vec![MaybeUninit::new(0xa5); len + 16];
        let mut replay = ReplayIn::new(&rig.context, options, &mut bytes[offset..offset + len])?;
        for launches in [1, 2, 2] {
            // SAFETY: the buffer holds one element, and outlives the wait below.
            replay.step(&rig.stream, |step| unsafe {
                (0..launches)
                    .try_for_each(|_| step.launch(&rig.kernels.affine, one(), (&mut y, 1, 1, 1)))
            })?;
        }
        replay.destroy()?;
        let mut outside = bytes[..offset].iter().chain(&bytes[offset + len..]);
        // SAFETY: these bytes were not lent, so they are still initialised.
        assert!(outside.all(|byte| unsafe { byte.assume_init() } == 0xa5));
    }
    assert_eq!(rig.read(&y), [40]);
    Ok(())
}

fn storage_and_options_that_cannot_work_are_refused() -> Result<()> {
    let (rig, options) = (Rig::new()?, ReplayOptions::new(1));
    let len = options.storage_bytes();
    let with = |options, len| ReplayIn::new(&rig.context, options, Box::new_uninit_slice(len));
    refused(
        with(options, len - 1),
        Capacity,
        &format!("has {} bytes, but the options need {len}", len - 1),
    );
    refused(with(branching(usize::MAX).forms(usize::MAX), len), Capacity, "the options need");
    refused(with(options.forms(0), len), InvalidInput, "at least one form");
    refused(with(options.argument_bytes(usize::MAX), len), InvalidInput, "can have 32768 bytes");
    let inline = heapless::Vec::<_, 2048>::from_iter([MaybeUninit::uninit(); 2048]);
    refused(ReplayIn::new(&rig.context, options, inline), InvalidInput, "they would move");
    Ok(())
}

fn a_large_replay_needs_little_stack() -> Result<()> {
    let rig = Rig::new()?;
    let mut y = rig.buffer(&[0u32])?;
    let make = || rig.replay_in(ReplayOptions::new(50_000));
    let small = std::thread::Builder::new().stack_size(128 << 10);
    let mut replay =
        std::thread::scope(|threads| small.spawn_scoped(threads, make).unwrap().join().unwrap())?;
    // SAFETY: reading the buffer waits for the step.
    replay.step(&rig.stream, |step| unsafe { step.fill(&mut y, 1) })?;
    assert_eq!(rig.read(&y), [1]);
    assert!(size_of_val(&replay) < 1500, "it takes {} bytes", size_of_val(&replay));
    Ok(())
}

fn a_step_that_does_not_fit_says_what_it_needs() -> Result<()> {
    let (rig, calls) = (Rig::new()?, Cell::new(0));
    let mut buffer = rig.buffer(&[0u32])?;
    let y = buffer.as_cell();
    // SAFETY: reading the buffer waits for the step.
    let describe = |step: &mut Step<'_>| unsafe {
        step.fill(y, 1)?;
        step.launch(&rig.kernels.affine, LaunchConfig::new(0, 1), (y, 0, 0, 0))?;
        rig.foreign_affine(step.as_enqueue(), y, 1, &calls)?;
        (0..3).try_for_each(|_| step.launch(&rig.kernels.affine, one(), (y, 2, 0, 1)))
    };
    let enough = ReplayOptions::new(5).argument_bytes(40);
    for (options, words) in [
        (ReplayOptions::new(0), "it needs 5 nodes, with 40 bytes for arguments"),
        (
            ReplayOptions::new(4).argument_bytes(8),
            "the replay's 4 nodes: it needs 5 nodes, with 40 bytes",
        ),
        (enough.argument_bytes(32), "takes 40 bytes in a replay, but a node has 32"),
    ] {
        let mut replay = rig.replay_in(options)?;
        refused(replay.step(&rig.stream, describe), Capacity, words);
        assert_eq!((replay.needed(), rig.read(y), calls.get()), (enough, [0], 0));
    }
    rig.replay_in(enough)?.step(&rig.stream, describe)?;
    assert_eq!(rig.read(y), [32]);
    Ok(())
}

fn no_step_allocates() -> Result<()> {
    let (rig, calls) = (Rig::new()?, Cell::new(0));
    let (mut buffer, word) = (rig.buffer(&[0u32; 2])?, rig.buffer(&[1u32])?);
    let (all, has_loops) =
        (buffer.as_cell(), rig.context.device().supports(Capability::DeviceLoops)?);
    let mut replay = rig.replay_in(branching(8).forms(2))?;
    let allocations = allocations_during(|| {
        for tick in 0..8u32 {
            // SAFETY: each part has one element, and the buffers outlive the wait below.
            let stepped = replay.step(&rig.stream, |step| unsafe {
                let (a, b) = (all.slice(..1)?, all.slice(1..)?);
                (0..=tick % 2)
                    .try_for_each(|_| step.launch(&rig.kernels.affine, one(), (a, 1, tick, 1)))?;
                rig.foreign_affine(step.as_enqueue(), b, 1, &calls)?;
                if has_loops { step.run_if(&word, |step| step.copy(a, b)) } else { Ok(()) }
            });
            stepped.unwrap();
        }
    });
    assert_eq!((allocations, replay.stats().rebuilds), (0, 2));
    let ReplayTimes { describing, capturing, patching, building, launching, .. } = replay.times();
    assert!(![describing, capturing, patching, building, launching].contains(&Duration::ZERO));
    rig.stream.synchronize()
}

fn events_time_a_part_of_each_step() -> Result<()> {
    let rig = Rig::new()?;
    let (start, end, mut replay) =
        (Event::new(&rig.context)?, Event::new(&rig.context)?, rig.replay_in(branching(3))?);
    for ms in [1, 4] {
        // SAFETY: the kernel touches no memory, and the events outlive the replay's steps.
        replay.step(&rig.stream, |step| unsafe {
            step.record(&start)?;
            step.launch(&rig.kernels.spin, one(), (ms * MS,))?;
            step.record(&end)
        })?;
        end.synchronize()?;
        assert!(end.elapsed_since(&start)? >= Duration::from_micros(900 * ms));
    }
    assert_eq!(replay.stats().rebuilds, 1);
    Ok(())
}

fn the_statistics_name_each_reason_to_rebuild() -> Result<()> {
    use RebuildReason::*;
    let rig = Rig::new()?;
    let (mut y, mut pinned) =
        (rig.buffer(&[0u32])?, heapless_cuda::PinnedMemory::<u32>::zeroed(&rig.context, 1)?);
    let (y, pinned) = (y.as_cell(), pinned.as_cell());
    let events =
        [heapless_cuda::Event::new(&rig.context)?, heapless_cuda::Event::new(&rig.context)?];
    let mut replay = rig.replay_in(ReplayOptions::new(4))?;
    assert_eq!(replay.stats().last_rebuild, None);
    // Each step keeps the changes of those before it.
    for (tick, reason) in
        [First, Attributes, Transfer, Event, Empty, Operations].into_iter().enumerate()
    {
        // SAFETY: the buffers hold one element, and outlive the wait below.
        replay.step(&rig.stream, |step| unsafe {
            let config = if tick >= 1 { one().cooperative() } else { one() };
            step.launch(&rig.kernels.echo_u32, config, (y, 1))?;
            step.fill(if tick >= 2 { pinned } else { y }.slice(..usize::from(tick < 4))?, 2)?;
            step.record(&events[usize::from(tick >= 3)])?;
            if tick >= 5 { step.fill(y, 3) } else { Ok(()) }
        })?;
        assert_eq!(
            (replay.stats().rebuilds, replay.stats().last_rebuild),
            (tick as u64 + 1, Some(reason))
        );
    }
    assert_eq!(Operations.to_string(), "the number or the kinds of operations changed");
    rig.stream.synchronize()
}
