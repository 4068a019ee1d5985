//! Which library `Driver::load` picks. These cases need a machine with no libcuda of its own.

use crate::harness::{bytes, place};
use crate::library::*;
use heapless_cuda::sys::Version;
use heapless_cuda::{Driver, LoadError, Verdict};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

cases![
    a_driver_that_appears_later_is_found,
    the_first_folder_wins,
    the_unversioned_name_comes_last,
    a_driver_in_the_process_wins_even_if_its_file_is_gone,
    a_stub_in_the_process_does_not_hide_a_driver,
    stubs_and_old_drivers_do_not_hide_a_driver,
    broken_files_do_not_hide_a_driver,
    a_stub_that_tells_a_version_does_not_hide_a_driver,
    a_driver_that_answered_init_ends_the_search,
    the_most_telling_failure_is_reported,
    the_working_directory_is_never_searched: relative_folders,
    a_huge_library_path_is_searched_by_the_same_rules: huge_library_path,
    the_version_is_read_without_init,
    the_version_of_an_old_driver_is_read_but_a_stub_has_none,
];

fn relative_folders() -> String {
    ":.:./:relative".into()
}

fn huge_library_path() -> String {
    let folders = (0..1500).map(|n| format!("/no/such/folder/{n}:"));
    String::from_iter(folders) + &relative_folders()
}

#[track_caller]
fn assert_loads(path: &Path) {
    let driver = Driver::load().unwrap();
    assert_eq!(driver.path(), Some(bytes(path)), "{driver:?}");
    assert_eq!(version_in_table(), Some(driver.version()));
}

/// Asks twice, and expects the same answer.
#[track_caller]
fn assert_fails(verdict: Verdict, path: Option<&Path>) -> LoadError {
    let error = Driver::load().unwrap_err();
    assert_eq!(error.verdict(), verdict, "{error}");
    assert_eq!(error.path(), path.map(bytes), "{error}");
    assert_eq!(Driver::load().unwrap_err(), error);
    error
}

fn a_driver_that_appears_later_is_found() {
    let error = assert_fails(Verdict::NoDriver, None);
    assert!(error.to_string().contains("libcuda.so.1"));
    let path = STUB.at("b/libcuda.so.1");
    assert_fails(Verdict::Stub, Some(&path));
    assert_loads(&GOOD.at(path));
}

fn the_first_folder_wins() {
    NEWER.at("c/libcuda.so.1");
    assert_loads(&GOOD.at("b/libcuda.so.1"));
}

fn the_unversioned_name_comes_last() {
    let unversioned = OLD.at("a/libcuda.so");
    assert_fails(Verdict::TooOld, Some(&unversioned));
    NEWER.at(unversioned);
    assert_loads(&GOOD.at("c/libcuda.so.1"));
}

fn a_driver_in_the_process_wins_even_if_its_file_is_gone() {
    NEWER.at("a/libcuda.so.1");
    let path = GOOD.at("elsewhere/libcuda.so.550.54");
    let _ = open(&path);
    fs::remove_file(&path).unwrap();
    assert_loads(&path);
}

fn a_stub_in_the_process_does_not_hide_a_driver() {
    let _ = open(&STUB.at("elsewhere/libcuda.so"));
    assert_loads(&GOOD.at("c/libcuda.so.1"));
}

fn stubs_and_old_drivers_do_not_hide_a_driver() {
    STUB.at("a/libcuda.so.1");
    OLD.at("b/libcuda.so.1");
    assert_loads(&GOOD.at("c/libcuda.so.1"));
}

fn broken_files_do_not_hide_a_driver() {
    damaged("a/libcuda.so.1", |contents| contents.truncate(5000));
    damaged("b/libcuda.so.1", for_another_machine);
    pipe("c/libcuda.so.1");
    symlink("gone", place("a/libcuda.so")).unwrap();
    damaged("b/libcuda.so", Vec::clear);
    assert_loads(&GOOD.at("c/libcuda.so"));
}

fn a_stub_that_tells_a_version_does_not_hide_a_driver() {
    let init_result = 34;
    let stub = Library { init_result, ..GOOD }.at("a/libcuda.so.1");
    assert_fails(Verdict::Stub, Some(&stub));
    assert_loads(&NEWER.at("b/libcuda.so.1"));
}

fn a_driver_that_answered_init_ends_the_search() {
    let first = NO_DEVICE.at("a/libcuda.so.1");
    let second = GOOD.at("b/libcuda.so.1");
    assert_fails(Verdict::NoDevice, Some(&first));
    assert!(!is_mapped(&second));
    set_init_result(0);
    assert_loads(&first);
}

fn the_most_telling_failure_is_reported() {
    let foreign = damaged("a/libcuda.so.1", for_another_machine);
    assert_fails(Verdict::Unloadable, Some(&foreign));
    let stub = STUB.at("b/libcuda.so.1");
    STUB.at("c/libcuda.so");
    assert_fails(Verdict::Stub, Some(&stub));
    let empty = damaged("c/libcuda.so.1", Vec::clear);
    assert_fails(Verdict::Unloadable, Some(&empty));
    assert_fails(Verdict::TooOld, Some(&OLD.at("a/libcuda.so")));
    assert_fails(Verdict::NoDevice, Some(&NO_DEVICE.at("b/libcuda.so")));
}

fn the_working_directory_is_never_searched() {
    for name in ["libcuda.so.1", "libcuda.so", "relative/libcuda.so.1"] {
        GOOD.at(name);
    }
    assert_fails(Verdict::NoDriver, None);
}

fn a_huge_library_path_is_searched_by_the_same_rules() {
    the_working_directory_is_never_searched();
    the_first_folder_wins();
}

fn the_version_is_read_without_init() {
    OLD.at("a/libcuda.so.1");
    let path = NO_DEVICE.at("b/libcuda.so.1");
    assert_eq!(Driver::installed_version(), Ok(Version::new(12, 4)));
    assert_eq!((init_calls(&path), version_in_table()), (0, None));
}

fn the_version_of_an_old_driver_is_read_but_a_stub_has_none() {
    let verdict = || Driver::installed_version().unwrap_err().verdict();
    assert_eq!(verdict(), Verdict::NoDriver);
    STUB.at("a/libcuda.so.1");
    assert_eq!(verdict(), Verdict::Stub);
    OLD.at("b/libcuda.so.1");
    assert_eq!(Driver::installed_version(), Ok(Version::new(11, 7)));
}
