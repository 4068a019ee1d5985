//! Compiles the C contender, against the real `cuda.h`.

use std::process::Command;

fn main() {
    let fetched = Command::new("../fetch").args(["pip", "nvidia-cuda-runtime==13.5.76"]).output();
    let fetched = fetched.expect("ci/fetch runs");
    assert!(fetched.status.success(), "{}", String::from_utf8_lossy(&fetched.stderr));
    let headers = String::from_utf8(fetched.stdout).unwrap().trim().to_owned();
    cc::Build::new()
        .include(headers + "/nvidia/cu13/include")
        .files(["c/contender.c", "c/mallocs.c"])
        .compile("contender");
    println!("cargo::rerun-if-changed=c");
}
