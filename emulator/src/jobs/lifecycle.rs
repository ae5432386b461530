//! How a run moves from state to state.
//!
//! Each step is stamped with the time at which it was due, not the time at which it was noticed,
//! so that a run's story does not depend on how often it is looked at.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::run::{Ending, Overrides, Run, State};
use super::script::{Attempt, Outcome};
use crate::clock::{after, before};
use crate::cloud::Cloud;
use crate::cockpit::logs::Stream;
use crate::exec::Launch;
use crate::options::Timing;

/// How many runs may be unfinished at once.
pub const PARALLEL_RUNS: usize = 400;

impl Cloud {
    /// Makes `replicas` runs of a job. Those past the quota are accepted, and fail later.
    pub fn start_runs(
        &mut self,
        definition_id: Uuid,
        overrides: Overrides,
        replicas: usize,
    ) -> Vec<Uuid> {
        let Some(definition) = self.definitions.get(&definition_id) else {
            return Vec::new();
        };
        let job = Arc::new(overrides.applied_to(definition));
        let admitted = |run: &&Run| !matches!(run.state, State::Validated { over_quota: true });
        let room = PARALLEL_RUNS.saturating_sub(self.runs.unfinished().filter(admitted).count());

        let mut ids = Vec::new();
        for replica in 0..replicas {
            let over_quota = replica >= room;
            let run = Run::new(
                Arc::clone(&job),
                State::Validated { over_quota },
                self.tick(),
            );
            let id = run.id;
            self.runs.insert(run);
            match self.settings.exec {
                true => self.set_script(id, vec![Attempt::endless()]),
                false => self.unscripted.push(id),
            }
            ids.push(id);
        }
        ids
    }

    /// Sets a new run going.
    pub fn set_script(&mut self, id: Uuid, script: Vec<Attempt>) {
        if let Some(run) = self.runs.get_mut(id) {
            run.script = script;
            if let State::Validated { .. } = run.state {
                run.due = Some(after(run.created_at, self.settings.timing.validated));
            }
        }
    }

    pub fn advance_runs(&mut self) {
        let due = self
            .runs
            .unfinished()
            .filter(|run| run.due_by(self.now).is_some());
        for id in due.map(|run| run.id).collect::<Vec<_>>() {
            while let Some(at) = self.runs.get(id).and_then(|run| run.due_by(self.now)) {
                self.step(id, at);
            }
        }
    }

    /// Ends the current attempt now, whether it has begun or not.
    pub fn finish_attempt(&mut self, id: Uuid, outcome: Outcome) {
        match self.runs.get(id).map(|run| &run.state) {
            Some(
                State::Validated { .. } | State::Queued | State::FailedForNow | State::Retrying,
            ) => {
                self.begin_attempt(id, self.now);
            }
            Some(State::Interrupting) => self.step(id, self.now),
            _ => {}
        }
        if let Some(run) = self.runs.get_mut(id)
            && let State::Running { .. } = run.state
        {
            run.end_attempt(outcome, None, self.now, &self.settings.timing);
        }
    }

    pub fn seed_history(&mut self, definition_id: Uuid, count: usize) {
        let Some(definition) = self.definitions.get(&definition_id) else {
            return;
        };
        let job = Arc::new(definition.clone());
        let mut created_at = self.now;
        for _ in 0..count {
            created_at = before(created_at, Duration::from_secs(60));
            let mut run = Run::new(Arc::clone(&job), State::Queued, created_at);
            run.attempts = 1;
            run.started_at = Some(after(created_at, Duration::from_secs(4)));
            let ended_at = after(created_at, Duration::from_secs(6));
            run.end_attempt(Outcome::Exit(0), None, ended_at, &self.settings.timing);
            self.runs.insert(run);
        }
    }

    fn step(&mut self, id: Uuid, at: Timestamp) {
        let timing = self.settings.timing;
        let Some(run) = self.runs.get_mut(id) else {
            return;
        };
        match &run.state {
            State::Validated { over_quota: true } => {
                run.ending.reason = Some("quota_exceeded".into());
                run.ending.error_message = Some(format!("{PARALLEL_RUNS} runs are already going"));
                run.enter(State::Failed, at, None);
            }
            State::Validated { .. } | State::Retrying => {
                run.enter(State::Queued, at, Some(timing.queued));
            }
            State::Queued => self.begin_attempt(id, at),
            State::Running { outcome, .. } => run.end_attempt(outcome.clone(), None, at, &timing),
            State::FailedForNow => {
                run.ending = Ending::default();
                run.enter(State::Retrying, at, Some(timing.retrying));
            }
            State::Interrupting => run.enter(State::Interrupted, at, None),
            State::Succeeded | State::Failed | State::Interrupted => run.due = None,
        }
    }

    fn begin_attempt(&mut self, id: Uuid, at: Timestamp) {
        let Some(job) = self.runs.get(id).map(|run| Arc::clone(&run.job)) else {
            return;
        };
        self.ensure_data_sources(job.project_id, job.region, at);
        let secrets = self.read_references(job.id, at);
        let timing = self.settings.timing;
        let Some(run) = self.runs.get_mut(id) else {
            return;
        };
        let attempt = run.script.get(run.attempts as usize).or(run.script.last());
        let attempt = attempt.cloned().unwrap_or_else(|| Attempt::exits(0));
        run.attempts += 1;
        run.ending = Ending::default();
        let secrets = match secrets {
            Ok(secrets) => secrets,
            Err(error) => {
                let outcome = Outcome::failure(error.reason);
                return run.end_attempt(outcome, Some(error.message), at, &timing);
            }
        };

        run.started_at.get_or_insert(at);
        for line in &attempt.log {
            self.logs.append(id, &job, Stream::Stdout, line, at);
        }
        let lasts = attempt
            .lasts
            .map(|it| if it.is_zero() { timing.running } else { it });
        let (lasts, outcome) = match lasts {
            Some(lasts) if lasts <= job.job_timeout.0 => (lasts, attempt.outcome),
            _ => (job.job_timeout.0, Outcome::failure("timeout")),
        };
        let process = self.settings.exec.then(|| {
            let (process, ended) = oneshot::channel();
            self.launches.push(Launch {
                run_id: id,
                organization_id: self.owner.organization_id,
                job,
                secrets,
                ended,
            });
            process
        });
        run.enter(
            State::Running {
                outcome,
                _process: process,
            },
            at,
            Some(lasts),
        );
    }
}

impl Run {
    /// Ends the current attempt. Without a `message`, a failure gets one from its reason.
    pub fn end_attempt(
        &mut self,
        outcome: Outcome,
        message: Option<String>,
        at: Timestamp,
        timing: &Timing,
    ) {
        let (reason, exit_code) = match outcome {
            Outcome::Exit(0) => {
                self.ending.exit_code = Some(0);
                return self.enter(State::Succeeded, at, None);
            }
            Outcome::Interrupted { reason } => {
                self.ending = Ending {
                    reason: Some(reason),
                    ..Ending::default()
                };
                return self.enter(State::Interrupting, at, Some(timing.interrupting));
            }
            Outcome::Exit(code) => ("exited_with_error".to_owned(), Some(code)),
            Outcome::Failure { reason, exit_code } => (reason, exit_code),
        };
        let message = message.unwrap_or_else(|| match exit_code {
            Some(code) => format!("the job exited with code {code}"),
            None => format!("the job failed: {}", reason.replace('_', " ")),
        });
        self.ending = Ending {
            reason: Some(reason),
            exit_code,
            error_message: Some(message),
        };
        match self.attempts <= self.job.max_retries() {
            true => self.enter(State::FailedForNow, at, Some(timing.failed)),
            false => self.enter(State::Failed, at, None),
        }
    }

    fn enter(&mut self, state: State, at: Timestamp, lasts: Option<Duration>) {
        let looks_ended = state.is_final() || matches!(state, State::FailedForNow);
        // A run that never started has no end time either.
        self.terminated_at = (looks_ended && self.started_at.is_some()).then_some(at);
        self.state = state;
        self.updated_at = at;
        self.due = lasts.map(|lasts| after(at, lasts));
    }

    fn due_by(&self, now: Timestamp) -> Option<Timestamp> {
        self.due.filter(|due| *due <= now)
    }
}
