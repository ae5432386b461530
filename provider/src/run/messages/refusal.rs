//! The wording of the refusals.

use super::choose;
use crate::{
    message::{Audience, Explain, Message},
    rules::MARKER_VARIABLE,
    run::{Refusal, marker::Override},
};

impl Explain for Refusal {
    fn explain(&self, audience: Audience) -> Message {
        let summary = self.to_string();
        match self {
            Self::KeyNamesOtherImage { job, image } => {
                let detail = format!(
                    "The job {job} has the image {image}, which would use up the key of another. Give the job \
                     that image first. If the key only has more words after the image, put them before it."
                );
                Message::new(summary, detail).at("idempotency_key")
            }
            Self::JobChanged { job } => Message::new(
                summary,
                format!(
                    "The job {job} was changed while this waited, so it would do other work. Check what it runs now, \
                     and try again."
                ),
            ),
            Self::StepPaused { .. } => Message::new(
                summary,
                "The pipeline goes no further. Set the step's `paused = false`, or pause the pipeline too.",
            ),
            Self::StepStopped { run, .. } => Message::new(
                summary,
                format!(
                    "A retry does not start it again. Check what its run {run} has done, and then run the pipeline."
                ),
            ),
            Self::CannotEmpty { job, part } => {
                let (words, attribute) = match part {
                    Override::Command => ("command", "command"),
                    Override::Args | Override::Env => ("arguments", "args"),
                };
                let detail = format!(
                    "This run is to go without the {words} of the job {job}, and Scaleway cannot start it so. {}",
                    choose(
                        audience,
                        "Use null to run the job's, or move them from the job to the runs that need them.",
                        "Start the job as it is, with `run`, or change the job first.",
                    )
                );
                Message::new(summary, detail).at(attribute)
            }
            Self::UnseenArguments(advice) => Message::new(summary, advice.clone()),
            Self::MarkersHidden { begun } => {
                let mut cause = format!(
                    "Its list of runs leaves out {MARKER_VARIABLE}, so a key or a task could run twice."
                );
                if let Some(run) = begun {
                    cause += &format!(
                        " The run {run} could not be stopped in time, so check what it does."
                    );
                }
                Message::new(summary, cause).and(choose(
                    audience,
                    "Use a `scwjobs_job_run` with `triggers` and no `idempotency_key`.",
                    "Use `run` with no --idempotency-key.",
                ))
            }
            Self::UnreadableMarker { run } => {
                let cause = format!(
                    "The {MARKER_VARIABLE} of the run {run} was edited, cut short or written by a later version, \
                     so it is not known which work that run did."
                );
                Message::new(summary, cause).and(choose(
                    audience,
                    "Upgrade the provider. To do the work anyway, give it another key, or a batch other `triggers`.",
                    "Upgrade this program. To do the work anyway, use `run` with another key.",
                ))
            }
        }
    }
}
