//! Misuse that must not compile.
//!
//! Each binary of the package in `cases` is one topic. A line that must be refused ends with
//! `//~ TEXT`, once for each error, where `TEXT` is a part of the error's first line: its code, or
//! a phrase that this crate wrote. Any other error fails the test, so the code around a refused
//! line shows what does compile.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn each_annotated_line_is_refused_and_no_other() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compile_fail/cases");
    let output = Command::new(env!("CARGO"))
        .args(["check", "--offline", "--keep-going", "--quiet", "--bins"])
        .args(["--message-format=short", "--color=never", "--target-dir"])
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_fail"))
        .current_dir(&package)
        .output()
        .expect("cargo starts");
    let report = String::from_utf8_lossy(&output.stderr).replace('\\', "/");

    // The start of each expected error, and the text that it holds.
    let mut expected = Vec::new();
    for entry in fs::read_dir(package.join("src/bin")).unwrap() {
        let entry = entry.unwrap();
        let (file, source) = (entry.file_name(), fs::read_to_string(entry.path()).unwrap());
        for (number, line) in (1..).zip(source.lines()) {
            let place = format!("src/bin/{}:{number}:", file.display());
            expected
                .extend(line.split("//~").skip(1).map(|t| (place.clone(), t.trim().to_owned())));
        }
    }
    assert!(!expected.is_empty(), "no line is annotated");

    let is_error = |line: &&str| line.starts_with("error") || line.contains(": error");
    let is_summary =
        |line: &&str| line.starts_with("error: could not compile `compile-fail-cases`");
    let errors = Vec::from_iter(report.lines().filter(is_error).filter(|line| !is_summary(line)));
    let fits = |error: &str, (place, text): &(String, String)| {
        error.starts_with(place) && error.contains(text)
    };
    let missing = expected.iter().filter(|wanted| !errors.iter().any(|error| fits(error, wanted)));
    let unexpected =
        errors.iter().filter(|error| !expected.iter().any(|wanted| fits(error, wanted)));
    let complaints = Vec::from_iter(
        unexpected
            .map(|error| format!("unexpected: {error}"))
            .chain(missing.map(|(place, text)| format!("missing: {place} {text}"))),
    );
    assert!(complaints.is_empty(), "\n{}\n", complaints.join("\n"));
}
