//! One suite for two drivers: the fake, and the real one. `harness` says how to add to it.

#[macro_use]
mod harness;

mod driver_facts;
mod fake_driver;

const MODULES: &[&[harness::Case]] = &[
    driver_facts::CASES,
    fake_driver::CASES,
    // Add the next above this line.
];

fn main() -> std::process::ExitCode {
    harness::main(MODULES)
}
