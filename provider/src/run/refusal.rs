//! Starts that would do other work than was asked for, or pass for it. No I/O.

use scaleway::{
    Id,
    jobs::Definition,
    runs::{Run, state},
};

use super::{Inputs, marker::Override};
use crate::{
    platform::note::{Note, own_variables},
    rules,
};

/// Why a run is not started, or does not count.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The job's present `image` would use up the key.
    #[error("The idempotency key names another image")]
    KeyNamesOtherImage { job: String, image: String },
    /// The run would count for work that was to be done by the job as it was.
    #[error("No run was started")]
    JobChanged { job: String },
    #[error("The step {job} is paused")]
    StepPaused { job: String },
    /// A retry cannot tell a person's stop from that of the attempt before it.
    #[error("The step {job} was stopped")]
    StepStopped { job: String, run: Id },
    /// The API takes an empty list for none, and runs the job's.
    #[error("A run cannot take away what its job has")]
    CannotEmpty { job: String, part: Override },
    /// The advice of [`unseen_arguments`].
    #[error("The arguments would have no effect")]
    UnseenArguments(String),
    /// No run can be found by its key. `begun` is a run that was started before this showed, and was not stopped.
    #[error("Scaleway does not show which work a run did")]
    MarkersHidden { begun: Option<Id> },
    /// This run may or may not have done the work.
    #[error("A run's marker cannot be read")]
    UnreadableMarker { run: Id },
}

/// Refuses `inputs` that the job, as it is now, cannot run as they say.
pub fn check(job: &Definition, inputs: &Inputs) -> Result<(), Refusal> {
    if let Some(key) = &inputs.idempotency_key
        && rules::names_other_image(key, &job.image_uri)
    {
        return Err(Refusal::KeyNamesOtherImage {
            job: job.name.clone(),
            image: job.image_uri.clone(),
        });
    }
    let gets_the_jobs = |part: &Override| match part {
        Override::Command => {
            !job.startup_command.is_empty()
                || (!job.command.is_empty() && inputs.deprecated_command.is_empty())
        }
        Override::Args => !job.args.is_empty(),
        Override::Env => false,
    };
    match inputs.emptied.iter().copied().find(gets_the_jobs) {
        Some(part) => Err(Refusal::CannotEmpty {
            job: job.name.clone(),
            part,
        }),
        None => Ok(()),
    }
}

/// Refuses a paused job as the step of a pipeline, which is a schedule for it.
pub fn check_step(job: &Definition) -> Result<(), Refusal> {
    match Note::pause_of(job) {
        Some(_) => Err(Refusal::StepPaused {
            job: job.name.clone(),
        }),
        None => Ok(()),
    }
}

/// The run with which a step's work has ended or is ending, if that is a stop.
pub fn stopped_run(runs: &[Run]) -> Option<&Run> {
    let does_the_work = |run: &Run| run.is_going() || run.state == state::SUCCEEDED;
    let being_stopped = runs.iter().find(|run| run.state == state::INTERRUPTING);
    let last = runs.iter().max_by_key(|run| run.ended_at());
    let stopped = being_stopped.or(last.filter(|run| run.is_cancelled()));
    stopped.filter(|_| !runs.iter().any(does_the_work))
}

/// Refuses a job that runs something else than it did at the `outset` of the work.
pub fn check_unchanged(outset: &Definition, job: &Definition) -> Result<(), Refusal> {
    let is_unchanged = job.image_uri == outset.image_uri
        && job.command == outset.command
        && job.startup_command == outset.startup_command
        && job.args == outset.args
        && own_variables(job) == own_variables(outset);
    if is_unchanged {
        return Ok(());
    }
    Err(Refusal::JobChanged {
        job: job.name.clone(),
    })
}

/// The advice if a run of these `inputs` has arguments that its script never sees.
pub fn unseen_arguments(job: &Definition, inputs: &Inputs) -> Option<String> {
    rules::unseen_arguments_advice(inputs.command_on(job), inputs.args_on(job))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(command: &[&str], args: &[&str]) -> Definition {
        Definition {
            image_uri: "ghcr.io/acme/app:1".to_owned(),
            startup_command: words(command),
            args: words(args),
            ..Definition::default()
        }
    }

    fn words(words: &[&str]) -> Vec<String> {
        words.iter().map(ToString::to_string).collect()
    }

    fn inputs(command: Option<&[&str]>, args: Option<&[&str]>) -> Inputs {
        let mut inputs = Inputs::default();
        inputs.set_words(command.map(words), args.map(words));
        inputs
    }

    #[test]
    fn an_empty_list_is_refused_only_where_the_job_has_words() {
        let emptied = |job, inputs| match check(&job, &inputs) {
            Err(Refusal::CannotEmpty { part, .. }) => Some(part),
            _ => None,
        };
        assert_eq!(
            emptied(job(&[], &["a"]), inputs(None, Some(&[]))),
            Some(Override::Args)
        );
        assert_eq!(
            emptied(job(&["c"], &[]), inputs(Some(&[]), None)),
            Some(Override::Command)
        );
        assert_eq!(emptied(job(&["c"], &[]), inputs(None, Some(&[]))), None);
        assert_eq!(emptied(job(&["c"], &["a"]), inputs(None, None)), None);
    }

    #[test]
    fn a_key_may_name_no_other_image_of_the_job() {
        for (key, is_refused) in [
            ("app:2", true),
            ("app:1", false),
            ("other:2", false),
            ("v2", false),
        ] {
            let inputs = Inputs {
                idempotency_key: Some(key.to_owned()),
                ..Inputs::default()
            };
            assert_eq!(check(&job(&[], &[]), &inputs).is_err(), is_refused, "{key}");
        }
    }

    #[test]
    fn arguments_are_judged_with_the_command_that_the_run_gets() {
        let script = job(&["sh", "-c", "purge"], &[]);
        assert!(unseen_arguments(&script, &inputs(None, Some(&["-n"]))).is_some());
        assert_eq!(
            unseen_arguments(&script, &inputs(Some(&["purge"]), Some(&["-n"]))),
            None
        );
    }

    /// Whether a step counts as stopped whose runs have come to these states, one after the other.
    fn is_stopped(states: &[&str]) -> bool {
        let run = |(second, &state)| {
            let run = serde_json::json!({
                "id": uuid::Uuid::new_v4(),
                "job_definition_id": uuid::Uuid::nil(),
                "state": state,
                "reason": (state == state::INTERRUPTED).then_some("cancellation"),
                "started_at": "2026-01-01T00:00:00Z",
                "updated_at": format!("2026-01-01T00:01:0{second}Z"),
            });
            serde_json::from_value(run).unwrap()
        };
        stopped_run(&Vec::from_iter(states.iter().enumerate().map(run))).is_some()
    }

    #[test]
    fn a_step_is_stopped_if_its_last_run_was_or_is_being_and_no_other_does_its_work() {
        for stop in [state::INTERRUPTED, state::INTERRUPTING] {
            assert!(is_stopped(&[stop]) && is_stopped(&[state::FAILED, stop]));
            assert!(!is_stopped(&[state::SUCCEEDED, stop]) && !is_stopped(&[state::RUNNING, stop]));
        }
        assert!(!is_stopped(&[state::INTERRUPTED, state::FAILED]) && !is_stopped(&[]));
    }
}
