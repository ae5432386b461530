//! An engine, with the runs and the errors that it knows only by their outlines.

use std::collections::{BTreeMap, HashMap};

use engine::{Engine, Report, Role, Start, Verdict};
use scaleway::{Halt, runs::Run};
use uuid::Uuid;

use super::{
    Error, Warning,
    error::{RunStatus, WaitError},
};
use crate::platform::Platform;

/// A run that the engine may name.
pub struct Known {
    /// As it was last seen.
    pub run: Run,
    pub role: Role,
    pub start: Start,
    /// Whether it was going when it was first seen.
    pub was_going: bool,
}

/// How the work stands.
pub struct Progress {
    pub engine: Engine,
    /// Boxed, since the table of a large batch has many empty places.
    pub runs: HashMap<Uuid, Box<Known>>,
    /// Why the last start of a task failed, by the task's number.
    pub start_errors: HashMap<usize, Error>,
    /// Why the answer to a start of a task was last lost. That may have made a run, whatever came after.
    pub lost_starts: HashMap<usize, scaleway::Error>,
    /// The marker of the last start that has made runs, or may have.
    pub last_marker: Option<String>,
    /// Set if Ctrl-C or the clock's deadline has cut the work short.
    pub halt: Option<Halt>,
    /// Why the last poll failed, if it did.
    pub failed_poll: Option<scaleway::Error>,
    /// Why a stop was last refused, if one was.
    pub refused_stop: Option<scaleway::Error>,
}

impl Progress {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            runs: HashMap::new(),
            start_errors: HashMap::new(),
            lost_starts: HashMap::new(),
            last_marker: None,
            halt: None,
            failed_poll: None,
            refused_stop: None,
        }
    }

    /// A run that a report names.
    pub fn run(&self, id: Uuid) -> &Run {
        &self.runs[&id].run
    }

    pub fn statuses(&self, platform: &Platform, ids: &[Uuid]) -> Vec<RunStatus> {
        ids.iter()
            .map(|&id| RunStatus::of(platform, self.run(id)))
            .collect()
    }

    /// The runs that a task counts on.
    pub fn elected(&self, report: &Report) -> Vec<Run> {
        report
            .elected
            .iter()
            .map(|each| self.run(each.run).clone())
            .collect()
    }

    /// The same, each with its verdict.
    pub fn verdicts(&self, report: &Report) -> Vec<(&Run, Verdict)> {
        report
            .elected
            .iter()
            .map(|each| (self.run(each.run), each.verdict))
            .collect()
    }

    /// The runs that this engine has started, oldest first.
    pub fn started(&self) -> Vec<&Run> {
        let sent = self
            .runs
            .values()
            .filter(|known| matches!(known.start, Start::Sent(_)));
        let mut runs: Vec<_> = sent.map(|known| &known.run).collect();
        runs.sort_by_key(|run| (run.created_at, run.id));
        runs
    }

    /// Why the answer to a start of the task was lost, and a warning of what has kept it from being sent again.
    pub fn lost_start(&mut self, task: usize) -> (Option<scaleway::Error>, Option<Warning>) {
        match self.start_errors.remove(&task) {
            Some(Error::Platform(error)) => (error.api().cloned(), None),
            refusal => (
                self.lost_starts.remove(&task),
                refusal.map(Warning::after_lost_start),
            ),
        }
    }

    /// The error of a wait for the `awaited` runs that has ended early: by this `halt`, or else by a failed request.
    pub fn wait_error(&self, awaited: Vec<RunStatus>, halt: Option<Halt>) -> Box<WaitError> {
        let failed_request = self.failed_poll.clone().or(self.refused_stop.clone());
        let source = halt.map(scaleway::Error::from).or(failed_request);
        Box::new(WaitError {
            awaited,
            halt,
            source: source.unwrap_or(Halt::Cancelled.into()),
            failed_poll: self.failed_poll.clone(),
            refused_stop: self.refused_stop.clone(),
        })
    }
}

/// The states of the replicas of one piece of work, on one line.
pub fn status_line(platform: &Platform, runs: &[Run]) -> String {
    if let [only] = runs {
        let RunStatus { id, state } = RunStatus::of(platform, only);
        return format!("Run {id}: {state}");
    }
    let mut counts = BTreeMap::<&str, usize>::new();
    for run in runs {
        *counts.entry(&run.state).or_default() += 1;
    }
    let counts: Vec<_> = counts
        .iter()
        .map(|(state, count)| format!("{count} {state}"))
        .collect();
    platform
        .client
        .clean(&format!("{} replicas: {}", runs.len(), counts.join(", ")))
}
