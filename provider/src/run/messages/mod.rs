//! The wording of the errors and warnings of runs.
//!
//! The command line has none of the resource's arguments and makes no applies, so it is told of neither.
//! Terraform is told of no flag, and of no command but `logs`.

mod failure;
mod refusal;
#[cfg(test)]
mod tests;
mod waiting;
mod warnings;

use std::fmt;

use scaleway::Id;

use super::{
    Error,
    error::{NextTry, Output, RunStatus, WaitError},
    marker::Override,
};
use crate::{
    message::{Audience, Explain, Message, api, bullets},
    rules::MARKER_VARIABLE,
};

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let summary = self.to_string();
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Withheld(cause) => cause.explain(audience),
            Self::UnreadableJob(error) => error.explain(audience).at("job_definition_id"),
            Self::Refused(refusal) => refusal.explain(audience),
            Self::VariableIsSecret { job, name } => {
                let place = choose(audience, "the run's `env`", "-e or --env");
                let detail = format!(
                    "The job {job} gets the variable {name} as a secret, so a run cannot set it. \
                     Remove it from {place}."
                );
                Message::new(summary, detail).at("env")
            }
            Self::StartUnconfirmed {
                next_try, source, ..
            } => Message::new(summary, api::describe(source, audience)).and(format!(
                "A run may have started. {}",
                about_next_try(*next_try, audience)
            )),
            Self::StartAmbiguous { candidates } => {
                let cause = format!(
                    "The answer to the start was lost, and the API does not show which run it made. \
                     The start was not sent again, so that the job does not run twice. These runs \
                     appeared meanwhile:{}",
                    bullets(candidates)
                );
                Message::new(summary, cause).and(choose(
                    audience,
                    "Check them before applying again. If one did the work, record it with \
                     `run_on = \"never\"`.",
                    "Check them before running the job again.",
                ))
            }
            Self::ResendAmbiguous { candidate } => {
                let detail = format!(
                    "The run {candidate} may come from the first try of this start, whose answer was \
                     lost, and the API does not list {MARKER_VARIABLE}. Check that run before trying \
                     again."
                );
                Message::new(summary, detail)
            }
            Self::StartedTwice {
                first,
                next_try,
                source,
                ..
            } => Message::new(summary, started_twice(first, source.as_deref(), audience)).and(
                format!(
                    "The first was left alone. {}",
                    about_next_try(*next_try, audience)
                ),
            ),
            Self::KeyClash { run, differing } => {
                let cause = format!(
                    "The run {run} has this key, and differs in {}. A key names one piece of work, so that \
                     run does not stand for this one, and nothing was run.",
                    overrides(differing, audience)
                );
                Message::new(summary, cause)
                    .and(choose(
                        audience,
                        "Give each piece of work a key of its own. Under `for_each`, put `each.key` in the \
                         key, as in `idempotency_key = \"${each.key}-${var.image}\"`. Work that has \
                         already run does so again once its key changes.",
                        "Give each piece of work an --idempotency-key of its own.",
                    ))
                    .at("idempotency_key")
            }
            Self::RanTwice { runs, .. } => {
                let cause = format!(
                    "Both of these began, since the later one was not seen and stopped while it was queued:{}",
                    bullets(runs)
                );
                Message::new(summary, cause)
                    .and("Check what the two have done. Once one has succeeded, nothing more starts under this key.")
            }
            Self::StoppedTooLate { other, .. } => {
                let cause = format!(
                    "It is exclusive, and had to give way to the run {other}. It was stopped, but its program had \
                     just begun."
                );
                Message::new(summary, cause)
                    .and("Check what it has done before running it again.")
                    .at("exclusive")
            }
            Self::NoTurn { rounds, .. } => Message::new(
                summary,
                format!(
                    "Other runs came first {rounds} times, and none of its own began. Try again when the job \
                     is less busy."
                ),
            ),
            Self::TooFewReplicas { wanted, started } => {
                let cause = format!(
                    "{wanted} run(s) were asked for, and the API shows {}:{}",
                    started.len(),
                    bullets(started)
                );
                Message::new(summary, cause)
                    .and(choose(
                        audience,
                        "Check the job's runs and the quota of parallel runs. The next apply stops \
                         these before it starts again.",
                        "Check the job's runs and the quota of parallel runs.",
                    ))
                    .at("replicas")
            }
            Self::PartlyStarted {
                wanted,
                started,
                next_try,
                source,
            } => {
                let cause = format!(
                    "{} of {wanted} replicas had a place in the quota, and the others could not be started. {}",
                    started.len(),
                    source.explain(audience).detail
                );
                let runs = bullets(started.iter().take(waiting::NAMED));
                Message::new(summary, cause).and(format!(
                    "{} Those that had a place include:{runs}",
                    about_other_replicas(*next_try)
                ))
            }
            Self::Failed(failure) => failure.explain(audience),
            Self::Abandoned(abandoned) => abandoned.explain(audience),
            Self::Wait { purpose, source } => {
                Message::new(summary, waiting::causes(source, audience))
                    .and(waiting::consequence(*purpose, source, audience))
            }
            Self::LogToken { source } => {
                let setting = choose(
                    audience,
                    "`cockpit_token` in the provider block, or SCW_COCKPIT_TOKEN,",
                    "SCW_COCKPIT_TOKEN",
                );
                Message::new(summary, api::describe(source, audience)).and(format!(
                    "Or set {setting} to a Cockpit token that may read logs. Then none has to be made, and \
                     ObservabilityReadOnly is enough."
                ))
            }
            Self::LogNewestFirst { page } => {
                let detail = format!(
                    "The log host gives the newest lines first whatever is asked, so a log of over \
                     {page} lines cannot be read from its start. Read it in Grafana."
                );
                Message::new(summary, detail)
            }
        }
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.state)
    }
}

/// The wording that suits the audience.
fn choose<'a>(audience: Audience, terraform: &'a str, command_line: &'a str) -> &'a str {
    match audience {
        Audience::Terraform => terraform,
        Audience::CommandLine => command_line,
    }
}

/// The names of overrides, and never their values.
fn overrides(all: &[Override], audience: Audience) -> String {
    let name = |each: &Override| match each {
        Override::Command => choose(audience, "`command`", "its command"),
        Override::Args => choose(audience, "`args`", "--args"),
        Override::Env => choose(audience, "`env`", "--env"),
    };
    all.iter().map(name).collect::<Vec<_>>().join(" and ")
}

/// Follows a sentence about a resource's own earlier run that stands for this one.
pub fn about_differing(differing: &[Override], audience: Audience) -> String {
    if differing.is_empty() {
        return String::new();
    }
    format!(
        " The change to {} is not run.",
        overrides(differing, audience)
    )
}

/// Follows a sentence about a run that is left behind, or may be.
fn about_next_try(next_try: NextTry, audience: Audience) -> &'static str {
    match (audience, next_try) {
        (Audience::Terraform, NextTry::Recognises) => {
            "If it is going or has succeeded, the next apply takes it and starts no other."
        }
        (Audience::Terraform, NextTry::PicksUpUnfinished) => {
            "While it is unfinished, the next apply picks it up. Once it has ended, the next apply \
             runs the job again, so check the job's runs first. A run that is started with an \
             `idempotency_key` is safe from such a second run."
        }
        (Audience::Terraform, NextTry::RunsAgain) => {
            "The next apply runs the job again, so check the job's runs first. A run that is started \
             with an `idempotency_key` is safe from such a second run."
        }
        (Audience::CommandLine, NextTry::Recognises) => {
            "If it is going or has succeeded, the same command takes it and starts no other."
        }
        (Audience::CommandLine, _) => "Check the job's runs before running it again.",
    }
}

/// Follows a sentence about replicas that have done their work, or are doing it.
fn about_other_replicas(next_try: NextTry) -> &'static str {
    match next_try {
        NextTry::Recognises => {
            "Unless one has failed or been stopped, the next try starts only the rest."
        }
        NextTry::PicksUpUnfinished | NextTry::RunsAgain => {
            "The next try starts every replica anew."
        }
    }
}

/// A line to end a message with, if the quota has kept any replica out.
fn about_not_started(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!("\n{count} of the replicas had no place in the quota yet, and did not run."),
    }
}

fn listed_late(first: &Id) -> String {
    format!(
        "Scaleway's list showed the run {first} only after a second one had been started for the same \
         work."
    )
}

fn started_twice(first: &Id, stop: Option<&WaitError>, audience: Audience) -> String {
    let second = match stop {
        None => "The second had already begun.".to_owned(),
        Some(error) => format!(
            "The second could not be stopped, and may still be going: {}. {}",
            waiting::awaited(error),
            waiting::causes(error, audience)
        ),
    };
    format!(
        "{} {second} Check what the two have done.",
        listed_late(first)
    )
}

/// Ends the message with the output that Scaleway keeps with a run, if there is any.
fn with_kept_output(message: Message, kept: &Output) -> Message {
    if kept.0.is_empty() {
        return message;
    }
    message.and(format!(
        "The last lines that Scaleway keeps with the run:{}",
        indented(kept)
    ))
}

fn indented(output: &Output) -> String {
    output.0.iter().map(|line| format!("\n  {line}")).collect()
}
