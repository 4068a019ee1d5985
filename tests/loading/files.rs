//! Damaged files and odd paths, given to `load_from`.

use crate::harness::{bytes, place};
use crate::library::*;
use heapless_cuda::Verdict;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

cases![
    a_missing_file_is_no_driver,
    each_kind_of_bad_file_is_unloadable_by_name,
    a_library_cut_at_any_length_never_crashes,
    the_loaders_own_words_are_kept,
    a_long_loader_message_is_cut_between_characters,
    a_long_path_keeps_its_end,
    a_path_of_any_bytes_loads_and_prints_on_one_line,
    a_bare_name_is_a_file_in_the_working_directory,
];

fn a_missing_file_is_no_driver() {
    for path in [place("missing.so"), "".into()] {
        let error = load_from(path).unwrap_err();
        assert_eq!(error.verdict().as_str(), "no-driver");
        assert!(error.to_string().contains("no such file"), "{error}");
    }
}

fn each_kind_of_bad_file_is_unloadable_by_name() {
    for (path, words) in [
        (damaged("1", Vec::clear), "is an empty file"),
        (damaged("2", |b| b.fill(b'x')), "is not a shared library"),
        (damaged("3", |b| b[16..18].fill(0)), "is not a shared"),
        (damaged("4", |b| b.truncate(5000)), "is cut short"),
        (damaged("5", |b| b[32..40].fill(0xff)), "is cut short"),
        (damaged("6", for_another_machine), "another architecture"),
        (damaged("7", |b| b[4] = 1), "another architecture"),
        (pipe("8"), "it is a pipe"),
        ("/".into(), "it is a directory"),
        ("/a\0b".into(), "NUL"),
        ("/a".repeat(3000).into(), "too long"),
    ] {
        let error = load_from(path).unwrap_err();
        assert_eq!(error.verdict().as_str(), "unloadable", "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

fn a_library_cut_at_any_length_never_crashes() {
    let path = STUB.at("cut.so");
    let file = fs::File::options().write(true).open(&path).unwrap();
    let mut verdicts = Vec::new();
    for len in (0..file.metadata().unwrap().len()).rev() {
        file.set_len(len).unwrap();
        verdicts.push(load_from(&path).unwrap_err().verdict());
    }
    verdicts.dedup();
    // It loads for as long as only what follows the segments is gone.
    assert_eq!(verdicts, [Verdict::Stub, Verdict::Unloadable]);
}

fn the_loaders_own_words_are_kept() {
    let flags = &["-DNEEDS_SOMETHING"];
    let error = load_from(Library { flags, ..GOOD }.at("needy.so")).unwrap_err();
    assert_eq!(error.verdict(), Verdict::Unloadable);
    let message = error.loader_message().unwrap();
    assert!(message.contains("something_that_nothing_defines"));
    assert!(error.to_string().contains(message));
    assert_eq!(error.to_string().matches("needy.so").count(), 1);
}

fn a_long_loader_message_is_cut_between_characters() {
    for start in ["a", "ab", "abc"] {
        let name = format!("-Dsomething_that_nothing_defines={start}{}", "語".repeat(80));
        let flags = vec!["-DNEEDS_SOMETHING", name.leak()].leak();
        let error = load_from(Library { flags, ..GOOD }.at("needy.so")).unwrap_err();
        let message = error.loader_message().unwrap();
        assert!(message.ends_with("語...") && message.len() <= 160, "{message}");
    }
}

fn a_long_path_keeps_its_end() {
    let folder = "語".repeat(80);
    for name in ["a.so", "ab.so", "abc.so"] {
        let error = load_from(place(format!("{folder}/{name}"))).unwrap_err();
        let kept = str::from_utf8(error.path().unwrap()).unwrap();
        assert!(kept.starts_with("...語") && kept.ends_with(name), "{kept}");
    }
    let path = GOOD.at(format!("{folder}/driver.so"));
    assert_eq!(load_from(&path).unwrap().path(), Some(bytes(&path)));
}

fn a_path_of_any_bytes_loads_and_prints_on_one_line() {
    let name = OsStr::from_bytes(b"odd\xff\n.so");
    let path = STUB.at(name);
    let error = load_from(&path).unwrap_err();
    assert_eq!(error.path(), Some(bytes(&path)));
    assert!(error.to_string().contains("odd\u{fffd}\u{fffd}.so is the"));
    assert_eq!(load_from(GOOD.at(name)).unwrap().path(), Some(bytes(&path)));
}

fn a_bare_name_is_a_file_in_the_working_directory() {
    NEWER.at("a/libcuda.so.1");
    let error = load_from("libcuda.so.1").unwrap_err();
    assert_eq!(error.verdict(), Verdict::NoDriver);
    let path = GOOD.at("libcuda.so.1");
    assert_eq!(load_from("libcuda.so.1").unwrap().path(), Some(bytes(&path)));
}
