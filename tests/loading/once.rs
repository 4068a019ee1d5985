//! A process ends up with one driver, however it is asked.

use crate::harness::bytes;
use crate::library::*;
use heapless_cuda::{Driver, LoadError, Verdict};
use std::os::unix::fs::symlink;
use std::sync::Barrier;
use std::{panic, thread};

cases![
    the_loaded_driver_can_be_asked_for_in_every_way,
    a_second_driver_is_refused_and_not_initialised,
    a_resolver_that_differs_in_one_symbol_is_refused,
    a_resolver_that_panics_leaves_loading_usable,
    a_resolver_may_load_the_driver_itself,
    racing_threads_all_get_the_driver,
    threads_racing_with_two_drivers_agree_on_one,
];

#[track_caller]
fn assert_another_is_loaded(error: LoadError) {
    assert_eq!(error.verdict(), Verdict::Unloadable);
    assert!(error.to_string().contains("already loaded"), "{error}");
}

/// Starts sixteen threads at once, and gives each its number.
fn race<T: Send>(run: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (run, start) = (&run, &Barrier::new(16));
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..16).map(|number| {
            scope.spawn(move || {
                start.wait();
                run(number)
            })
        }));
        threads.into_iter().map(|t| t.join().unwrap()).collect()
    })
}

fn the_loaded_driver_can_be_asked_for_in_every_way() {
    NEWER.at("a/libcuda.so.1");
    let path = GOOD.at("driver.so");
    symlink(&path, "link.so").unwrap();
    let version = load_from(&path).unwrap().version();
    for driver in [Driver::load(), load_from("link.so"), load_with(open(&path))] {
        assert_eq!(driver.unwrap().path(), Some(bytes(&path)));
    }
    assert_eq!(Driver::installed_version(), Ok(version));
}

fn a_second_driver_is_refused_and_not_initialised() {
    let driver = load_from(GOOD.at("first.so")).unwrap();
    let second = NEWER.at("second.so");
    assert_another_is_loaded(load_with(open(&second)).unwrap_err());
    assert_another_is_loaded(load_from(&second).unwrap_err());
    assert_eq!(init_calls(&second), 0);
    assert_eq!(version_in_table(), Some(driver.version()));
}

fn a_resolver_that_differs_in_one_symbol_is_refused() {
    let resolver = open(&GOOD.at("driver.so"));
    load_with(resolver).unwrap();
    let replaced = load_with(|name| match name == c"cuLaunchKernel" {
        true => resolver(c"cuDeviceGet"),
        false => resolver(name),
    });
    assert_another_is_loaded(replaced.unwrap_err());
}

fn a_resolver_that_panics_leaves_loading_usable() {
    let resolver = open(&GOOD.at("driver.so"));
    let outcome = panic::catch_unwind(|| {
        load_with(|name| match name == c"cuLaunchKernel" {
            true => panic::resume_unwind(Box::new(())),
            false => resolver(name),
        })
    });
    assert!(outcome.is_err());
    assert_eq!(version_in_table(), None);
    let driver = load_with(resolver).unwrap();
    assert_eq!(version_in_table(), Some(driver.version()));
}

fn a_resolver_may_load_the_driver_itself() {
    let path = GOOD.at("driver.so");
    let resolver = open(&path);
    let driver = load_with(|name| {
        if name == c"cuLaunchKernel" {
            load_from(&path).unwrap();
        }
        resolver(name)
    });
    assert_eq!(driver.unwrap().path(), Some(bytes(&path)));
}

fn racing_threads_all_get_the_driver() {
    STUB.at("a/libcuda.so.1");
    let path = GOOD.at("b/libcuda.so.1");
    race(|_| {
        let driver = Driver::load().unwrap();
        assert_eq!(driver.path(), Some(bytes(&path)));
        assert_eq!(version_in_table(), Some(driver.version()));
    });
}

fn threads_racing_with_two_drivers_agree_on_one() {
    let paths = [GOOD.at("first.so"), NEWER.at("second.so")];
    let outcomes = race(|number| load_from(&paths[number % 2]));
    let winner = Driver::load().unwrap();
    assert_eq!(version_in_table(), Some(winner.version()));
    for (path, outcome) in paths.iter().cycle().zip(outcomes) {
        assert_eq!(outcome.is_ok(), winner.path() == Some(bytes(path)));
        if let Err(error) = outcome {
            assert_another_is_loaded(error);
        }
    }
}
