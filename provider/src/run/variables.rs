//! Which of a run's variables it set itself. A run shows them merged with its job's. No I/O.

use std::collections::BTreeMap;

use scaleway::{jobs::Definition, runs::Run};

use super::marker::Facts;
use crate::{
    platform::note::{Note, is_access_key, variables_mark},
    rules,
};

/// The variables in which a run differs from what its job gives.
#[derive(Debug, Default, PartialEq)]
pub struct OwnVariables {
    /// Those that the run set.
    pub known: BTreeMap<String, String>,
    /// Those for which the job has another value now, and may have had this one then.
    pub doubtful: BTreeMap<String, String>,
    /// Whether the run is known to have set something, so that a doubtful variable is likely its own.
    pub has_set_any: bool,
}

impl OwnVariables {
    /// As the run's marker has them, or else as far as the job and its note tell.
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
        let note = Note::on(run);
        if note
            .as_ref()
            .is_some_and(|note| note.variables == variables_mark(&shown))
        {
            return Self::default();
        }
        let of_the_job = &job.environment_variables;
        shown
            .retain(|name, value| of_the_job.get(name) != Some(value) && !is_access_key(job, name));
        let (known, doubtful) = shown
            .into_iter()
            .partition(|(name, _)| is_unchanged_since(job, run) || !of_the_job.contains_key(name));
        Self {
            known,
            doubtful,
            has_set_any: note.is_some(),
        }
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

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        let pairs = pairs.iter();
        pairs
            .map(|&(name, value)| (name.into(), value.into()))
            .collect()
    }

    fn job(updated_at: i64) -> Definition {
        Definition {
            environment_variables: variables(&[("SAME", "1"), ("OTHER", "job")]),
            updated_at: Timestamp::from_second(updated_at).ok(),
            ..Definition::default()
        }
    }

    /// One that was made at second 10.
    fn run(shown: &[(&str, &str)]) -> Run {
        Run {
            environment_variables: variables(shown),
            created_at: Timestamp::from_second(10).ok(),
            ..Run::default()
        }
    }

    #[test]
    fn without_a_marker_a_value_is_surely_the_runs_only_if_the_job_cannot_have_had_it() {
        let run = run(&[
            ("SAME", "1"),
            ("OTHER", "run"),
            ("NEW", "1"),
            ("TF_JOB_META", "x"),
        ]);
        let of = |job| {
            let OwnVariables {
                known, doubtful, ..
            } = OwnVariables::of(&run, &job);
            (known, doubtful)
        };
        assert_eq!(
            of(job(9)),
            (variables(&[("OTHER", "run"), ("NEW", "1")]), variables(&[]))
        );
        assert_eq!(
            of(job(11)),
            (variables(&[("NEW", "1")]), variables(&[("OTHER", "run")]))
        );
    }

    #[test]
    fn variables_are_hidden_only_if_a_run_must_have_some_and_none_shows_any() {
        assert!(are_hidden(&job(9), &[run(&[])]));
        assert!(!are_hidden(&job(11), &[run(&[])]));
        assert!(!are_hidden(&job(9), &[run(&[]), run(&[("SAME", "1")])]));
        assert!(!are_hidden(&Definition::default(), &[run(&[])]));
    }
}
