//! The order that a step infers from its borrows.

use std::cell::Cell;
use std::ops::Range;

use fastrand::Rng;
use heapless_cuda::work::{Enqueue, Loan};
use heapless_cuda::{
    DeviceCell, Event, LaunchConfig, RebuildReason, Replay, Result, Step, Stream, sys,
};

use super::rig::{Boxed, MS, Rig, branching, one};
use crate::harness::{raw, sim};

cases! {
    a_step_prints_its_kernels_and_their_order: both;
    the_edges_are_the_fewest_that_keep_each_conflict_in_order: both;
    what_cannot_be_seen_is_ordered_with_everything: both;
    foreign_work_with_no_loans_or_with_an_event_is_ordered_with_everything: both;
    the_graph_follows_new_conflicts_at_once_and_lost_ones_soon: both;
    conflicts_that_take_turns_stop_rebuilding: both;
    each_first_operation_runs_once_and_after_earlier_work: both;
    only_a_graph_with_several_first_operations_gets_a_start: sim;
}

fn edges(step: &mut Step<'_>) -> Vec<(usize, usize)> {
    let number = |name: &str| name.trim_matches([' ', 'n', ';']).parse().unwrap();
    let text = step.graphviz().to_string();
    text.lines()
        .filter_map(|line| line.split_once("->"))
        .map(|(a, b)| (number(a), number(b)))
        .collect()
}

fn a_step_prints_its_kernels_and_their_order() -> Result<()> {
    let rig = Rig::new()?;
    let mut buffer = rig.buffer(&[0u32; 3])?;
    let (all, k) = (buffer.as_cell(), &rig.kernels);
    let [x, q, v] = [0, 1, 2].map(|at| all.slice(at..=at).unwrap());
    // SAFETY: each part has one element, and reading the buffer waits for the step.
    let describe = |step: &mut Step<'_>, text: &mut String| unsafe {
        step.fill(x, 6)?;
        step.launch(&k.xor_from, one(), (q, x, 1))?;
        step.launch(&k.affine, LaunchConfig::new(0, 1), (q, 0, 0, 0))?;
        step.copy(v, x)?;
        step.launch(&k.affine, LaunchConfig::new(1, 3), (all, 2, 0, 3))?;
        *text = step.graphviz().to_string();
        Ok(())
    };
    let mut text = String::new();
    rig.replay_in(branching(4))?.step(&rig.stream, |step| describe(step, &mut text))?;
    let expected = r#"digraph step {
  node [shape=box];
  n0 [label="fill"];
  n1 [label="xor_from"];
  n2 [label="copy 4 bytes"];
  n3 [label="affine"];
  n0 -> n1;
  n0 -> n2;
  n1 -> n3;
  n2 -> n3;
}
"#;
    assert_eq!((&*text, rig.read(all)), (expected, [12; 3]));
    Replay::<5>::new(&rig.context).step(&rig.stream, |step| describe(step, &mut text))?;
    assert!(text.ends_with("  n0 -> n1;\n  n1 -> n3;\n  n3 -> n4;\n}\n"), "{text}");
    rig.stream.synchronize()
}

/// More operations than one word of the order has bits.
fn the_edges_are_the_fewest_that_keep_each_conflict_in_order() -> Result<()> {
    const COUNT: usize = 150;
    let rig = Rig::new()?;
    let (mut buffer, mut replay) = (rig.buffer(&[1u32; 128])?, rig.replay_in(branching(COUNT))?);
    let (all, rng) = (buffer.as_cell(), &mut Rng::with_seed(1));
    let overlap = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
    for _ in 0..4 {
        let random = |_| loop {
            let len = rng.usize(1..4);
            let [to, from] = [(); 2].map(|()| rng.usize(..124)).map(|start| start..start + len);
            if !overlap(&to, &from) {
                break (to, from);
            }
        };
        let copies = Vec::from_iter((0..COUNT).map(random));
        let (mut follows, mut expected) = (vec![[false; COUNT]; COUNT], Vec::new());
        for (later, (to, from)) in copies.iter().enumerate() {
            let conflicts = |(other, source): &(Range<usize>, _)| {
                overlap(to, other) || overlap(to, source) || overlap(from, other)
            };
            let direct = Vec::from_iter((0..later).filter(|&earlier| conflicts(&copies[earlier])));
            let indirect: [bool; COUNT] =
                std::array::from_fn(|it| direct.iter().any(|&middle| follows[middle][it]));
            follows[later] = std::array::from_fn(|it| indirect[it] || direct.contains(&it));
            expected.extend(direct.into_iter().filter(|&it| !indirect[it]).map(|it| (it, later)));
        }
        replay.step(&rig.stream, |step| {
            for (to, from) in copies {
                // SAFETY: the buffer outlives the wait below.
                unsafe { step.copy(all.slice(to)?, all.slice(from)?) }?;
            }
            assert_eq!(edges(step), expected);
            Ok(())
        })?;
    }
    rig.stream.synchronize()
}

fn what_cannot_be_seen_is_ordered_with_everything() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, event) = (rig.buffer(&[0u32; 3])?, Event::new(&rig.context)?);
    let all = buffer.as_cell();
    let [a, b, c] = [0, 1, 2].map(|at| all.slice(at..=at).unwrap());
    let echo = &rig.kernels.echo_u32;
    for (between, expected) in
        [&[][..], &[(0, 1), (1, 2)], &[(0, 1), (1, 2)], &[(0, 1), (1, 2)], &[(0, 1)]]
            .into_iter()
            .enumerate()
    {
        // SAFETY: each part has one element, and the buffer outlives the wait below.
        rig.replay_in(branching(3))?.step(&rig.stream, |step| unsafe {
            step.fill(a, 1)?;
            match between {
                0 => step.launch(echo, one(), (b, 1))?,
                1 => step.launch(echo, one(), (b.device_ptr(), 1))?,
                2 => step.launch(echo, one().cooperative(), (b, 1))?,
                3 => step.record(&event)?,
                _ => step.barrier(),
            }
            step.fill(c, 1)?;
            assert_eq!(edges(step), expected, "case {between}");
            Ok(())
        })?;
    }
    rig.stream.synchronize()
}

/// Runs three kernels on the words with these numbers, and checks them. The first takes a while, so
/// that a missing edge shows on a GPU. It returns the rebuilds so far.
fn run(
    rig: &Rig,
    replay: &mut Boxed,
    all: DeviceCell<'_, u32>,
    [first, second, third]: [usize; 3],
) -> Result<u64> {
    let part = |at: usize| all.slice(at..=at);
    rig.stream.fill(all, 0)?;
    // SAFETY: each part has one element, and reading the buffer waits for the step.
    replay.step(&rig.stream, |step| unsafe {
        step.launch(&rig.kernels.late_write, one(), (part(first)?, 5, 200_000))?;
        step.launch(&rig.kernels.affine, one(), (part(second)?, 2, 1, 1))?;
        step.launch(&rig.kernels.affine, one(), (part(third)?, 3, 2, 1))
    })?;
    let mut expected = [0; 3];
    expected[first] = 5;
    expected[second] = 2 * expected[second] + 1;
    expected[third] = 3 * expected[third] + 2;
    assert_eq!(rig.read(all), expected);
    Ok(replay.stats().rebuilds)
}

fn the_graph_follows_new_conflicts_at_once_and_lost_ones_soon() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, mut replay) = (rig.buffer(&[0u32; 3])?, rig.replay_in(branching(3))?);
    let all = buffer.as_cell();
    let mut step = |parts| run(&rig, &mut replay, all, parts);
    assert_eq!([step([0, 1, 2])?, step([2, 0, 1])?, step([0, 0, 1])?], [1, 1, 2]);
    let rebuilds = (0..20).map(|_| step([0, 1, 2])).collect::<Result<Vec<_>>>()?;
    assert_eq!(rebuilds, [&[2; 16][..], &[3; 4]].concat());
    assert_eq!(replay.stats().last_rebuild, Some(RebuildReason::Conflicts));
    Ok(())
}

fn conflicts_that_take_turns_stop_rebuilding() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, mut replay) = (rig.buffer(&[0u32; 3])?, rig.replay_in(branching(3))?);
    for &parts in [[0, 0, 1], [0, 1, 0]].iter().cycle().take(40) {
        run(&rig, &mut replay, buffer.as_cell(), parts)?;
    }
    assert_eq!(replay.stats().rebuilds, 3);
    Ok(())
}

fn foreign_work_with_no_loans_or_with_an_event_is_ordered_with_everything() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, event) = (rig.buffer(&[0u32; 2])?, Event::new(&rig.context)?);
    let (x, y) = buffer.as_cell().split_at(1)?;
    for forms in [1, 2] {
        let mut replay = rig.replay_in(branching(4).forms(forms))?;
        // The later steps use the first one's captures.
        for _ in 0..3 {
            // SAFETY: the event and the buffer outlive the reading below.
            replay.step(&rig.stream, |step| unsafe {
                step.fill(x, 1)?;
                step.as_enqueue().queue_foreign([], 0u8, |stream, []| {
                    Stream::borrow_raw(&rig.context, stream).as_enqueue().queue_fill(x, 2)
                })?;
                step.fill(y, 3)?;
                step.as_enqueue().queue_foreign([Loan::read(x)], 0u8, |stream, _| {
                    let external = sys::CU_EVENT_RECORD_EXTERNAL.0;
                    raw::ok(sys::cuEventRecordWithFlags(event.as_raw(), stream, external));
                    Ok(())
                })?;
                assert_eq!(edges(step), [(0, 1), (1, 2), (2, 3)]);
                Ok(())
            })?;
            assert_eq!((rig.read(x), rig.read(y)), ([2], [3]));
        }
        assert_eq!(replay.stats().captures, 2);
    }
    Ok(())
}

fn each_first_operation_runs_once_and_after_earlier_work() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, mut replay) = (rig.buffer(&[0u32; 5])?, rig.replay_in(branching(4))?);
    let (all, k) = (buffer.as_cell(), &rig.kernels);
    let [launched, foreign, filled, copied, source] =
        [0, 1, 2, 3, 4].map(|at| all.slice(at..=at).unwrap());
    for round in 1..=8 {
        rig.keep_busy(1)?;
        rig.stream.fill(all, round)?;
        // SAFETY: each part has one element, and reading the buffer waits for the step.
        replay.step(&rig.stream, |step| unsafe {
            step.fill(filled, 50)?;
            step.copy(copied, source)?;
            rig.foreign_affine(step.as_enqueue(), foreign, 1, &Cell::new(0))?;
            // The start is a copy of this launch, which is patched in each step.
            match round % 2 {
                1 => step.launch(&k.affine, one(), (launched, 2, round, 1)),
                _ => step.launch(&k.late_write, one(), (launched, 3 * round, MS)),
            }
        })?;
        assert_eq!(rig.read(all), [3 * round, 3 * round + 1, 50, round, round]);
    }
    assert_eq!(replay.stats().rebuilds, 1);
    Ok(())
}

fn only_a_graph_with_several_first_operations_gets_a_start() -> Result<()> {
    let rig = Rig::new()?;
    let mut buffer = rig.buffer(&[0u32; 2])?;
    let (x, y) = buffer.as_cell().split_at(1)?;
    for (second, config, starts) in [(y, one(), 1), (x, one(), 0), (y, one().cooperative(), 0)] {
        let before = sim::count(sys::Symbol::cuGraphNodeSetEnabled);
        // SAFETY: each part has one element, and the buffer outlives the wait below.
        rig.replay_in(branching(3))?.step(&rig.stream, |step| unsafe {
            step.fill(x, 1)?;
            step.fill(second, 2)?;
            step.launch(&rig.kernels.affine, config, (x, 1, 1, 1))
        })?;
        assert_eq!(sim::count(sys::Symbol::cuGraphNodeSetEnabled) - before, starts);
    }
    rig.stream.synchronize()
}
