//! Which of a run's variables it set itself. A run shows them merged with its job's. No I/O.

use std::collections::BTreeMap;

use scaleway::{jobs::Definition, runs::Run};

use super::marker::Facts;
use crate::rules;

/// The variables in which a run differs from what its job gives.
#[derive(Debug, Default, PartialEq)]
pub struct OwnVariables {
    /// Those that the run set.
    pub known: BTreeMap<String, String>,
    /// Those for which the job has another value now, and may have had this one then.
    pub doubtful: BTreeMap<String, String>,
}

impl OwnVariables {
    /// As the run's marker has them, or else as far as the job tells.
    pub fn of(run: &Run, job: &Definition) -> Self {
        let mut shown = run.environment_variables.clone();
        shown.retain(|name, _| rules::variable_name(name).is_ok());
        if let Some(known) = Facts::on(run)
            .ok()
            .and_then(|facts| facts.own_among(&shown))
        {
            return Self {
                known,
                ..Self::default()
            };
        }
        let of_the_job = &job.environment_variables;
        shown.retain(|name, value| of_the_job.get(name) != Some(value));
        let (known, doubtful) = shown
            .into_iter()
            .partition(|(name, _)| is_unchanged_since(job, run) || !of_the_job.contains_key(name));
        Self { known, doubtful }
    }
}

/// Whether the job is surely as it was when the run was made.
pub fn is_unchanged_since(job: &Definition, run: &Run) -> bool {
    job.updated_at.is_some() && job.updated_at < run.created_at
}

/// Whether `runs` show no variable, and so no marker, although one of them must have the job's.
pub fn are_hidden(job: &Definition, runs: &[Run]) -> bool {
    !job.environment_variables.is_empty()
        && runs.iter().all(|run| run.environment_variables.is_empty())
        && runs.iter().any(|run| is_unchanged_since(job, run))
}
