//! Leaves out of a release binary what it cannot use.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("DEBUG").as_deref() != Ok("false") {
        return;
    }
    // Nothing unwinds, and the unwind tables are a sixth of the binary.
    let script = Path::new(&env::var_os("OUT_DIR").unwrap()).join("discard.ld");
    let text = "SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;";
    fs::write(&script, text).unwrap();
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    println!("cargo::rustc-link-arg-bins=-Wl,--no-eh-frame-hdr");
    // GNU ld would pad the file to keep the code on pages of its own.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,noseparate-code");
}
