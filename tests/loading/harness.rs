//! Runs each case in a child process, in an empty folder of its own.
//!
//! The child's `LD_LIBRARY_PATH` names the folders `a`, `b` and `c` in there.

use heapless_cuda::{Driver, Verdict};
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

const CASE: &str = "HEAPLESS_CUDA_LOADING_CASE";

#[derive(Clone, Copy)]
pub struct Case {
    pub module: &'static str,
    pub name: &'static str,
    pub run: fn(),
    /// Gives text to put at the front of `LD_LIBRARY_PATH`.
    pub library_path: &'static [fn() -> String],
}

pub fn main(cases: &[Case]) {
    if let Ok(name) = env::var(CASE) {
        // SAFETY: `alarm` has no preconditions. It turns a hang into a failure.
        unsafe { libc::alarm(300) };
        return (cases.iter().find(|case| case.name == name).unwrap().run)();
    }
    // The search would find this machine's own libcuda behind those of a case.
    let found = Driver::installed_version().map_err(|error| error.verdict());
    let has_libcuda = found != Err(Verdict::NoDriver);
    let trials = cases.iter().map(|&case| {
        let module = case.module.rsplit("::").next().unwrap();
        Trial::test(format!("{module}::{}", case.name), move || in_child(case))
            .with_ignored_flag(has_libcuda && module == "search")
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn in_child(case: Case) -> Result<(), Failed> {
    let folder = env::temp_dir().join(format!("loading-{}-{}", process::id(), case.name));
    fs::create_dir_all(&folder)?;
    let folder = folder.canonicalize()?;
    let front = case.library_path.iter().map(|text| text());
    let ours = ["a", "b", "c"].map(|name| folder.join(name).display().to_string());
    let output = Command::new(env::current_exe()?)
        .env(CASE, case.name)
        .env("LD_LIBRARY_PATH", Vec::from_iter(front.chain(ours)).join(":"))
        .current_dir(&folder)
        .output()?;
    fs::remove_dir_all(&folder)?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // A case that passes prints nothing, and neither does the crate.
    if output.status.success() && said.is_empty() {
        Ok(())
    } else {
        Err(format!("{}\n{said}", output.status).into())
    }
}

/// The absolute path of `name` in the case's folder, with the folders above it made.
pub fn place(name: impl AsRef<Path>) -> PathBuf {
    let path = env::current_dir().unwrap().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
