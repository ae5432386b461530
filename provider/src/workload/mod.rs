//! `workload.yaml`: a team's jobs in a few lines, held to the same rules as a job's resource.
//!
//! `yaml` turns the text into a tree that knows its lines, `place` walks that tree, and
//! `document` and `job` hold the rules. A fault does not end the walk, so that one reading finds
//! them all.

mod document;
mod fault;
mod job;
mod place;
pub mod terraform;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use place::Place;
use serde::Serialize;

pub use fault::Faults;

#[derive(Debug, PartialEq, Serialize)]
pub struct Workload {
    pub name: String,
    /// What the runner of these jobs is called.
    pub runner_name: String,
    pub jobs: BTreeMap<String, Job>,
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
    #[serde(flatten)]
    pub variables: Variables,
}

/// A job's `env`, split by where each value comes from.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Variables {
    pub env: BTreeMap<String, String>,
    pub secret_refs: BTreeMap<String, String>,
    pub api_keys: BTreeMap<String, KeyHalf>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct KeyHalf {
    pub key: String,
    pub field: String,
}

/// Reads a workload whose `secretRef`s may name any of `secret_names`.
///
/// # Errors
/// Every fault in the file, none of which quotes a variable's value. Text that is not YAML, or is
/// past a limit, ends the reading where that shows.
pub fn read(text: &str, secret_names: &BTreeSet<String>) -> Result<Workload, Faults> {
    let faults = Faults::default();
    let workload = yaml::parse(text, &faults)
        .and_then(|tree| document::read(&Place::root(&tree, &faults), secret_names));
    workload.filter(|_| faults.is_empty()).ok_or(faults)
}
