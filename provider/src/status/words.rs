//! A problem in words, for the command `status` and for a monitor's message.

use jiff::Timestamp;
use scaleway::Id;
use serde_json::{Value as Json, json};

use super::{Kind, Problem, judge::SKIPS};
use crate::message::minute;

/// The form of a problem in all JSON output.
pub fn to_json(job: &Id, name: &str, problem: &Problem) -> Json {
    json!({
        "job_name": name,
        "kind": problem.kind.name(),
        "trigger": problem.trigger,
        "run_id": run_id(job, problem),
    })
}

fn run_id(job: &Id, problem: &Problem) -> Option<String> {
    let region = job.region.clone();
    problem.run.map(|uuid| Id { region, uuid }.to_string())
}

/// What is wrong, to follow the job's name and a colon.
pub fn describe(problem: &Problem, now: Timestamp) -> String {
    let at = minute(problem.at);
    match problem.kind {
        Kind::Failed => {
            let ending = problem.ending.as_deref().unwrap_or_default();
            format!("the run of {at} failed ({ending}).")
        }
        Kind::Missed => format!("the firing of {at} was missed."),
        Kind::Overlap => format!("the run of {at} is still going, and overlaps a later one."),
        Kind::Stuck => format!("the run of {at} is stuck in the queue."),
        Kind::Paused => format!("paused since {at}. Set `paused = false`, and apply."),
        Kind::Unfinished => format!("an apply stopped halfway at {at}. Its schedule is off until one finishes."),
        Kind::Expiring => {
            let tense = if problem.at <= now { "expired" } else { "expires" };
            format!("its identity's key {tense} at {at}. Apply the identity and the job for a new one.")
        }
        Kind::Unchecked => "the times of the schedule cannot be worked out, so a missed firing would go unnoticed. Use \
             numbers, names and the operators * , - and /, in an IANA time zone."
            .to_owned(),
        Kind::Skipped => format!(
            "by {at}, {SKIPS} runs in a row were skipped or stopped. An earlier run, or one of a step, takes too long."
        ),
    }
}

/// The arguments of the command to type next. `None` if that is `terraform apply`.
pub fn next_command(job: &Id, problem: &Problem) -> Option<Vec<String>> {
    let (run, job) = (run_id(job, problem).unwrap_or_default(), job.to_string());
    let words: &[&str] = match problem.kind {
        Kind::Failed if problem.has_begun => &["logs", &run, "--tail", "50"],
        Kind::Failed | Kind::Overlap => &["show", &run],
        Kind::Stuck => &["stop", &run],
        Kind::Missed => &["run", "--job", &job],
        Kind::Skipped => &["logs", &run],
        Kind::Unchecked => &["jobs"],
        Kind::Paused | Kind::Unfinished | Kind::Expiring => return None,
    };
    Some(words.iter().map(ToString::to_string).collect())
}
