//! One engine, with a driver that turns the model's runs into sightings.

use std::collections::VecDeque;

use engine::{
    DrainReason, Effect, Ending, Engine, GiveUp, Goal, Input, Markers, Outcome, Poll, Question,
    Report, Role, Run, ServerTime, Sighting, Start, State, Time, Wanted,
};
use uuid::Uuid;

use crate::{
    cloud::{Cloud, Retry, Status},
    world::{Bug, Scenario},
};

/// What a process is there for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Purpose {
    pub wanted: Wanted,
    /// Processes with one key do the same work, if it is shared. An update's key is the state that it follows.
    pub key: u8,
    /// Under one key, another version clashes. For a batch, it is an outdated task.
    pub version: u8,
    pub is_batch: bool,
    /// The earlier process of the same resource, whose runs are this one's own.
    pub inherits: Option<usize>,
    /// The job that it runs, which for a pipeline is the number of the step.
    pub job: u8,
    pub waits_for: Cue,
    pub arrives_at: Time,
    /// How far its clock is ahead of the world's.
    pub clock_skew: Time,
    /// Whether another engine beside it has measured how far lists lag.
    pub knows_lag: bool,
}

/// What has to happen before a process arrives. The steps of a pipeline's attempt are processes one after the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cue {
    Nothing,
    /// The step before it is done.
    Success(usize),
    /// A step of the last attempt has failed, or was killed.
    FailureOfEither(usize, usize),
}

/// Something that the process waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Message {
    Request(Effect),
    Answer(Input),
}

/// How a process has ended, unless it was killed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Summary {
    pub reports: Vec<Report>,
    pub drain_reason: Option<DrainReason>,
    pub has_checked: bool,
    pub ended_at: Time,
}

/// What has been done to a process. Each failure of its must be explained by one of these, or by a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Harm {
    pub is_killed: bool,
    pub is_interrupted: bool,
    /// A task of its has passed its limit.
    pub is_overdue: bool,
    pub lost_starts: u8,
    pub has_refused_start: bool,
    /// A poll or a stop was lost or slow, or any answer was.
    pub is_delayed: bool,
    pub has_outage: bool,
    pub is_denied: bool,
    /// Runs have answered 404.
    pub has_missed_runs: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Process {
    pub arrived_at: Option<Time>,
    /// `None` unless it is going.
    pub engine: Option<Engine>,
    pub messages: VecDeque<(Time, Message)>,
    pub wakes_at: Option<Time>,
    /// For `wait` and `stop`, the runs that it was given.
    pub given: Vec<usize>,
    /// The runs of which an answer has told it that they are its own.
    pub started: Vec<usize>,
    /// Its reports when failures made it start no more tasks. Those may have been done since.
    pub failures_at_drain: Vec<Report>,
    pub harm: Harm,
    pub outage_ends_at: Time,
    /// Until then, every run that is read by its id answers 404.
    pub misses_runs_until: Time,
    pub summary: Option<Summary>,
}

pub fn id(run: usize) -> Uuid {
    Uuid::from_u128(run as u128)
}

pub fn index(id: Uuid) -> usize {
    id.as_u128() as usize
}

/// How one process sees the cloud.
pub struct Eyes<'a> {
    pub scenario: &'a Scenario,
    pub cloud: &'a Cloud,
    pub number: usize,
    pub process: &'a Process,
    pub now: Time,
}

impl Eyes<'_> {
    fn purpose(&self) -> &Purpose {
        self.scenario.purpose(self.number)
    }

    fn server_time(&self, time: Time) -> ServerTime {
        ServerTime(self.scenario.platform.epoch + time.as_micros() as i64)
    }

    pub fn sighting(&self, index: usize, status: Status) -> Sighting {
        let (run, platform) = (&self.cloud.runs[index], &self.scenario.platform);
        let marker = run
            .marker
            .filter(|_| !platform.hides_markers || self.process.started.contains(&index));
        let hash = marker.map_or(0, |it| {
            (it.process as u64) << 40 | (it.task as u64) << 20 | u64::from(it.number)
        });
        let start = match marker {
            None => Start::Unmarked,
            Some(marker) if marker.process == self.number => Start::Sent(marker.number),
            Some(marker) if Some(marker.process) == self.purpose().inherits => {
                Start::Inherited(hash)
            }
            Some(_) => Start::Foreign(hash),
        };
        let theirs = marker.map(|marker| (self.scenario.purpose(marker.process), marker.task));
        let ours = self.purpose();
        let role = match theirs {
            _ if self.process.given.contains(&index) => Role::Same(0),
            Some((_, task)) if start.is_own() && ours.wanted.goal.starts_runs() => Role::Same(task),
            Some((theirs, task))
                if ours.shares_work_with(theirs) || self.scenario.bug == Some(Bug::IgnoresKeys) =>
            {
                match (theirs.version == ours.version, ours.is_batch) {
                    _ if task >= ours.wanted.tasks => Role::Unrelated,
                    (true, _) => Role::Same(task),
                    (false, false) => Role::Clashing(task),
                    (false, true) => Role::Outdated(task),
                }
            }
            _ => Role::Unrelated,
        };
        let state = match (status.state, self.scenario.bug) {
            (State::Ended(Ending::Failed), Some(Bug::TakesFailureForSuccess)) => {
                State::Ended(Ending::Succeeded)
            }
            (State::Ended(Ending::Cancelled), Some(Bug::NeverSeesStopsEnd)) => State::Stopping,
            (state, _) => state,
        };
        let has_ended = matches!(state, State::Ended(_));
        let run = Run {
            id: id(index),
            start,
            words: 0,
            state,
            awaits_admission: state == State::Queued && !run.is_admitted,
            created_at: self.server_time(run.created_at()),
            updated_at: self.server_time(status.since),
            began_at: status.began_at.map(|time| self.server_time(time)),
            ended_at: has_ended.then(|| self.server_time(status.since)),
            retries: u8::from(platform.retry != Retry::None),
            has_spent_retries: platform.retry == Retry::SameRun && status.attempt == 2,
            // Whether Scaleway counts attempts from 0 is not known, so the last is doubted too.
            may_be_retried: state == State::Ended(Ending::Failed) && platform.retry != Retry::None,
            is_exclusive: theirs.is_some_and(|(theirs, _)| theirs.wanted.is_exclusive),
        };
        Sighting { run, role }
    }

    pub fn read(&self, run: usize) -> Sighting {
        self.sighting(run, self.cloud.runs[run].now())
    }

    /// The runs that the list shows, each as it does.
    pub fn list(&self) -> impl Iterator<Item = (usize, Status)> {
        let then = self.now.checked_sub(self.scenario.platform.lag);
        let runs = self.cloud.runs.iter().enumerate();
        let runs = runs.filter(|(_, run)| self.scenario.job_of(run) == self.purpose().job);
        runs.filter_map(move |(index, run)| Some((index, run.at(then?)?)))
    }

    pub fn poll(&self, question: &Question) -> Poll {
        let mut poll = Poll {
            sent_at: Some(self.server_time(self.now)),
            list_lag: self
                .purpose()
                .knows_lag
                .then_some(self.scenario.platform.lag * 5 / 4),
            ..Poll::default()
        };
        for (index, status) in self.list().filter(|_| question.lists) {
            let sighting = self.sighting(index, status);
            poll.newest = poll.newest.max(Some(sighting.run.created_at));
            poll.markers = poll.markers.max(match sighting.run.start {
                Start::Unmarked => Markers::Unknown,
                _ if self.scenario.platform.hides_markers => Markers::Hidden,
                _ => Markers::Shown,
            });
            poll.listed.push(sighting);
        }
        let is_listed = |run: &&Uuid| poll.listed.iter().any(|each| each.run.id == **run);
        // As the feed does, it reads a few of those that could wait for the list.
        let few = question
            .unlisted
            .iter()
            .filter(|_| question.unlisted.len() <= 2);
        let unlisted = question
            .pending
            .iter()
            .chain(few)
            .filter(|run| !is_listed(run));
        let asked_for = Vec::from_iter(unlisted.chain(&question.doubted).copied());
        if self.now < self.process.misses_runs_until {
            poll.missing = asked_for;
        } else {
            poll.read = asked_for.iter().map(|&run| self.read(index(run))).collect();
        }
        poll
    }
}

impl Purpose {
    pub fn shares_work_with(&self, other: &Self) -> bool {
        self.wanted.is_shared
            && other.wanted.is_shared
            && (self.job, self.key) == (other.job, other.key)
    }

    pub fn waits_to_the_end(&self) -> bool {
        self.wanted.goal == Goal::Succeeded
    }
}

impl Process {
    /// Gives the engine an input, and queues what it asks for.
    pub fn step(&mut self, purpose: &Purpose, now: Time, input: Input) {
        let (tasks, skew) = (purpose.wanted.tasks, purpose.clock_skew);
        let Some(engine) = &mut self.engine else {
            return;
        };
        self.harm.has_missed_runs |=
            matches!(&input, Input::Polled(poll) if !poll.missing.is_empty());
        let was_starting = engine.drain_reason().is_none();
        let effects = engine.step(now + skew, input);
        if was_starting
            && matches!(
                engine.drain_reason(),
                Some(DrainReason::Cancelled | DrainReason::TooManyFailures)
            )
        {
            let has_failed = |it: &Report| !matches!(it.outcome, None | Some(Outcome::Done));
            let reports = (0..tasks).map(|task| engine.report(task));
            self.failures_at_drain = reports.filter(has_failed).collect();
        }
        let is_overdue =
            |task| engine.report(task).outcome == Some(Outcome::GivenUp(GiveUp::Overdue));
        self.harm.is_overdue |= purpose.wanted.task_limit.is_some() && (0..tasks).any(is_overdue);
        for effect in effects {
            match effect {
                Effect::WakeAt(time) => self.wakes_at = Some(time - skew),
                Effect::Done => {
                    self.summary = Some(Summary {
                        reports: (0..tasks).map(|task| engine.report(task)).collect(),
                        drain_reason: engine.drain_reason(),
                        has_checked: engine.has_checked(),
                        ended_at: now,
                    });
                    return self.end();
                }
                request => {
                    if matches!(request, Effect::Poll(_)) {
                        self.messages.retain(|(_, message)| !message.is_of_poll());
                    }
                    self.messages.push_back((now, Message::Request(request)));
                }
            }
        }
    }

    /// `None` until it has ended.
    pub fn has_succeeded(&self) -> Option<bool> {
        let mut reports = self.summary.iter().flat_map(|summary| &summary.reports);
        let is_done =
            !self.harm.is_killed && reports.all(|report| report.outcome == Some(Outcome::Done));
        (self.arrived_at.is_some() && self.engine.is_none()).then_some(is_done)
    }

    pub fn end(&mut self) {
        self.engine = None;
        self.messages.clear();
        self.wakes_at = None;
        self.started.clear();
    }
}

impl Message {
    fn is_of_poll(&self) -> bool {
        matches!(
            self,
            Self::Request(Effect::Poll(_)) | Self::Answer(Input::Polled(_) | Input::PollFailed)
        )
    }
}
