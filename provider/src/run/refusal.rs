//! Starts that would do other work than was asked for, or pass for it. No I/O.

use scaleway::{Id, jobs::Definition};

use super::{Inputs, marker::Override};
use crate::rules;

/// Why a run is not started, or does not count.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The job's present `image` would use up the key.
    #[error("The idempotency key names another image")]
    KeyNamesOtherImage { job: String, image: String },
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

/// The advice if a run of these `inputs` has arguments that its script never sees.
pub fn unseen_arguments(job: &Definition, inputs: &Inputs) -> Option<String> {
    rules::unseen_arguments_advice(inputs.command_on(job), inputs.args_on(job))
}
