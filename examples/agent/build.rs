//! Leaves out of the binary what it has no use for.

use std::path::{Path, PathBuf};
use std::{env, fs};

const PTX: &str = "kernels/agent.ptx";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={PTX}");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(out.join("agent.ptx"), compact(&fs::read_to_string(PTX).unwrap())).unwrap();
    if env::var("DEBUG").as_deref() == Ok("false") {
        discard_unwind_tables(&out);
    }
}

/// The same PTX without its comments, blank lines and alignment.
fn compact(ptx: &str) -> String {
    let lines =
        ptx.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    let single_spaced = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    lines.map(|line| single_spaced(line).replace(", ", ",") + "\n").collect()
}

/// Nothing unwinds, and the tables would be a sixth of the binary.
fn discard_unwind_tables(out: &Path) {
    let script = out.join("discard.ld");
    let text = "SECTIONS { /DISCARD/ : { *(.eh_frame) *(.comment) } } INSERT AFTER .text;";
    fs::write(&script, text).unwrap();
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    println!("cargo::rustc-link-arg-bins=-Wl,--no-eh-frame-hdr");
    // GNU ld would pad the file to keep the code on pages of its own.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,noseparate-code");
}
