//! The wording of the warnings.

use scaleway::Id;

use super::{about_differing, choose, listed_late, overrides, waiting::NAMED};
use crate::{
    message::{Audience, Explain, Message, api},
    run::{Warning, error::RunStatus},
};

impl Explain for Warning {
    fn explain(&self, audience: Audience) -> Message {
        let earlier_try = choose(audience, "an earlier apply", "an earlier command");
        match self {
            Self::AlreadyDone {
                job,
                run,
                differing,
            } => {
                let key = choose(audience, "`idempotency_key`", "idempotency key");
                let detail = format!(
                    "The run {run} of {job} has already succeeded with this {key}.{} To run the job \
                     again, give it another key.",
                    about_differing(differing, audience)
                );
                Message::new("No run was started", detail)
            }
            Self::PickedUp {
                job,
                run,
                is_keyed,
                differing,
            } => {
                let detail = if *is_keyed {
                    format!(
                        "The run {run} of {job} has the same key, so it counts as this one.{}",
                        about_differing(differing, audience)
                    )
                } else {
                    format!(
                        "The run {run} of {job} has the same inputs, as when an apply was killed, so it counts \
                         as this one. If it is another's and both should run, tell them apart in `triggers`."
                    )
                };
                Message::new("A run that was already going was picked up", detail)
            }
            Self::WinnerCancelled { run } => Message::new(
                "The run that was picked up was cancelled",
                format!(
                    "The run {run} gave way to another or had been stopped already, so it does not count."
                ),
            ),
            Self::AnothersRunLeft { run } => Message::new(
                "A run that was picked up is not stopped",
                format!(
                    "The run {run} was started under the same key by somebody else, or by a try that was killed. \
                     If it is still going and nobody needs it, stop it in the console."
                ),
            ),
            Self::RecordsOtherWork { run, differing } => {
                let detail = format!(
                    "The recorded run {run} differs from this resource in {}, so this work may never have run. \
                     To run it, give it a key of its own: under `for_each`, put `each.key` in the key.",
                    overrides(differing, audience)
                );
                Message::new("The recorded run did other work", detail).at("idempotency_key")
            }
            Self::NotResent { job } => Message::new(
                "The start was not sent again",
                format!("The job {job} was changed meanwhile, so it would do other work."),
            ),
            Self::AlsoFailed(error) => error.explain(audience),
            Self::WillBeStopped { subject, runs } => {
                let detail = format!(
                    "{subject} has {} unfinished run(s), which are stopped first.",
                    runs.len()
                );
                Message::new(naming("Unfinished runs will be stopped", runs), detail)
            }
            Self::Stopped { job, runs } => {
                let detail = format!(
                    "{} run(s) of {job} were stopped before they had finished. Check what they have done.",
                    runs.len()
                );
                Message::new(naming("Unfinished runs were stopped", runs), detail)
            }
            Self::DoneSince { run } => {
                let detail = format!(
                    "The run {run} has the same key or is of the same task, and has succeeded. To do the work \
                     once more, rerun that one."
                );
                Message::new("No run was started", detail)
            }
            Self::AttemptTaken { job, run } => {
                let detail = format!(
                    "The run {run} of {job} has these same inputs, and comes from {earlier_try} that \
                     ended before it could record the outcome. It counts as this one."
                );
                Message::new(format!("The run of {earlier_try} was taken"), detail)
            }
            Self::StartUnchecked { cause } => Message::new(
                "Cannot check that the job was started only once",
                api::describe(cause, audience),
            ),
            Self::SecondRunStopped { first } => Message::new(
                "A second run was stopped before it began",
                listed_late(first),
            ),
            Self::DuplicateListedLate { job, run } => {
                let finding =
                    "has the same inputs, and was not listed yet when this one was started";
                running_twice(job, run, finding, earlier_try)
            }
            Self::DuplicateUnmarked { job, run } => {
                let finding = "was already going, and the API does not list the marker by which it \
                               could be recognised";
                running_twice(job, run, finding, earlier_try)
            }
            Self::NotAlone { job, run } => {
                let detail = format!(
                    "The run {run} of {job} has been going beside it. It was started, or listed, too late for \
                     this one to give way. Check what the two have done."
                );
                Message::new("The run is not alone", detail).at("exclusive")
            }
            Self::UnseenArguments(advice) => {
                Message::new("The arguments have no effect", advice.clone()).at("args")
            }
            Self::NoLog { job } => {
                let detail = format!(
                    "Cockpit has no line of this run of {job}. It may have printed nothing, the lines may be \
                     late or have expired, or Scaleway may label them otherwise."
                );
                Message::new("No log was found", detail)
            }
            Self::LogUnreadable(error) => error.explain(audience),
            Self::TokenLeft { name, cause } => {
                let cause = match cause {
                    Some(cause) => api::describe(cause, audience),
                    None => "The answer to its creation was lost, and no list shows it.".to_owned(),
                };
                Message::new("Cannot delete a temporary Cockpit token", cause).and(format!(
                    "If there is a token named {name}, delete it by hand."
                ))
            }
            Self::JobGone { job } => Message::new(
                "The job is already gone",
                format!("The job {job} no longer exists, so its destroy run was skipped."),
            ),
        }
    }
}

/// A summary with the runs in it, since Terraform shows only one of the warnings that have the same.
fn naming(summary: &str, runs: &[RunStatus]) -> String {
    let mut named = Vec::from_iter(runs.iter().take(NAMED).map(|run| run.id.to_string()));
    if runs.len() > NAMED {
        named.push(format!("{} more", runs.len() - NAMED));
    }
    format!("{summary}: {}", named.join(", "))
}

fn running_twice(job: &str, run: &Id, finding: &str, earlier_try: &str) -> Message {
    let detail = format!(
        "The run {run} of {job} {finding}. If it comes from {earlier_try} that was killed, the work is \
         being done twice."
    );
    Message::new("The job may be running twice", detail)
}
