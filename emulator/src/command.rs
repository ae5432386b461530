//! Running the user's command against the emulator.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{ExitCode, ExitStatus};

use tokio::process::{Child, Command};

/// A shell's statuses for a command that is missing, and for one that cannot be executed.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

/// Runs the command with `variables` in place of any of a real account, and gives its exit status.
pub async fn run(
    program: &OsStr,
    words: &[OsString],
    variables: impl Iterator<Item = (&'static str, String)>,
) -> io::Result<ExitCode> {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("SCW_") || text.starts_with("SCALEWAY_") {
            command.env_remove(&name);
        }
    }
    command.args(words).envs(variables);
    match wait(|| command.spawn()).await? {
        Ok(status) => Ok(exit_code(status)),
        Err(error) => {
            super::note(&format!(
                "scwjobs-emulator: cannot run {}: {error}",
                program.display()
            ));
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            Ok(ExitCode::from(if is_missing {
                NOT_FOUND
            } else {
                NOT_EXECUTABLE
            }))
        }
    }
}

/// Serves on through any signal, so that the command can clean up. A terminal sends Ctrl-C to the command itself,
/// and a second would make Terraform give up. SIGTERM is passed on. The inner error is that of the start.
#[cfg(unix)]
async fn wait(start: impl FnOnce() -> io::Result<Child>) -> io::Result<io::Result<ExitStatus>> {
    use rustix::process::{Pid, Signal, kill_process};
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut child = match start() {
        Ok(child) => child,
        Err(error) => return Ok(Err(error)),
    };
    loop {
        tokio::select! {
            status = child.wait() => return status.map(Ok),
            _ = terminate.recv() => {}
        }
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, Signal::TERM)?;
        }
    }
}

#[cfg(windows)]
async fn wait(start: impl FnOnce() -> io::Result<Child>) -> io::Result<io::Result<ExitStatus>> {
    match start() {
        Ok(mut child) => child.wait().await.map(Ok),
        Err(error) => Ok(Err(error)),
    }
}

/// As a shell gives it: 128 and the number, for a command that a signal has ended.
fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(u8::try_from(128 + signal).unwrap_or(u8::MAX));
    }
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.map_or(ExitCode::FAILURE, ExitCode::from)
}
