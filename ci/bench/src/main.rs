//! Runs heapless-cuda, plain C, cudarc and baracuda-driver in turns on the same work, checks each
//! one's results, and prints each part's tables and ratios. `docs/performance.md` gives the method.
//! An argument picks one part, and a number after `steps` or `ticks` sets its rounds.

mod allocations;
mod c;
mod changes;
mod gemm;
mod launches;
mod steps;
mod ticks;
mod transfers;

use std::process::Command;

use heapless_cuda::{Context, Contexted, Driver};

type Result<T = (), E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// The comparisons, by name.
type Ratios = Vec<(&'static str, f64)>;

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The number after the part's name, or else `usual`.
fn rounds(usual: u32) -> Result<u32> {
    let given = std::env::args().nth(2).map(|text| text.parse::<std::num::NonZero<u32>>());
    Ok(given.transpose()?.map_or(usual, u32::from))
}

type Part = fn(&Context) -> Result<Ratios>;

const PARTS: [(&str, Part); 7] = [
    ("launches", launches::compare),
    ("shapes", changes::shapes),
    ("fills", changes::fills),
    ("gemm", gemm::compare),
    ("steps", steps::compare),
    ("ticks", ticks::compare),
    ("transfers", transfers::compare),
];

/// Gives each part a process of its own, since graphs run slower once a process has used many streams.
fn run_all() -> Result {
    for (name, _) in PARTS {
        if !Command::new(std::env::current_exe()?).arg(name).status()?.success() {
            return Err(format!("the part `{name}` failed").into());
        }
        println!();
    }
    Ok(())
}

fn main() -> Result {
    let Some(wanted) = std::env::args().nth(1) else { return run_all() };
    let (_, compare) = PARTS
        .into_iter()
        .find(|&(name, _)| name == wanted)
        .ok_or("the parts are launches, shapes, fills, gemm, steps, ticks and transfers")?;
    let driver = Driver::load()?;
    let device = driver.device(0)?;
    println!("{}, driver for CUDA {}", device.name()?, driver.version());
    c::load(driver);
    allocations::check_counters();

    // All contenders share the primary context. One of the launches runs without it being current.
    let context = Context::new(device)?;
    let _current = (wanted != "launches").then(|| context.guard_context()).transpose()?;
    let ratios = compare(&context)?;
    println!();
    for (name, value) in ratios {
        println!("ratio {name} {value:.3}");
    }
    Ok(())
}
