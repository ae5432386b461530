//! `workload.yaml`: a team's jobs in a few lines, held to the same rules as a job's resource.
//!
//! `yaml` turns the text into a tree that knows its lines, `place` walks that tree, and
//! `document`, `job`, `variables` and `misplaced` hold the rules. A fault does not end the walk, so
//! that one reading finds them all.

mod document;
mod fault;
mod job;
mod misplaced;
mod place;
pub mod terraform;
#[cfg(test)]
mod tests;
mod variables;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::fault::Faults;
use self::place::Place;

/// What a file with no faults declares.
#[derive(Debug, PartialEq, Serialize)]
pub struct Workload {
    pub name: String,
    /// What the runner of these jobs is called.
    pub runner_name: String,
    /// By their keys under `job`.
    pub jobs: BTreeMap<String, Job>,
    /// What has no effect although it seems to, each with its line and key path.
    pub warnings: Vec<String>,
}

/// An entry under `job`, with its defaults filled in.
#[derive(Debug, PartialEq, Serialize)]
pub struct Job {
    pub name: String,
    pub image: String,
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub cpu: i64,
    pub memory: i64,
    pub storage: i64,
    pub timeout: String,
    pub retries: i64,
    pub schedule: Option<String>,
    /// Has no default here, so that the caller can have its own.
    pub timezone: Option<String>,
    pub paused: bool,
    #[serde(flatten)]
    pub variables: Variables,
}

impl Job {
    /// The keys that a job's entry may have.
    const KEYS: [&str; 14] = [
        "name", "image", "command", "args", "cpu", "memory", "storage", "timeout", "retries",
        "schedule", "timezone", "paused", "env", "version",
    ];
}

/// A job's `env`, split by where each value comes from.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Variables {
    /// Plain values, as they were typed.
    pub env: BTreeMap<String, String>,
    /// The names of secrets.
    pub secret_refs: BTreeMap<String, String>,
    pub api_keys: BTreeMap<String, KeyHalf>,
}

/// One half of an API key.
#[derive(Debug, PartialEq, Serialize)]
pub struct KeyHalf {
    /// Its name under `iam.apiKey`.
    pub key: String,
    pub field: KeyField,
}

/// Which half of an API key a variable gets.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyField {
    AccessKey,
    SecretKey,
}

/// Reads a workload whose `secretRef`s may name any of `secret_names`.
///
/// # Errors
/// Every fault in the file, none of which quotes a variable's value. Text that is not YAML, or is
/// past a limit, ends the reading where that shows.
pub fn read(text: &str, secret_names: &BTreeSet<String>) -> Result<Workload, Faults> {
    let faults = Faults::default();
    let Some(tree) = yaml::parse(text, &faults) else {
        return Err(faults);
    };
    match document::read(&Place::root(&tree, &faults), secret_names) {
        Some(workload) if faults.is_empty() => Ok(workload),
        _ => Err(faults),
    }
}
