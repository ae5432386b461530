//! Following runs until they have started, ended or been stopped.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use futures::future::join_all;
use scaleway::{
    Client, Clock, Kind,
    jobs::Definition,
    runs::{Run, state},
};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Event, Listener, Result, WaitUntil,
    error::{Purpose, RunStatus, WaitError},
    history::Search,
    marker::Marker,
    polling::{Polling, shared_poll},
    retry::{self, is_retry_of, may_be_retried},
    verdict::succeeded,
};
use crate::platform::Platform;

/// How long a run may answer 404 before its outcome is unknown.
const MISSING: Duration = Duration::from_secs(30);
/// How many times a stop may be refused before that is an error.
const STOP_REFUSALS: u32 = 30;

/// The result of a wait.
pub type Waited = Result<(), Box<WaitError>>;

/// Waits for runs that somebody else started, and gives them as they ended, whatever their outcome.
///
/// # Errors
/// On Ctrl-C, or if the API stays down.
pub async fn await_end(platform: &Platform, job: &Definition, runs: Vec<Run>) -> Result<Vec<Run>> {
    let mut watch = Watch::new(platform, runs, job.retries());
    let ended = watch.until_ended().await;
    ended.map_err(|error| error.during(Purpose::Watch))?;
    Ok(watch.runs())
}

/// What a run's state and its last polls amount to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Unfinished,
    /// Failed with retries left, or missing, but not yet for long enough to be sure.
    Doubtful,
    /// Ended for good.
    Ended,
    /// Missing for so long that its outcome is unknown.
    Vanished,
}

/// A run, and what its polls have shown.
pub struct Tracked {
    /// As it was last seen.
    pub run: Run,
    is_missing: bool,
    /// When it was first known to look as it does now.
    changed_at: Instant,
    /// For how long since then it is known to have stayed so.
    unchanged_for: Duration,
    /// How long a list may take to show its retry, if that is a run of its own.
    pub list_lag: Duration,
}

impl Tracked {
    /// A run that has just been seen for the first time.
    pub fn new(run: Run) -> Self {
        Self {
            run,
            is_missing: false,
            changed_at: Instant::now(),
            unchanged_for: Duration::ZERO,
            list_lag: Duration::ZERO,
        }
    }

    /// A run that has been as it is for long, so that no retry is waited for.
    pub fn unchanged(run: Run) -> Self {
        Self {
            unchanged_for: retry::DELAY,
            ..Self::new(run)
        }
    }

    /// What that amounts to, for a job that allows `retries`.
    pub fn phase(&self, retries: i64) -> Phase {
        let awaits_retry =
            may_be_retried(&self.run, retries) && self.unchanged_for < retry::DELAY + self.list_lag;
        if self.is_missing && self.unchanged_for >= MISSING {
            Phase::Vanished
        } else if self.is_missing || awaits_retry {
            Phase::Doubtful
        } else if self.run.has_ended() {
            Phase::Ended
        } else {
            Phase::Unfinished
        }
    }

    /// Whether it is worth another poll.
    pub fn is_pending(&self, retries: i64) -> bool {
        matches!(self.phase(retries), Phase::Unfinished | Phase::Doubtful)
    }

    /// Takes in a poll that was asked for at `asked_at`. `None` is a 404.
    pub fn update(&mut self, polled: Option<&Run>, asked_at: Instant, clock: &Clock) {
        let is_unchanged = match polled {
            Some(run) => {
                !self.is_missing
                    && run.state == self.run.state
                    && run.attempts == self.run.attempts
                    && run.updated_at == self.run.updated_at
            }
            None => self.is_missing,
        };
        if is_unchanged {
            self.unchanged_for = clock.unscaled(asked_at - self.changed_at);
        } else {
            self.changed_at = Instant::now();
            self.unchanged_for = Duration::ZERO;
        }
        self.is_missing = polled.is_none();
        if let Some(run) = polled {
            self.run = run.clone();
        }
    }
}

/// Some runs of one job, as polls show them. Each wait fails if the platform's clock halts, or if the
/// API stays down for longer than [`Polling`] rides out.
pub struct Watch<'a> {
    platform: &'a Platform,
    tracked: Vec<Tracked>,
    retries: i64,
    began: Instant,
    polling: Polling,
    /// The failed runs whose place a retry has taken.
    retried: HashSet<Uuid>,
    /// Why the last poll failed, if it did.
    failed_poll: Option<scaleway::Error>,
    /// Why the last stop was refused, if it was.
    refused_stop: Option<scaleway::Error>,
}

impl<'a> Watch<'a> {
    /// Watches runs of a job that allows `retries`.
    pub fn new(platform: &'a Platform, runs: Vec<Run>, retries: i64) -> Self {
        Self {
            platform,
            tracked: runs.into_iter().map(Tracked::new).collect(),
            retries,
            began: Instant::now(),
            polling: Polling::default(),
            retried: HashSet::new(),
            failed_poll: None,
            refused_stop: None,
        }
    }

    /// The runs as they were last seen, in their first order. A retry stands in for the run that failed.
    pub fn runs(&self) -> Vec<Run> {
        self.tracked.iter().map(|each| each.run.clone()).collect()
    }

    /// The same runs, each with its phase.
    pub fn phases(&self) -> impl Iterator<Item = (&Run, Phase)> {
        self.tracked
            .iter()
            .map(|each| (&each.run, each.phase(self.retries)))
    }

    /// Whether every run has ended for good, and well.
    pub fn has_succeeded(&self, success_exit_codes: &[i64]) -> bool {
        self.phases()
            .all(|(run, phase)| phase == Phase::Ended && succeeded(run, success_exit_codes))
    }

    /// Whether every run that has not ended is on its way to.
    pub fn is_stopping(&self) -> bool {
        self.pending().all(|run| run.state == state::INTERRUPTING)
    }

    /// Waits until every run has ended or vanished.
    pub async fn until_ended(&mut self) -> Waited {
        while !self.is_over() {
            self.pause_and_poll().await?;
        }
        Ok(())
    }

    /// Polls at least once, and until no run is being stopped or may be about to be retried.
    pub async fn until_settled(&mut self) -> Waited {
        while !self.is_over() {
            self.pause_and_poll().await?;
            let is_settled = self.phases().all(|(run, phase)| match phase {
                Phase::Unfinished => run.state != state::INTERRUPTING,
                Phase::Doubtful => false,
                Phase::Ended | Phase::Vanished => true,
            });
            if is_settled && self.failed_poll.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Waits until the runs have got as far as `goal`, and tells `listener` of each change.
    pub async fn until(
        &mut self,
        goal: WaitUntil,
        success_exit_codes: &[i64],
        listener: Listener<'_>,
    ) -> Waited {
        let mut last_status = String::new();
        loop {
            let status = self.status();
            if status != last_status {
                listener(Event::Status(status.clone()));
                last_status = status;
            }
            let is_reached = match goal {
                WaitUntil::Ended => self.is_over(),
                WaitUntil::Running => self.have_all_begun() || self.has_failed(success_exit_codes),
            };
            if is_reached {
                return Ok(());
            }
            self.pause_and_poll().await?;
        }
    }

    /// Stops the runs and waits for them to end. One that shows `failed` is stopped if it turns out to
    /// be retried.
    pub async fn stop(&mut self) -> Waited {
        self.stop_until(|_| false).await
    }

    /// Like [`stop`](Self::stop), and gives up as soon as a poll shows that one of the runs has begun.
    pub async fn stop_unless_begun(&mut self) -> Waited {
        if let Err(error) = self.poll().await {
            return Err(self.give_up(error));
        }
        self.stop_until(|watch| watch.tracked.iter().any(|each| each.run.has_begun()))
            .await
    }

    async fn stop_until(&mut self, is_too_late: impl Fn(&Self) -> bool) -> Waited {
        let mut refusals = 0;
        while !self.is_over() && !is_too_late(self) {
            let errors = self.ask_to_stop().await;
            if !errors.is_empty() {
                refusals += 1;
            }
            for error in errors {
                // A stop is refused if the run has just ended, or has not been queued yet.
                let may_pass = error.is(Kind::Other) || error.is(Kind::NotFound);
                if !may_pass || refusals > STOP_REFUSALS {
                    return Err(self.give_up(error));
                }
                self.refused_stop = Some(error);
            }
            self.pause_and_poll().await?;
        }
        Ok(())
    }

    /// Polls once, at once.
    ///
    /// # Errors
    /// If a request fails. A run that answers 404 is no error.
    pub async fn poll(&mut self) -> scaleway::Result<()> {
        self.poll_at(Instant::now()).await
    }

    /// Polls at `tick`. All the watches of this process that do so on one job share a request.
    async fn poll_at(&mut self, tick: Instant) -> scaleway::Result<()> {
        let Some(job) = self.pending().next().map(|run| run.job_definition_id) else {
            return Ok(());
        };
        let platform = &self
            .platform
            .with_client(self.platform.client.ignoring_outages());
        let pending: HashMap<_, _> = self.pending().map(|run| (run.id, run.created_at)).collect();
        let polled = shared_poll(platform, job, pending, tick).await?;
        for each in &mut self.tracked {
            if each.is_pending(self.retries) {
                each.update(polled.get(&each.run.id), tick, platform.clock());
            }
        }
        self.follow_retries(&platform.client).await
    }

    fn pending(&self) -> impl Iterator<Item = &Run> {
        self.tracked
            .iter()
            .filter(|each| each.is_pending(self.retries))
            .map(|each| &each.run)
    }

    fn is_over(&self) -> bool {
        self.pending().next().is_none()
    }

    fn have_all_begun(&self) -> bool {
        self.phases().all(|(run, phase)| match phase {
            Phase::Unfinished => run.state == state::RUNNING,
            Phase::Doubtful => false,
            Phase::Ended | Phase::Vanished => true,
        })
    }

    fn has_failed(&self, success_exit_codes: &[i64]) -> bool {
        self.phases()
            .any(|(run, phase)| phase == Phase::Ended && !succeeded(run, success_exit_codes))
    }

    fn status(&self) -> String {
        if let [only] = self.tracked.as_slice() {
            let RunStatus { id, state } = RunStatus::of(self.platform, &only.run);
            return format!("Run {id}: {state}");
        }
        let mut counts = BTreeMap::<&str, usize>::new();
        for each in &self.tracked {
            *counts.entry(&each.run.state).or_default() += 1;
        }
        let counts: Vec<_> = counts
            .iter()
            .map(|(state, count)| format!("{count} {state}"))
            .collect();
        let status = format!("{} replicas: {}", self.tracked.len(), counts.join(", "));
        self.platform.client.clean(&status)
    }

    async fn pause_and_poll(&mut self) -> Waited {
        let clock = self.platform.clock();
        let mut pause = self
            .polling
            .next_pause(clock.unscaled(self.began.elapsed()));
        if self.phases().any(|(_, phase)| phase == Phase::Doubtful) {
            pause = pause.min(Duration::from_secs(1));
        }
        match self.poll_at(self.platform.next_tick(pause)).await {
            Ok(()) => {
                self.polling.note_answer();
                self.failed_poll = None;
            }
            Err(error) => {
                if clock.check().is_err() || !self.polling.rides_out(&error) {
                    return Err(self.give_up(error));
                }
                self.failed_poll = Some(error);
            }
        }
        Ok(())
    }

    fn give_up(&mut self, source: scaleway::Error) -> Box<WaitError> {
        let awaited = self.pending().map(|run| RunStatus::of(self.platform, run));
        Box::new(WaitError {
            awaited: awaited.collect(),
            halt: self.platform.clock().check().err(),
            source,
            failed_poll: self.failed_poll.take(),
            refused_stop: self.refused_stop.take(),
        })
    }

    /// Sends a stop for each run that needs one, and gives the errors.
    async fn ask_to_stop(&mut self) -> Vec<scaleway::Error> {
        let client = self.platform.client.ignoring_outages();
        let going: Vec<_> = self
            .tracked
            .iter_mut()
            .filter(|each| !each.is_missing && is_going(&each.run))
            .collect();
        let stops: Vec<_> = going.iter().map(|each| client.stop(each.run.id)).collect();

        self.refused_stop = None;
        let mut errors = Vec::new();
        for (each, answer) in going.into_iter().zip(join_all(stops).await) {
            match answer {
                Ok(run) => each.run = run,
                Err(error) => errors.push(error),
            }
        }
        errors
    }

    /// A retry may be a run of its own, under the same marker. It takes the failed one's place.
    async fn follow_retries(&mut self, client: &Client) -> scaleway::Result<()> {
        let oldest_failed = self
            .pending()
            .filter(|run| may_be_retried(run, self.retries) && Marker::on(run).is_some())
            .min_by_key(|run| run.created_at);
        let Some(failed) = oldest_failed else {
            return Ok(());
        };
        let markers: HashSet<_> = self.pending().filter_map(Marker::on).collect();
        let is_related = |run: &Run| Marker::on(run).is_some_and(|text| markers.contains(text));
        let search = Search::wide(failed.job_definition_id, failed.created_at);
        let listed = search.all(client, is_related).await?;
        for run in listed.into_iter().rev() {
            let is_tracked = self.tracked.iter().any(|each| each.run.id == run.id);
            if is_tracked || self.retried.contains(&run.id) {
                continue;
            }
            let predecessor = self
                .tracked
                .iter_mut()
                .find(|each| is_retry_of(&run, &each.run, self.retries));
            if let Some(predecessor) = predecessor {
                self.retried.insert(predecessor.run.id);
                *predecessor = Tracked::new(run);
            }
        }
        Ok(())
    }
}

/// Whether the run is doing its work, or is about to.
pub fn is_going(run: &Run) -> bool {
    !run.has_ended() && run.state != state::INTERRUPTING
}
