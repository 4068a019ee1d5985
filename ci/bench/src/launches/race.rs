//! Timing contenders in turns, and checking what they computed.

use std::time::Instant;

use heapless_cuda::{Context, Contexted};

use super::{Entrant, NOT_CURRENT, input};
use crate::{Result, allocations, median};

const ROUNDS: usize = 200;
/// The timed steps in a contender's turn. Two more before them warm the caches.
const TURN: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Changing {
    All,
    One,
}

/// The medians of a step, in microseconds.
#[derive(Clone, Copy)]
pub struct Times {
    /// Until the last call has returned.
    pub host: f64,
    /// Until the wait for the stream has returned.
    pub done: f64,
}

pub struct Results(Vec<(&'static str, Times)>);

impl Results {
    pub fn host(&self, name: &str) -> f64 {
        self.0.iter().find(|(found, _)| *found == name).unwrap().1.host
    }

    /// The least of each time, among the contenders whose names start with `prefix`.
    pub fn best(&self, prefix: &str) -> Times {
        let times = self.0.iter().filter(|(name, _)| name.starts_with(prefix)).map(|row| row.1);
        times.reduce(|a, b| Times { host: a.host.min(b.host), done: a.done.min(b.done) }).unwrap()
    }
}

#[derive(Default)]
struct Samples {
    host: Vec<f64>,
    done: Vec<f64>,
    allocations: [usize; 2],
}

pub fn race(
    context: &Context,
    mut entrants: Vec<Entrant>,
    kernels: usize,
    changing: Changing,
) -> Result<Results> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut samples: Vec<Samples> = entrants.iter().map(|_| Samples::default()).collect();
    let mut order: Vec<usize> = (0..entrants.len()).collect();
    let mut scalars = vec![0; kernels];
    // Each element of the output is `slope * input + offset`.
    let (mut slope, mut offset) = (0u32, 0u32);

    // The first round builds graphs and loads code, and is not counted.
    for round in 0..=ROUNDS {
        let mut next_step = || {
            let changed =
                if changing == Changing::All { 0..kernels } else { kernels / 2..kernels / 2 + 1 };
            scalars[changed].fill_with(|| random.u32(..));
            scalars.clone()
        };
        let steps: Vec<_> = (0..2 + TURN).map(|_| next_step()).collect();
        for &scalar in steps.iter().flatten() {
            slope = slope.wrapping_mul(31).wrapping_add(1);
            offset = offset.wrapping_mul(31).wrapping_add(scalar);
        }
        random.shuffle(&mut order);
        for &index in &order {
            let ((name, contender), samples) = (&mut entrants[index], &mut samples[index]);
            // SAFETY: the handle is dropped at once.
            let stray = unsafe { Context::borrow_current(context.device().driver()) }.is_ok();
            assert!(!stray, "a contender left its context current");
            let _current = (*name != NOT_CURRENT).then(|| context.guard_context()).transpose()?;
            for (number, scalars) in steps.iter().enumerate() {
                let before = allocations::so_far();
                let start = Instant::now();
                contender.step(scalars)?;
                let host = start.elapsed();
                let after = allocations::so_far();
                contender.wait()?;
                let done = start.elapsed();
                if round > 0 && number >= 2 {
                    samples.host.push(host.as_secs_f64() * 1e6);
                    samples.done.push(done.as_secs_f64() * 1e6);
                    (0..2).for_each(|kind| samples.allocations[kind] += after[kind] - before[kind]);
                }
            }
        }
    }

    let expected: Vec<_> =
        input().iter().map(|x| x.wrapping_mul(slope).wrapping_add(offset)).collect();
    let changed = if changing == Changing::All { "every scalar" } else { "one scalar" };
    println!(
        "\n{:<42}  host us  done us  Rust allocs  mallocs",
        format!("{kernels}-kernel step, {changed} changed")
    );
    let mut results = Vec::new();
    let _current = context.guard_context()?;
    for ((name, contender), mut samples) in entrants.iter_mut().zip(samples) {
        if contender.output()? != expected {
            return Err(format!("{name} computed a wrong result").into());
        }
        let (host, done) = (median(&mut samples.host), median(&mut samples.done));
        let [rust, other] =
            samples.allocations.map(|count| count as f64 / samples.host.len() as f64);
        println!("{name:<42} {host:8.2} {done:8.2} {rust:12.3} {other:8.3}");
        results.push((*name, Times { host, done }));
    }
    drop(entrants);
    Ok(Results(results))
}
