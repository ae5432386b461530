//! The wording for a run that did not succeed.

use std::iter;

use scaleway::Id;

use super::{about_not_started, choose, indented, with_kept_output};
use crate::{
    message::{Audience, Explain, Message, bullets, program},
    run::error::{Cause, FailedRun, Failure, Log, RunStatus},
};

/// How many failed replicas are described.
const DESCRIBED: usize = 10;

impl Explain for Failure {
    fn explain(&self, audience: Audience) -> Message {
        let endings = endings(self) + &about_not_started(self.not_started);
        let mut message =
            Message::new(self.to_string(), endings).and(remedy(&self.cause, audience));
        if self.may_be_retried {
            message = message.and(
                "It may not have had all the retries that the job allows, so Scaleway may yet retry \
                 it. Look at the job's runs before running it again.",
            );
        }
        if self.cause == Cause::QuotaExceeded {
            return message;
        }
        with_log(message, &self.log, &self.first.status.id, audience)
    }
}

impl Failure {
    /// For the command line, without a word on the log.
    pub fn cause_and_remedy(&self) -> String {
        let remedy = remedy(&self.cause, Audience::CommandLine);
        match self
            .first
            .ending
            .as_ref()
            .and_then(|ending| ending.explanation.as_ref())
        {
            Some(explanation) => format!("{remedy} Scaleway says: {explanation}"),
            None => remedy,
        }
    }
}

fn endings(failure: &Failure) -> String {
    let total = failure.replicas;
    if total == 1 {
        return format!("Run {}", ending(&failure.first));
    }
    let described = iter::once(&failure.first)
        .chain(&failure.others)
        .take(DESCRIBED)
        .map(|run| format!("Replica {} of {total}: run {}", run.replica, ending(run)));
    format!(
        "{} of {total} replicas did not succeed:{}",
        failure.others.len() + 1,
        bullets(described)
    )
}

fn ending(run: &FailedRun) -> String {
    let RunStatus { id, state } = &run.status;
    let Some(ending) = &run.ending else {
        return format!("{id} vanished while {state}: outcome unknown.");
    };
    let reason = ending.reason.as_deref().unwrap_or("not given");
    let exit_code = match ending.exit_code {
        Some(code) => format!("exit code {code}"),
        None => "no exit code".to_owned(),
    };
    let attempts = match ending.attempts {
        Some(count) if count > 1 => format!(", after {count} attempts"),
        _ => String::new(),
    };
    let sentence = format!("{id} ended in state {state}, reason {reason}, {exit_code}{attempts}.");
    match &ending.explanation {
        Some(explanation) => format!("{sentence} Scaleway says: {explanation}"),
        None => sentence,
    }
}

fn remedy(cause: &Cause, audience: Audience) -> String {
    let choose = |terraform, command_line| choose(audience, terraform, command_line);
    match cause {
        Cause::Vanished => {
            "The job may have been deleted meanwhile. Check whether the work was done \
                            before running it again."
                .to_owned()
        }
        Cause::OutOfMemory { limit_mib } => format!(
            "It ran out of memory: raise {}, now {limit_mib} MiB.",
            choose("`memory`", "the job's memory")
        ),
        Cause::OutOfStorage { limit_mib } => format!(
            "It ran out of disk: raise {}, now {limit_mib} MiB.",
            choose("`storage`", "the job's storage")
        ),
        Cause::OutOfTime { limit } => format!(
            "It ran out of time: raise the job's {}, now {limit}.",
            choose("`timeout`", "timeout")
        ),
        Cause::ImageNotFound { image } => format!(
            "The image {image} was not found: check {}, and that it has been pushed. Outside \
             Scaleway's registry it must be public.",
            choose("`image`", "its name")
        ),
        Cause::InvalidImage => "The image cannot be run: build it for linux/amd64.".to_owned(),
        Cause::ProgramNotStarted => format!(
            "The program did not start: check {} and the image's entrypoint.",
            choose("`command`, `args`", "the job's command, --args")
        ),
        Cause::SecretNotFound => format!(
            "A secret of the job no longer exists: {}.",
            choose(
                "apply the job to repair its own secrets, and check its references",
                "check the job's secret references"
            )
        ),
        Cause::SecretDisabled => format!(
            "A secret version of the job is disabled: {}.",
            choose(
                "enable it, or apply the job to store the value again",
                "enable it"
            )
        ),
        Cause::QuotaExceeded => {
            "A quota was reached, such as that of parallel runs: wait for other \
                                 runs to end, or ask Scaleway to raise it."
                .to_owned()
        }
        Cause::InvalidRequest => format!(
            "Scaleway found the run invalid: check the job's sizes, and {}.",
            choose("this run's `command`, `args` and `env`", "--args and --env")
        ),
        Cause::TechnicalError => "The fault is on Scaleway's side: try again.".to_owned(),
        Cause::Cancelled => "Somebody stopped it, or it is a pipeline that was skipped: run it again once that is settled.".to_owned(),
        Cause::Interrupted => "It was stopped or preempted: run it again.".to_owned(),
        Cause::ProgramFailed => "The program reported an error: its log should say why.".to_owned(),
        Cause::CommandNotRun => format!(
            "That is a shell's code for a command that is missing or cannot be executed: check {} and the image.",
            choose("`command`, `args`", "the job's command, --args")
        ),
        Cause::Killed { limit_mib } => format!(
            "That code means that the program was killed, most often for lack of memory: raise {}, now \
             {limit_mib} MiB.",
            choose("`memory`", "the job's memory")
        ),
        Cause::Signalled { signal } => format!(
            "That code means that the signal {signal} ended the program, as when it crashes: its log may say why."
        ),
        Cause::ExitCodeNotAccepted => choose(
            "Its exit code is not among `success_exit_codes`: its log should say why.",
            "Its log should say why.",
        )
        .to_owned(),
        Cause::Unknown => {
            "Scaleway gives no known cause: look at its log, then try again.".to_owned()
        }
    }
}

fn with_log(message: Message, log: &Log, run: &Id, audience: Audience) -> Message {
    let command = format!("`{} logs {run}`", program());
    match log {
        Log::NotRequested => {
            let other_way = choose(
                audience,
                ", or set `log_lines` to have its last lines here",
                "",
            );
            message.and(format!("To see its log, run {command}{other_way}."))
        }
        Log::Streamed => message,
        Log::Tail(lines) => message.and(format!("The last lines of its log:{}", indented(lines))),
        Log::Kept(kept) => with_kept_output(message, kept),
        Log::Empty => message.and(format!("Its log is empty so far. Try {command} later.")),
        Log::Unreadable { cause, kept } => {
            let cause = cause.explain(audience);
            let message = message.and(format!("Its log could not be read. {cause}"));
            with_kept_output(message, kept)
        }
    }
}
