//! How a run moves from state to state.
//!
//! Each step is stamped with the time at which it was due, not the time at which it was noticed,
//! so that a run's story does not depend on how often it is looked at.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::Cloud;
use super::definition::Definition;
use super::launch::Launch;
use super::logs::Stream;
use super::run::{Ending, Overrides, Run, State};
use super::script::{Attempt, Outcome};
use crate::Reading;
use crate::clock::{after, before};

const EXITED: &str = "exited_with_error";
/// How many times longer a run is queued under `Reading::LongQueue`: 40 s, at life-like timing.
const LONG_QUEUE: f64 = 40.0 / 3.0;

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
        let room = self.settings.run_quota.saturating_sub(self.runs_in_quota());

        let mut ids = Vec::new();
        for replica in 0..replicas {
            let over_quota = replica >= room;
            let mut run = Run::new(
                Arc::clone(&job),
                State::Validated { over_quota },
                self.tick(),
            );
            if self.reads(Reading::SecretsReadOnce) {
                run.secrets = self.read_references(job.id, self.now).ok();
            }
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

    /// How many runs take up a place in the quota.
    pub fn runs_in_quota(&self) -> usize {
        let admitted = |run: &&Run| !matches!(run.state, State::Validated { over_quota: true });
        self.runs.unfinished().filter(admitted).count()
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
        // A step can make a new run, which may be due already.
        loop {
            let unfinished = self.runs.unfinished();
            let due = unfinished.filter_map(|run| Some((run.id, run.due_by(self.now)?)));
            let due: Vec<_> = due.collect();
            if due.is_empty() {
                return;
            }
            for (id, at) in due {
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
        if let Some(State::Running { .. }) = self.runs.get(id).map(|run| &run.state) {
            self.end_attempt(id, outcome, None, self.now);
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
            self.seed_success(&job, created_at);
        }
    }

    pub fn seed_firings(&mut self, definition_id: Uuid, age: Duration) {
        let Some(definition) = self.definitions.get_mut(&definition_id) else {
            return;
        };
        let made_at = before(self.now, age);
        (definition.created_at, definition.updated_at) = (made_at, made_at);
        let job = Arc::new(definition.clone());
        if let Some(schedule) = &job.cron_schedule {
            for time in schedule.times_between(made_at, self.now) {
                self.seed_success(&job, time);
            }
        }
    }

    fn seed_success(&mut self, job: &Arc<Definition>, created_at: Timestamp) {
        let mut run = Run::new(Arc::clone(job), State::Queued, created_at);
        run.attempts = 1;
        run.started_at = Some(after(created_at, Duration::from_secs(4)));
        let ended_at = after(created_at, Duration::from_secs(6));
        run.ending.exit_code = Some(0);
        run.enter(State::Succeeded, ended_at, None);
        self.runs.insert(run);
    }

    /// Ends the run's current state at the time `at`.
    pub fn step(&mut self, id: Uuid, at: Timestamp) {
        let mut timing = self.settings.timing;
        if self.reads(Reading::LongQueue) {
            timing.queued = timing.queued.mul_f64(LONG_QUEUE);
        }
        let refused_runs_start = self.reads(Reading::RefusedRunsStart);
        let quota = self.settings.run_quota;
        let retry_is_new_run = self.reads(Reading::RetryAsNewRun);
        let Some(run) = self.runs.get_mut(id) else {
            return;
        };
        match &run.state {
            State::Validated { over_quota: true } => {
                run.ending.reason = Some("quota_exceeded".into());
                run.ending.error_message = Some(format!("{quota} runs are already going"));
                run.started_at = refused_runs_start.then_some(at);
                run.enter(State::Failed, at, None);
            }
            State::Validated { .. } | State::Retrying => {
                run.enter(State::Queued, at, Some(timing.queued));
            }
            State::Queued => self.begin_attempt(id, at),
            State::Running { outcome, .. } => {
                let outcome = outcome.clone();
                self.end_attempt(id, outcome, None, at);
            }
            State::FailedForNow if retry_is_new_run => {
                (run.state, run.due) = (State::Failed, None);
                let mut retry = Run::new(Arc::clone(&run.job), State::Queued, at);
                retry.script.clone_from(&run.script);
                (retry.attempts, retry.inherited_attempts) = (run.attempts, run.attempts);
                retry.enter(State::Queued, at, Some(timing.queued));
                self.runs.insert(retry);
            }
            State::FailedForNow => {
                run.ending = Ending::default();
                run.enter(State::Retrying, at, Some(timing.retrying));
            }
            State::Interrupting => run.enter(State::Interrupted, at, None),
            State::Succeeded | State::Failed | State::Interrupted => run.due = None,
        }
    }

    /// How long a process has from SIGTERM until it is killed.
    fn grace(&self) -> Duration {
        match self.reads(Reading::KilledAtOnce) {
            true => Duration::ZERO,
            false => Duration::from_secs(10),
        }
    }

    fn begin_attempt(&mut self, id: Uuid, at: Timestamp) {
        let Some(run) = self.runs.get(id) else {
            return;
        };
        let (job, read_earlier) = (Arc::clone(&run.job), run.secrets.clone());
        self.ensure_data_sources(job.project_id, job.region, at);
        let secrets = read_earlier.map_or_else(|| self.read_references(job.id, at), Ok);
        let timing = self.settings.timing;
        let grace = self.grace();
        let timed_out = if self.reads(Reading::TimeoutInterrupts) {
            Outcome::Interrupted {
                reason: "timeout".to_owned(),
            }
        } else {
            Outcome::failure("timeout")
        };
        let Some(run) = self.runs.get_mut(id) else {
            return;
        };
        let attempt = run.script.get(run.attempts as usize).or(run.script.last());
        let attempt = attempt.cloned().unwrap_or_else(|| Attempt::exits(0));
        run.attempts += 1;
        run.attempt_began = at;
        run.ending = Ending::default();
        let secrets = match secrets {
            Ok(secrets) => secrets,
            Err(error) => {
                let outcome = Outcome::failure(error.reason);
                return self.end_attempt(id, outcome, Some(error.message), at);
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
            _ => (job.job_timeout.0, timed_out),
        };
        let process = self.settings.exec.then(|| {
            let (process, ended) = oneshot::channel();
            self.launches.push(Launch {
                run_id: id,
                organization_id: self.owner.organization_id,
                api_url: self.settings.url.clone().unwrap_or_default(),
                container_engine: self.settings.container_engine,
                grace,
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

    /// Ends the run's current attempt. Without a `message`, a failure gets one by its reason.
    pub fn end_attempt(
        &mut self,
        id: Uuid,
        outcome: Outcome,
        message: Option<String>,
        at: Timestamp,
    ) {
        let timing = self.settings.timing;
        let grace = self.grace();
        let always_quotes_output = self.reads(Reading::OutputInEveryError);
        let shows_failed =
            self.reads(Reading::FailedBeforeRetry) || self.reads(Reading::RetryAsNewRun);
        let Some(run) = self.runs.get_mut(id) else {
            return;
        };
        let (reason, exit_code) = match outcome {
            Outcome::Exit(0) => {
                run.ending.exit_code = Some(0);
                return run.enter(State::Succeeded, at, None);
            }
            Outcome::Interrupted { reason } => {
                run.ending = Ending {
                    reason: Some(reason),
                    ..Ending::default()
                };
                // A process ends this state sooner, by exiting.
                let has_process = matches!(
                    run.state,
                    State::Running {
                        _process: Some(_),
                        ..
                    }
                );
                let lasts = timing.interrupting + if has_process { grace } else { Duration::ZERO };
                return run.enter(State::Interrupting, at, Some(lasts));
            }
            Outcome::Exit(code) => (EXITED.to_owned(), Some(code)),
            Outcome::Failure { reason, exit_code } => (reason, exit_code),
        };

        let has_retries_left = run.attempts <= run.job.max_retries();
        if has_retries_left && !shows_failed {
            return run.enter(State::Retrying, at, Some(timing.retrying));
        }
        let message = message.unwrap_or_else(|| {
            if reason == EXITED || always_quotes_output {
                self.logs.tail(id, run.attempt_began)
            } else {
                format!("the job failed: {}", reason.replace('_', " "))
            }
        });
        run.ending = Ending {
            reason: Some(reason),
            exit_code,
            error_message: Some(message),
        };
        if has_retries_left {
            run.enter(State::FailedForNow, at, Some(timing.failed));
        } else {
            run.enter(State::Failed, at, None);
        }
    }
}

impl Run {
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
