//! From a job to the command that runs it: its words, environment and files.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io};

use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::container;
use super::expand::expand;
use crate::cloud::definition::Definition;
use crate::cloud::launch::Launch;
use crate::cloud::reference::Target;

/// All that a job gets of the emulator's own environment.
const INHERITED: &[&str] = if cfg!(windows) {
    &["PATH", "SystemRoot"]
} else {
    &["PATH"]
};

/// Starts an attempt's process, in a process group and a folder of its own.
///
/// # Errors
/// The run's `error_message`, which quotes nothing that a secret went into.
pub fn spawn(launch: &Launch) -> Result<(Child, TempDir), String> {
    let (folder, files) =
        write_files(launch).map_err(|error| format!("cannot write the run's files: {error}"))?;
    let (mut command, program) = match launch.container_engine {
        Some(engine) => {
            let variables = variables(launch).collect();
            let command =
                container::command(engine, &launch.job, &variables, &files, folder.path());
            (
                command.map_err(|error| format!("cannot write the run's variables: {error}"))?,
                engine,
            )
        }
        None => local(launch, &files)?,
    };
    command
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    #[cfg(unix)]
    command.process_group(0);
    match command.spawn() {
        Ok(child) => Ok((child, folder)),
        Err(error) => Err(format!("cannot run {program:?} on this machine: {error}")),
    }
}

/// The job's own command, which finds its `files` at their local paths, and its program as the job names it.
fn local<'a>(
    launch: &'a Launch,
    files: &HashMap<String, String>,
) -> Result<(Command, &'a str), String> {
    let words = words(&launch.job);
    let Some((program, arguments)) = words.split_first() else {
        return Err(
            "the job has no startup_command, and --exec pulls no image to find one in. --containers does".into(),
        );
    };
    let localize = |text: String| files.get(&text).cloned().unwrap_or(text);
    let variables = variables(launch).map(|(name, value)| (name, localize(value)));
    let variables: BTreeMap<_, _> = variables.collect();
    let resolve = |word: &&str| localize(expand(word, &variables));

    let mut command = Command::new(resolve(program));
    command
        .args(arguments.iter().map(resolve))
        .env_clear()
        .envs(
            INHERITED
                .iter()
                .filter_map(|name| Some((name, env::var_os(name)?))),
        )
        .envs(&variables);
    Ok((command, program))
}

/// Empty without a command: `args` alone are for the image's entry point.
fn words(job: &Definition) -> Vec<&str> {
    let mut words: Vec<_> = job.startup_command.iter().map(String::as_str).collect();
    if words.is_empty() {
        words.extend(job.command.split_whitespace());
    }
    if !words.is_empty() {
        words.extend(job.args.iter().map(String::as_str));
    }
    words
}

fn variables(launch: &Launch) -> impl Iterator<Item = (String, String)> {
    let job = &launch.job;
    let secrets = launch
        .secrets
        .iter()
        .filter_map(|(target, value)| match target {
            Target::Variable(name) => {
                Some((name.clone(), String::from_utf8_lossy(value).into_owned()))
            }
            Target::File(_) => None,
        });
    let injected = [
        ("RESOURCE_ID", launch.run_id.to_string()),
        ("PARENT_ID", job.id.to_string()),
        ("RESOURCE_NAME", job.name.clone()),
        ("PROJECT_ID", job.project_id.to_string()),
        ("ORGANIZATION_ID", launch.organization_id.to_string()),
        ("CPU", job.cpu_limit.to_string()),
        ("RAM", job.memory_limit.to_string()),
        ("EPHEMERAL_STORAGE", job.local_storage_capacity.to_string()),
        ("IMAGE", job.image_uri.clone()),
        ("REGION", job.region.to_owned()),
    ];
    let injected = injected.map(|(name, value)| (format!("SCW_SLS_{name}"), value));
    // A program that calls Scaleway reaches the emulator, unless its job says otherwise.
    [("SCW_API_URL".to_owned(), launch.api_url.clone())]
        .into_iter()
        .chain(job.environment_variables.clone())
        .chain(secrets)
        .chain(injected)
}

/// Makes the run's folder. Also returns where each of the job's files went.
fn write_files(launch: &Launch) -> io::Result<(TempDir, HashMap<String, String>)> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("scwjobs-run-");
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.tempdir()?;

    let mut files = HashMap::new();
    for (target, content) in &launch.secrets {
        if let Target::File(path) = target {
            let local = folder.path().join(confined(path));
            fs::create_dir_all(local.parent().unwrap_or(folder.path()))?;
            fs::write(&local, content)?;
            files.insert(path.clone(), local.to_string_lossy().into_owned());
        }
    }
    Ok((folder, files))
}

/// A path made relative, so that neither a root, a drive nor `..` leads out of the run's folder.
fn confined(path: &str) -> PathBuf {
    let mut relative = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            // On Windows, pushing a name like `C:` would replace the whole path.
            Component::Normal(name) if cfg!(windows) => {
                relative.push(name.to_string_lossy().replace(':', "_"));
            }
            Component::Normal(name) => relative.push(name),
            Component::ParentDir => drop(relative.pop()),
            Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
        }
    }
    relative
}
