//! Loops and conditions that the device decides.

use std::cell::Cell;

use heapless_cuda::ErrorKind::{InvalidInput, LengthMismatch};
use heapless_cuda::sys::{Symbol, Version};
use heapless_cuda::{
    Capability, DeviceCell, Event, LaunchConfig, ManagedMemory, Replay, ReplayOptions, Result,
    Step, Stream,
};

use super::rig::{MS, Rig, one, own_error, refused, unwind, unwinds};
use crate::harness::{pose_as, sim, skip_without};

cases! {
    a_loop_ends_with_its_word_or_at_its_bound: both;
    a_check_waits_for_the_last_kernel_of_a_round: both;
    a_check_still_waits_when_that_kernel_is_patched: both;
    checks_wait_too_where_they_cannot_start_early: sim;
    no_check_starts_early_beside_a_cooperative_launch_or_a_priority: sim;
    a_condition_reads_what_the_step_has_just_written: both;
    loops_nest_four_deep: both;
    a_body_takes_copies_fills_empty_launches_and_foreign_work: both;
    loops_of_two_forms_on_two_streams_keep_their_own_counts: both;
    a_replay_can_be_dropped_while_its_loop_runs: both;
    a_loop_that_cannot_be_built_fails_the_step_and_not_the_replay: both;
}

fn start() -> Result<Rig> {
    let rig = Rig::new()?;
    skip_without(Capability::DeviceLoops)?;
    Ok(rig)
}

fn words<const N: usize>(all: DeviceCell<'_, u32>) -> [DeviceCell<'_, u32>; N] {
    std::array::from_fn(|at| all.slice(at..=at).unwrap())
}

/// # Safety
///
/// The word stays allocated until the step has run.
unsafe fn add(
    rig: &Rig,
    step: &mut Step<'_>,
    word: DeviceCell<'_, u32>,
    amount: i32,
) -> Result<()> {
    // SAFETY: the kernel touches one element, and the rest is passed on to the caller.
    unsafe { step.launch(&rig.kernels.affine, one(), (word, 1, amount as u32, 1)) }
}

fn a_loop_ends_with_its_word_or_at_its_bound() -> Result<()> {
    let rig = start()?;
    let (mut buffer, mut replay) = (rig.buffer(&[0u32; 2])?, Replay::<6>::new(&rig.context));
    let all = buffer.as_cell();
    let [left, sum] = words(all);
    for (count, bound, amount) in
        [(5, 100, 1), (5, 3, 1), (0, 9, 1), (5, 0, 1), (4, 4, 7), (256, 1, 2)]
    {
        rig.stream.upload(all, &[count, 0])?;
        // SAFETY: reading the buffer waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            add(&rig, step, sum, 1000)?;
            step.repeat_while(left, bound, |step| {
                add(&rig, step, left, -1)?;
                add(&rig, step, sum, amount)
            })?;
            step.launch(&rig.kernels.affine, one(), (sum, 2, 0, 1))
        })?;
        let rounds = count.min(bound);
        assert_eq!(rig.read(all), [count - rounds, 2 * (1000 + rounds * amount as u32)]);
    }
    assert_eq!(replay.stats().rebuilds, 1);
    replay.destroy()
}

fn a_check_waits_for_the_last_kernel_of_a_round() -> Result<()> {
    let rig = start()?;
    let (mut buffer, mut replay) = (rig.buffer(&[0u32; 2])?, Replay::<4>::new(&rig.context));
    let (all, urgent) = (buffer.as_cell(), rig.context.highest_priority()?);
    let [word, rounds] = words(all);
    let has_clusters = rig.context.device().supports(Capability::Clusters)?;
    let in_clusters = has_clusters.then(|| LaunchConfig::new(2, 1).cluster(2));
    let configs = [one(), one().cooperative(), one().priority(urgent), LaunchConfig::new(3, 1)];
    for config in configs.into_iter().chain(in_clusters) {
        rig.stream.upload(all, &[1, 0])?;
        // SAFETY: reading the buffer waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            step.repeat_while(word, 5, |step| {
                add(&rig, step, rounds, 1)?;
                step.launch(&rig.kernels.late_write, config, (word, 0, MS))
            })
        })?;
        assert_eq!(rig.read(all), [0, 1], "{config:?}");
    }
    Ok(())
}

fn a_check_still_waits_when_that_kernel_is_patched() -> Result<()> {
    let rig = start()?;
    let (mut buffer, mut replay) = (rig.buffer(&[0u32; 2])?, Replay::<4>::new(&rig.context));
    let all = buffer.as_cell();
    let [word, rounds] = words(all);
    for (is_slow, blocks) in [(false, 1), (true, 1), (true, 3), (false, 2), (true, 1)] {
        let config = LaunchConfig::new(blocks, 1);
        rig.stream.upload(all, &[1, 0])?;
        // SAFETY: reading the buffer waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            step.repeat_while(word, 5, |step| {
                add(&rig, step, rounds, 1)?;
                match is_slow {
                    true => step.launch(&rig.kernels.late_write, config, (word, 0, MS)),
                    false => step.launch(&rig.kernels.echo_u32, config, (word, 0)),
                }
            })
        })?;
        assert_eq!(rig.read(all), [0, 1], "{is_slow} with {blocks} blocks");
    }
    assert_eq!(replay.stats().rebuilds, 1);
    Ok(())
}

fn checks_wait_too_where_they_cannot_start_early() -> Result<()> {
    pose_as(Version::new(12, 4));
    a_loop_ends_with_its_word_or_at_its_bound()
}

fn no_check_starts_early_beside_a_cooperative_launch_or_a_priority() -> Result<()> {
    let rig = start()?;
    let (mut buffer, urgent) = (rig.buffer(&[1u32])?, rig.context.highest_priority()?);
    let word = buffer.as_cell();
    for (config, early) in [(one(), 1), (one().cooperative(), 0), (one().priority(urgent), 0)] {
        // Only an edge that lets a kernel start early is added with this call.
        let before = sim::count(Symbol::cuGraphAddDependencies_v2);
        // SAFETY: the buffer has one element, and outlives the wait below.
        Replay::<3>::new(&rig.context).step(&rig.stream, |step| unsafe {
            step.repeat_while(word, 5, |step| step.launch(&rig.kernels.echo_u32, config, (word, 0)))
        })?;
        assert_eq!(sim::count(Symbol::cuGraphAddDependencies_v2) - before, early, "{config:?}");
    }
    rig.stream.synchronize()
}

fn a_condition_reads_what_the_step_has_just_written() -> Result<()> {
    let rig = start()?;
    let (mut buffer, mut replay) = (rig.buffer(&[0u32; 3])?, Replay::<6>::new(&rig.context));
    let [first, second, sum] = words(buffer.as_cell());
    // The steps are all queued before any is waited for.
    for (amount, (word, value)) in
        [1, 10, 100, 1000].into_iter().zip([(first, 1), (first, 0), (second, 9), (second, 0)])
    {
        // SAFETY: reading the buffer waits for the steps.
        replay.step(&rig.stream, |step| unsafe {
            step.fill(word, value)?;
            step.run_if(word, |step| add(&rig, step, sum, amount))?;
            step.run_if(word, |_| Ok(()))
        })?;
    }
    assert_eq!((rig.read(sum), replay.stats().rebuilds), ([101], 1));
    Ok(())
}

fn loops_nest_four_deep() -> Result<()> {
    fn nest(
        rig: &Rig,
        step: &mut Step<'_>,
        [word, sum]: [DeviceCell<'_, u32>; 2],
        bounds: &[u32],
    ) -> Result<()> {
        // SAFETY: the caller reads the buffer, which waits for the step.
        unsafe {
            let [bound, inner @ ..] = bounds else { return add(rig, step, sum, 1) };
            step.repeat_while(word, *bound, |step| nest(rig, step, [word, sum], inner))?;
            add(rig, step, sum, 1000)
        }
    }
    let rig = start()?;
    let (mut buffer, mut replay) = (rig.buffer(&[1u32, 0])?, Replay::<16>::new(&rig.context));
    let words = words(buffer.as_cell());
    replay.step(&rig.stream, |step| nest(&rig, step, words, &[2, 3, 1, 5]))?;
    assert_eq!(rig.read(words[1]), [30 + 1000 * (1 + 2 + 6 + 6)]);
    let deeper = replay.step(&rig.stream, |step| nest(&rig, step, words, &[1; 5]));
    refused(deeper, InvalidInput, "nested only 4 deep");
    Ok(())
}

fn a_body_takes_copies_fills_empty_launches_and_foreign_work() -> Result<()> {
    let (rig, calls) = (start()?, Cell::new(0));
    let (mut buffer, mut replay) = (rig.buffer(&[1u32, 0, 0, 0])?, Replay::<8>::new(&rig.context));
    let all = buffer.as_cell();
    let [word, y, copy, filled] = words(all);
    for (len, expected) in [(1, [1, 8, 7, 1]), (0, [1, 76, 76, 1]), (1, [1, 692, 691, 1])] {
        // SAFETY: reading the buffer waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            step.repeat_while(word, 2, |step| {
                rig.foreign_affine(step.as_enqueue(), y, 1, &calls)?;
                step.copy(copy, y)?;
                step.fill(filled.slice(..len)?, 1)?;
                step.launch(&rig.kernels.affine, LaunchConfig::for_elements(len), (y, 1, 1, 1))
            })
        })?;
        assert_eq!(rig.read(all), expected);
    }
    assert_eq!(calls.get(), 1);
    Ok(())
}

fn loops_of_two_forms_on_two_streams_keep_their_own_counts() -> Result<()> {
    let rig = start()?;
    let (mut buffer, mut replay) =
        (rig.buffer(&[1u32, 0, 0])?, rig.replay_in(ReplayOptions::new(5).forms(2))?);
    let ([word, a, b], side) = (words(buffer.as_cell()), Stream::new(&rig.context)?);
    for (stream, sum, launches) in [(&rig.stream, a, 1), (&side, b, 2)] {
        // SAFETY: the buffer outlives the waits below.
        replay.step(stream, |step| unsafe {
            step.repeat_while(word, 20, |step| {
                step.launch(&rig.kernels.spin, one(), (50_000,))?;
                (0..launches).try_for_each(|_| add(&rig, step, sum, 1))
            })
        })?;
    }
    side.synchronize()?;
    assert_eq!(rig.read(&buffer), [1, 20, 40]);
    Ok(())
}

fn a_replay_can_be_dropped_while_its_loop_runs() -> Result<()> {
    let rig = start()?;
    let mut buffer = rig.buffer(&[1u32, 0])?;
    let [word, sum] = words(buffer.as_cell());
    rig.keep_busy(5)?;
    // SAFETY: reading the buffer waits for the step.
    Replay::<3>::new(&rig.context).step(&rig.stream, |step| unsafe {
        step.repeat_while(word, 50, |step| add(&rig, step, sum, 1))
    })?;
    assert_eq!(rig.read(sum), [50]);
    Ok(())
}

fn a_loop_that_cannot_be_built_fails_the_step_and_not_the_replay() -> Result<()> {
    let rig = start()?;
    let (mut buffer, event) = (rig.buffer(&[1u32, 0])?, Event::new(&rig.context)?);
    let (all, mut replay) = (buffer.as_cell(), Replay::<5>::new(&rig.context));
    let [word, sum] = words(all);
    let mut managed = ManagedMemory::<u32>::zeroed(&rig.context, 1)?;
    let mut attempt = |mistake: u8| {
        // SAFETY: reading the buffer waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            add(&rig, step, sum, 1)?;
            // The step fails even if its closure ignores the error.
            let _ = match mistake {
                0 => step.run_if(word, |step| add(&rig, step, sum, 1)),
                1 => step.run_if(all, |_| Ok(())),
                2 => step.run_if(word, |step| step.record(&event)),
                3 => step.run_if(word, |_| Err(own_error())),
                5 => step.run_if(word, |step| step.fill(&mut managed, 1)),
                6 => step.run_if(word, |step| step.copy(sum, &managed)),
                _ => {
                    unwinds(|| step.run_if(word, |_| unwind()));
                    Ok(())
                }
            };
            Ok(())
        })
    };
    refused(attempt(1), LengthMismatch, "reads one word, but the buffer has 2");
    refused(attempt(2), InvalidInput, "cannot be recorded inside a loop");
    assert_eq!(attempt(3).unwrap_err().to_string(), own_error().to_string());
    refused(attempt(4), InvalidInput, "panicked");
    refused(attempt(5), InvalidInput, "cannot use managed memory");
    refused(attempt(6), InvalidInput, "cannot use managed memory");
    attempt(0)?;
    assert_eq!(rig.read(sum), [2]);
    Ok(())
}
