//! Running a case in a process of its own.

use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;

const CASE: &str = "HEAPLESS_CUDA_TEST_CASE";
const PARAMETER: &str = "HEAPLESS_CUDA_TEST_PARAMETER";

/// The name of the case that this process is running.
pub(super) static RUNNING: Mutex<&str> = Mutex::new("");

/// The one case that this process is for.
pub(super) fn only_case() -> Option<String> {
    std::env::var(CASE).ok()
}

/// Whether other cases run in this process too.
pub(super) fn is_shared() -> bool {
    only_case().is_none()
}

pub(super) fn command_for(case: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(CASE, case).env_remove(PARAMETER).stdin(Stdio::null());
    command
}

/// What [`rerun`] or [`child`] gave this process. The first run of a case has none.
pub fn parameter() -> Option<String> {
    std::env::var(PARAMETER).ok()
}

/// A command that runs the current case again, with the usual checks at its end.
pub fn child(parameter: impl ToString) -> Command {
    let mut command = command_for(&RUNNING.lock().unwrap());
    command.env(PARAMETER, parameter.to_string());
    command
}

/// Runs [`child`] to its end.
pub fn rerun(parameter: impl ToString) -> Rerun {
    Rerun::of(&mut child(parameter))
}

#[must_use]
pub struct Rerun {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    parameter: String,
}

impl Rerun {
    pub fn of(command: &mut Command) -> Rerun {
        let output = command.output().expect("the suite can start itself");
        let parameter =
            command.get_envs().find_map(|(name, value)| value.filter(|_| name == PARAMETER));
        Rerun {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            parameter: parameter.unwrap_or_default().to_string_lossy().into_owned(),
        }
    }

    /// Fails unless the child passed, and returns what it printed.
    #[track_caller]
    pub fn passed(self) -> String {
        assert!(self.status.success(), "with parameter `{}`: {}", self.parameter, self.describe());
        self.stdout
    }

    pub(super) fn describe(&self) -> String {
        format!("{}\n{}{}", self.status, self.stdout, self.stderr)
    }
}
