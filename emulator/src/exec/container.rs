//! A job's real image, under Podman or Docker.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;
use std::process::{self, Stdio};

use tokio::process::Command;

use super::expand::expand;
use crate::cloud::definition::Definition;

/// The exit code with which both engines say that they never started the program.
pub const ENGINE_FAILED: i32 = 125;

/// Podman or Docker, whichever answers first.
pub fn find_container_engine() -> Option<&'static str> {
    ["podman", "docker"].into_iter().find(|engine| {
        let info = process::Command::new(engine).arg("info").output();
        info.is_ok_and(|info| info.status.success())
    })
}

/// The command that runs the job's image, with its `files` at their own paths. No variable's value is an argument.
pub fn command(
    engine: &str,
    job: &Definition,
    variables: &BTreeMap<String, String>,
    files: &HashMap<String, String>,
    folder: &Path,
) -> io::Result<Command> {
    let mut command = Command::new(engine);
    // On the machine's own network, the emulator's address on loopback is the container's too.
    command.args([
        "run",
        "--quiet",
        "--pull=always",
        "--network=host",
        "--platform=linux/amd64",
    ]);
    command.arg("--name").arg(name(folder));
    if engine == "podman"
        && ["127.0.0.1:", "localhost:"]
            .iter()
            .any(|host| job.image_uri.starts_with(host))
    {
        command.arg("--tls-verify=false");
    }

    // The engine's own environment would be upset by a job's HOME or PATH, and the file cannot hold a line break.
    let (mut file, path) = tempfile::NamedTempFile::new_in(folder)?.keep()?;
    for (name, value) in variables {
        if value.contains(['\n', '\r']) {
            command.env(name, value).arg(format!("--env={name}"));
        } else {
            writeln!(file, "{name}={value}")?;
        }
    }
    command.arg("--env-file").arg(path);
    for (path, local) in files {
        command.arg(format!("--volume={local}:{path}:ro,z"));
    }

    let mut words = job.startup_command.clone();
    if words.is_empty() {
        words.extend(job.command.split_whitespace().map(str::to_owned));
    }
    let mut words = words.iter().map(|word| expand(word, variables));
    command.args(
        words
            .next()
            .map(|program| format!("--entrypoint={program}")),
    );
    command.arg("--").arg(&job.image_uri).args(words);
    command.args(job.args.iter().map(|word| expand(word, variables)));
    Ok(command)
}

/// Removes the container of the attempt that has this `folder`, even if it still runs.
pub async fn remove(engine: &str, folder: &Path) {
    let mut command = Command::new(engine);
    command
        .args(["rm", "--force", "--volumes"])
        .arg(name(folder));
    if engine == "podman" {
        command.arg("--time=0");
    }
    // There is none if the image could not be pulled.
    let _ = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .await;
}

fn name(folder: &Path) -> &std::ffi::OsStr {
    folder.file_name().unwrap_or_default()
}
