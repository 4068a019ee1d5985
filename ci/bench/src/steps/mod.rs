//! Steps as real programs have them: with another library's calls, branches, changing forms and loops.

mod c;
mod cudarc;
mod ours;
mod race;
mod work;

use heapless_cuda::{Context, Stream};

use self::cudarc::Cudarc;
use crate::gemm::with_blas;
use crate::{Ratios, Result};
use race::{Race, Times};
use work::{Kind, LANES, Op, Site};

pub fn compare(context: &Context) -> Result<Ratios> {
    let rounds = crate::rounds(60)?;
    let cudarc = Cudarc::new()?;
    // SAFETY: the stream is the primary context's, and outlives this handle.
    let stream = unsafe { Stream::borrow_raw(context, cudarc.streams[0].cu_stream().cast()) };
    with_blas(&stream, |blas| {
        let race = Race { site: &Site::new(&stream, blas)?, rounds };
        let mut ratios = Ratios::new();
        for part in [foreign, lanes, inference, forms, churn, loops] {
            ratios.extend(part(&race, &cudarc)?);
        }
        Ok(ratios)
    })
}

/// The least time until done.
fn best(times: &[Times]) -> f64 {
    times.iter().map(|times| times.done).fold(f64::INFINITY, f64::min)
}

fn foreign(race @ Race { site, .. }: &Race, cudarc: &Cudarc) -> Result<Ratios> {
    let entrants = [
        ("plain: heapless-cuda", ours::plain(site)),
        ("plain: C", c::contender(site, c::PLAIN)),
        ("plain: cudarc", cudarc.plain(site)),
        ("recaptured: C", c::contender(site, c::RECAPTURED)),
        ("recaptured: cudarc", cudarc.recaptured(site)),
        ("patched: C, by hand", c::contender(site, c::CHAIN)),
        ("patched: heapless-cuda", ours::chains(site)),
    ];
    let title = "48 kernels, each followed by a matrix product of batch 8; 24 scalars change";
    let times @ [.., by_hand, replay] = race.run(title, entrants, |step| {
        let pair = |index| [Op::mix(index as u32 % 2 * step, 1), Op::gemm(index)];
        (0, (0..48).flat_map(pair).collect())
    })?;
    Ok(vec![
        ("foreign48_vs_plain", best(&times[..3]) / replay.done),
        ("foreign48_vs_recapture", best(&times[3..5]) / replay.done),
        ("foreign48_vs_c", replay.done / by_hand.done),
    ])
}

fn lanes(race @ Race { site, .. }: &Race, cudarc: &Cudarc) -> Result<Ratios> {
    let mut ratios = Ratios::new();
    for (kind, joins, title, names) in [
        (Kind::Matvec, false, "in four lanes", ["lanes4_vs_chain", "lanes4_vs_c"]),
        (Kind::Matvec, true, "that join after every four", ["joined4_vs_chain", "joined4_vs_c"]),
        (
            Kind::SimpleMatvec,
            false,
            "in four lanes, by a simple kernel",
            ["simple_lanes4_vs_chain", "simple_lanes4_vs_c"],
        ),
        (
            Kind::SimpleMatvec,
            true,
            "that join after every four, by a simple kernel",
            ["simple_joined4_vs_chain", "simple_joined4_vs_c"],
        ),
    ] {
        let entrants = [
            ("chain: heapless-cuda", ours::chains(site)),
            ("chain: C", c::contender(site, c::CHAIN)),
            ("branches: cudarc, captured from four streams", cudarc.captured(site, LANES)),
            ("branches: C, by hand", c::contender(site, c::BRANCHES)),
            ("branches: heapless-cuda, inferred", ours::branches(site)?),
        ];
        let title = format!("32 products of a matrix and a vector {title}");
        let times @ [.., by_hand, inferred] = race.run(&title, entrants, |_| {
            (0, (0..32).map(|index| Op { kind, ..Op::matvec(index, joins) }).collect())
        })?;
        let values = [best(&times[..2]) / inferred.done, inferred.done / by_hand.done];
        ratios.extend(names.into_iter().zip(values));
    }
    Ok(ratios)
}

fn inference(race @ Race { site, .. }: &Race, cudarc: &Cudarc) -> Result<Ratios> {
    let entrants = [
        ("recaptured: cudarc", cudarc.recaptured(site)),
        ("patched: C, by hand", c::contender(site, c::CHAIN)),
        ("patched: heapless-cuda", ours::chains(site)),
        ("patched: heapless-cuda, inferring", ours::branches(site)?),
    ];
    let title = "32 kernels that all conflict; every scalar changes";
    let [.., chain, inferred] = race.run(title, entrants, |step| {
        (0, (0..32).map(|index| Op::mix(step + index, 1)).collect())
    })?;
    Ok(vec![("inferred32_vs_replay32", inferred.host / chain.host)])
}

fn forms(race @ Race { site, .. }: &Race, cudarc: &Cudarc) -> Result<Ratios> {
    let entrants = [
        ("plain: heapless-cuda", ours::plain(site)),
        ("recaptured: cudarc, a graph for each", cudarc.recaptured(site)),
        ("patched: C, a graph for each", c::contender(site, c::CHAIN)),
        ("patched: heapless-cuda, a replay for each", ours::chains(site)),
        ("patched: heapless-cuda, one replay", ours::forms(site)?),
    ];
    let title = "eight forms in turn, of 29 to 36 kernels and 1 to 8 blocks; one scalar changes";
    let [.., separate, one] = race.run(title, entrants, |step| {
        let form = step % 8;
        let op = |index| Op::mix(if index == 0 { step } else { index }, 1 + form);
        (form as usize, (0..29 + form).map(op).collect())
    })?;
    Ok(vec![("forms8_vs_separate", one.done / separate.done)])
}

fn churn(race @ Race { site, .. }: &Race, cudarc: &Cudarc) -> Result<Ratios> {
    let entrants = [
        ("plain: heapless-cuda", ours::plain(site)),
        ("plain: C", c::contender(site, c::PLAIN)),
        ("plain: cudarc", cudarc.plain(site)),
        ("heapless-cuda, a replay of eight forms", ours::forms(site)?),
    ];
    let title = "a new form in every step, of 24 to 40 kernels with random grids";
    let times @ [.., replay] = race.run(title, entrants, |step| {
        (0, (0..fastrand::u32(24..=40)).map(|_| Op::mix(step, fastrand::u32(1..=4))).collect())
    })?;
    Ok(vec![("churn_vs_plain", replay.done / best(&times[..3]))])
}

fn loops(race @ Race { site, .. }: &Race, cudarc: &Cudarc) -> Result<Ratios> {
    let entrants = [
        ("a graph and a wait: heapless-cuda", race.on_the_host(ours::chains(site))?),
        ("a graph and a wait: C", race.on_the_host(c::contender(site, c::CHAIN))?),
        ("a graph and a wait: cudarc", race.on_the_host(cudarc.captured(site, 1))?),
        ("on the device: C, by hand", c::device_loop(site)?),
        ("on the device: heapless-cuda", ours::device_loop(site)),
    ];
    let times @ [.., by_hand, replay] = race.run("100 rounds of four kernels", entrants, |_| {
        (0, vec![Op::mix(1, 1), Op::mix(2, 1), Op::mix(3, 1), Op::count_down()])
    })?;
    Ok(vec![
        ("loop_vs_host", best(&times[..3]) / replay.done),
        ("loop_vs_c", replay.done / by_hand.done),
    ])
}
