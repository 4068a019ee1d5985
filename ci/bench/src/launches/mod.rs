//! Steps of small dependent kernels, launched plainly and through graphs.

mod baracuda;
mod cudarc;
mod lengths;
mod ours;
mod race;

use heapless_cuda::{Context, Contexted};

use self::ours::Shared;
use self::race::{Changing, race};
use crate::{Ratios, Result, c};

const PTX: &str = include_str!("../../kernels/mix.ptx");

/// The elements of each buffer, and the threads of the one block.
const LEN: u32 = 256;

/// The one contender that takes its turns with no context current.
const NOT_CURRENT: &str = "plain: heapless-cuda, context not current";

fn input() -> Vec<u32> {
    (1..=LEN).collect()
}

/// One way to run the work, on an output that starts as zeros.
trait Contender {
    /// Queues one launch of `mix` for each scalar.
    fn step(&mut self, scalars: &[u32]) -> Result;
    fn wait(&mut self) -> Result;
    fn output(&mut self) -> Result<Vec<u32>>;
}

type Entrant = (&'static str, Box<dyn Contender>);

fn entrants(shared: &Shared) -> Result<Vec<Entrant>> {
    let _current = shared.stream.guard_context()?;
    let mut all = vec![
        ("plain: heapless-cuda", shared.typed()?),
        ("plain: heapless-cuda, untyped", shared.untyped()?),
        (NOT_CURRENT, shared.typed()?),
        ("plain: C", shared.in_c(c::c_plain)?),
        ("recaptured: C", shared.in_c(c::c_recapture)?),
        ("patched: heapless-cuda Replay", shared.replayed()?),
        ("patched: C", shared.in_c(c::c_patched)?),
    ];
    all.extend(cudarc::entrants()?);
    all.extend(baracuda::entrants(shared)?);
    all.sort_by_key(|(name, _)| {
        name.split_once(':').map(|(way, _)| (way != "plain", way == "patched"))
    });
    Ok(all)
}

pub fn compare(context: &Context) -> Result<Ratios> {
    const REPLAY: &str = "patched: heapless-cuda Replay";
    let shared = Shared::new(context)?;
    let full = |kernels, changing| race(context, entrants(&shared)?, kernels, changing);
    let single = full(1, Changing::All)?;
    let all = full(32, Changing::All)?;
    let one = full(32, Changing::One)?;

    let mut ratios = vec![
        ("launch_vs_c", all.host("plain: heapless-cuda") / all.host("plain: C")),
        ("untyped_launch_vs_c", all.host("plain: heapless-cuda, untyped") / all.host("plain: C")),
        ("replay32_vs_plain", all.best("plain").host / all.host(REPLAY)),
        ("replay32_vs_recapture", all.best("recaptured").host / all.host(REPLAY)),
        ("replay32_done", all.best("plain").done / all.best(REPLAY).done),
        ("replay32_one_changed", one.best("plain").host / one.host(REPLAY)),
        ("replay1_vs_plain", single.best("plain").host / single.host(REPLAY)),
        ("replay32_vs_c", all.host(REPLAY) / all.host("patched: C")),
    ];
    ratios.extend(lengths::compare(&shared)?);
    Ok(ratios)
}
