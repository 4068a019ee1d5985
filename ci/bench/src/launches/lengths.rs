//! The cost of a node in a short step and in a long one.

use std::time::Instant;

use heapless_cuda::Contexted;

use super::ours::Shared;
use crate::{Ratios, Result, c, median};

const ROUNDS: usize = 100;
/// The steps of a turn that warm the caches, and those that are timed.
const TURN: (usize, usize) = (2, 4);

/// Both lengths take turns, since the host's speed drifts by more than they differ.
pub fn compare(shared: &Shared) -> Result<Ratios> {
    let _current = shared.stream.guard_context()?;
    let mut ways = Vec::new();
    for len in [100, 1000] {
        for contender in [shared.replayed()?, shared.in_c(c::c_patched)?] {
            ways.push((len, contender, Vec::new()));
        }
    }
    for round in 0..ROUNDS {
        let mut order = Vec::from_iter(&mut ways);
        fastrand::shuffle(&mut order);
        for (len, contender, samples) in order {
            let mut random = fastrand::Rng::with_seed(round as u64);
            for step in 0..TURN.0 + TURN.1 {
                let scalars = Vec::from_iter((0..*len).map(|_| random.u32(..)));
                let start = Instant::now();
                contender.step(&scalars)?;
                let each = start.elapsed().as_secs_f64() * 1e9 / f64::from(*len);
                samples.extend((step >= TURN.0).then_some(each));
                contender.wait()?;
            }
        }
    }
    for [(len, ours, _), (_, theirs, _)] in ways.as_chunks_mut().0 {
        if ours.output()? != theirs.output()? {
            return Err(format!("a replay of {len} kernels and C disagree").into());
        }
    }
    let [short, c_short, long, c_long] = std::array::from_fn(|way| median(&mut ways[way].2));
    println!("\n{:<42} {:>8} {:>8}", "host ns for each node, all changed", 100, 1000);
    println!("{:<42} {short:8.1} {long:8.1}", "patched: heapless-cuda Replay");
    println!("{:<42} {c_short:8.1} {c_long:8.1}", "patched: C");
    Ok(vec![("replay_node_1000_vs_100", long / short), ("c_node_1000_vs_100", c_long / c_short)])
}
