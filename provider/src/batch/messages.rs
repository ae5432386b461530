//! The wording of the errors and warnings of batches. Only Terraform has any.

use scaleway::{GoDuration, Halt};

use super::{
    Error, Warning,
    error::{Counts, Cut, Double, FailedTask, GoingRun, Reason, Undone},
};
use crate::{
    message::{Audience, Explain, Message, api, bullets, program},
    run::{self, QUOTA_PATIENCE, Refusal, error::Log},
};

/// How many failed or doubled tasks are described.
const DESCRIBED: usize = 10;

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Run(error) => error.explain(audience),
            Self::VariableIsSecret { job, name, .. } => Message::new(
                self.to_string(),
                format!(
                    "The job {job} gets the variable {name} as a secret, so a run cannot set it. Remove it from \
                     the `env` of the task or of the batch. No task was started."
                ),
            ),
            Self::Undone(undone) => undone.explain(audience),
        }
    }
}

impl Explain for Undone {
    fn explain(&self, audience: Audience) -> Message {
        let mut message = Message::new(summary(self), counts(&self.counts));
        match &self.cut {
            Some(Cut::Halted(Halt::TimedOut(limit))) => {
                message = message.and(format!(
                    "It was given {}. Raise `timeouts.create` if it needs longer.",
                    GoDuration(*limit)
                ));
            }
            Some(Cut::LostSight(error)) => {
                message = message.and(format!(
                    "The job's runs could not be read. {}",
                    api::describe(error, audience)
                ));
            }
            Some(Cut::Halted(Halt::Cancelled)) | None => {}
        }
        if let Some(most) = self.max_failures {
            message = message.and(format!(
                "No more were started once {most} had failed, as `max_failures` says."
            ));
        }
        if self.was_cancelled {
            message = message.and("No more were started once somebody had stopped one.");
        }
        if let Some(job) = &self.changed_job {
            message = message.and(format!(
                "No more were started once the job {job} was changed, since they would do other work."
            ));
        }
        if self.is_over_quota {
            message = message.and(format!(
                "A quota, such as that of parallel runs, has turned runs away. Wait for other runs to end, or ask \
                 Scaleway to raise it. A batch waits up to {} for room, or as long as `timeouts.create` says.",
                GoDuration(QUOTA_PATIENCE)
            ));
        }
        if !self.doubles.is_empty() {
            message = message.and(doubles(&self.doubles));
        }
        if !self.going.is_empty() {
            message = message.and(format!(
                "Left going:{}",
                some_of(self.going.iter().map(going))
            ));
        }
        if !self.spares.is_empty() {
            let runs = some_of(self.spares.iter().map(ToString::to_string));
            message = message.and(format!(
                "These runs would repeat a task that is done, and could not be stopped. Stop them:{runs}"
            ));
        }
        if !self.failures.is_empty() {
            let lines = self
                .failures
                .iter()
                .map(|failed| format!("{:?}: {}", failed.key, describe(failed, audience).0));
            message = message.and(format!("Failed:{}", some_of(lines)));
            let (first, others) = self.failures.split_at(1);
            for failed in first
                .iter()
                .chain(others.iter().filter(|failed| has_log(failed)))
            {
                if let Some(remedy) = describe(failed, audience).1 {
                    message = message.and(format!("About {:?}: {remedy}", failed.key));
                }
            }
        }
        if self.are_markers_hidden {
            let refusal = Refusal::MarkersHidden { begun: None }.explain(audience);
            return message.and(refusal.to_string());
        }
        message.and(if self.counts.left_going > 0 {
            "The next apply picks up the tasks that are going, and runs those that are not done."
        } else {
            "The next apply runs only the tasks that are not done."
        })
    }
}

fn summary(undone: &Undone) -> String {
    let name = &undone.name;
    match (&undone.cut, undone.failures.len()) {
        (Some(Cut::Halted(Halt::Cancelled)), _) => format!("Batch {name} interrupted"),
        (Some(Cut::Halted(Halt::TimedOut(_))), _) => format!("Batch {name} timed out"),
        (Some(Cut::LostSight(_)), _) => format!("Batch {name}: outcome unknown"),
        (None, 0) if !undone.doubles.is_empty() => {
            format!("Batch {name}: {} ran twice", tasks(undone.doubles.len()))
        }
        (None, 0) => format!("Batch {name} is not done"),
        (None, failed) => format!("Batch {name}: {} failed", tasks(failed)),
    }
}

/// As in `1 task` and `2 tasks`.
pub fn tasks(count: usize) -> String {
    match count {
        1 => "1 task".to_owned(),
        _ => format!("{count} tasks"),
    }
}

fn counts(counts: &Counts) -> String {
    let outcomes = [
        (counts.done, "succeeded"),
        (counts.failed, "failed"),
        (counts.stopped, "stopped"),
        (counts.left_going, "may still be going"),
        (counts.not_started, "not started"),
    ];
    let total = outcomes.iter().map(|(count, _)| count).sum();
    let present = outcomes.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = present
        .map(|(count, outcome)| format!("{count} {outcome}"))
        .collect();
    format!("Of {}: {}.", tasks(total), parts.join(", "))
}

/// What happened to the task, on one line, and what more there is to say.
fn describe(failed: &FailedTask, audience: Audience) -> (String, Option<String>) {
    match &failed.reason {
        Reason::Run(error) => {
            let detail = error.explain(audience).detail;
            let (cause, rest) = match detail.split_once("\n\n") {
                Some((cause, rest)) => (cause, Some(rest.to_owned())),
                None => (detail.as_str(), None),
            };
            (cause.replace("\n  - ", " ").replace('\n', " "), rest)
        }
        Reason::Overdue { limit, run } => {
            let last_seen = run.as_ref().map(|run| format!(" Its last run is {run}."));
            let remedy = "That is the job's `timeout` plus 15 minutes, for each attempt. Set `timeouts.create` to \
                          give the whole batch a limit instead.";
            (
                format!(
                    "It was not done after {limit}.{}",
                    last_seen.unwrap_or_default()
                ),
                Some(remedy.to_owned()),
            )
        }
    }
}

fn has_log(failed: &FailedTask) -> bool {
    matches!(&failed.reason, Reason::Run(run::Error::Failed(failure)) if !matches!(failure.log, Log::NotRequested))
}

fn going(going: &GoingRun) -> String {
    let GoingRun { key, run, .. } = going;
    if going.has_other_inputs {
        return format!(
            "{key:?}: {run}, with earlier inputs. The task starts once that has ended or been stopped."
        );
    }
    format!("{key:?}: {run}")
}

fn doubles(all: &[Double]) -> String {
    let lines = all
        .iter()
        .map(|Double { key, runs }| format!("{key:?}: {} and {}", runs[0], runs[1]));
    format!(
        "Two runs of these began, since the later one was not seen and stopped while it was queued. Check what \
         they have done:{}",
        some_of(lines)
    )
}

fn some_of(lines: impl ExactSizeIterator<Item = String>) -> String {
    let more = lines.len().checked_sub(DESCRIBED).filter(|&more| more > 0);
    bullets(
        lines
            .take(DESCRIBED)
            .chain(more.map(|more| format!("and {more} more"))),
    )
}

impl Explain for Warning {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Doubled(all) => {
                Message::new(format!("{} ran twice", tasks(all.len())), doubles(all))
            }
            Self::Unchecked => Message::new(
                "A task may have run twice",
                "Scaleway's list may not have shown all runs of this batch by the time the apply ended. If another \
                 apply ran it at the same time, check the job's runs.",
            ),
            Self::CreatedInVain => Message::new(
                "No task was run",
                "Every task was done already, and stays done when its batch is replaced. To run them all again, \
                 give `triggers` a value that it has never had.",
            ),
            Self::SharedName(name) => Message::new(
                "Two batches have the same name",
                format!(
                    "Another batch of this job is named {name:?} too. A task that one has done counts as done for \
                     the other. Rename one, which runs all its tasks."
                ),
            )
            .at("name"),
            Self::LeftGoing(runs) => Message::new(
                "Tasks of another apply go on",
                format!(
                    "An apply that was killed, or another batch of this name, has started these. If nobody needs \
                     them, stop them with `{} stop`:{}",
                    program(),
                    some_of(runs.iter().map(ToString::to_string))
                ),
            ),
            Self::Run(warning) => warning.explain(audience),
        }
    }
}
