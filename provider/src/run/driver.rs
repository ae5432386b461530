//! The one driver of the run engine: it carries out the engine's effects, and tells it what comes of them.
//!
//! It decides nothing. What is wanted, and which runs are of that work, is the caller's to say.

use std::{collections::hash_map::Entry, future, sync::Arc, time::Duration};

use engine::{
    Effect, Engine, Input, Poll, Question, Role, Sighting, Start, StartFailure, State, StopReason,
    Time, Wanted,
};
use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, Fuse},
    stream::FuturesUnordered,
};
use jiff::Timestamp;
use scaleway::{Client, Halt, Kind, jobs::Definition, runs::Run};
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use super::{
    Error, Inputs, Result,
    claims::{HungUp, Started},
    custody,
    feed::{Feed, Request, Snapshot},
    history,
    marker::Marker,
    progress::{Known, Progress},
    retry::{Retries, for_engine, server_time, start_of},
    start::{self, Starter},
};
use crate::platform::Platform;

/// How long runs are still attended to after an interruption.
const STOPPING: Duration = Duration::from_secs(8);
/// And how much longer for each run, since stops go out one by one under the rate limit.
const STOPPING_EACH: Duration = Duration::from_millis(50);
/// Scaleway's largest quota of runs in parallel.
const MOST_RUNS: usize = 400;

/// How long `count` runs are still attended to after an interruption.
pub fn time_to_stop(count: usize) -> Duration {
    STOPPING + STOPPING_EACH * count.min(MOST_RUNS) as u32
}

/// What the driver has to know of the work, beside what is [`Wanted`].
pub trait Work: Sync {
    /// What a run is to the tasks, unless this driver has started it. `is_history` says that it was there before.
    fn role(&self, run: &Run, is_history: bool) -> Role;

    /// Whether an earlier apply of the same resource has started the run.
    fn is_inherited(&self, _run: &Run) -> bool {
        false
    }

    /// The exit codes that count as success, where a run's marker does not say.
    fn success_exit_codes(&self) -> &[i64];

    /// A new marker for a start of the task, and its inputs.
    ///
    /// # Errors
    /// If the job, as it is now, cannot run the task.
    fn prepare_start(&self, task: usize, job: &Definition) -> Result<(Marker, Inputs)>;

    /// The run without what need not be kept of it.
    fn slim(&self, run: Run) -> Run {
        run
    }
}

/// What the work begins from.
pub struct Outset<'a> {
    pub job: &'a Definition,
    pub job_read_at: Instant,
    /// The job's newest run, and all others that matter to the work.
    pub history: Snapshot,
}

/// Drives an engine to its end, and shows `observe` each step. A halt of the platform's clock interrupts it.
pub async fn drive(
    platform: &Platform,
    wanted: Wanted,
    work: &dyn Work,
    outset: Outset<'_>,
    observe: &mut (dyn FnMut(&Progress) + Send),
) -> Progress {
    let Outset {
        job,
        job_read_at,
        history,
    } = outset;
    let feed = &Feed::of(platform, job.id);
    let starts_runs = wanted.goal.starts_runs();
    let mut driver = Driver {
        platform,
        work,
        feed,
        starter: &Starter::new(platform, feed, job, job_read_at),
        starts_runs,
        retries: Retries::new(job.retries()),
        keeps_unrelated_runs: wanted.tasks == 1,
        progress: Progress::new(Engine::new(wanted, platform.uptime_at(history.asked_at))),
        requests: FuturesUnordered::new(),
        poll: Fuse::terminated(),
        wakes_at: None,
        // A retry comes after its run, so no earlier one matters to those who only follow.
        listed_until: history::newest_time(&history.read).filter(|_| !starts_runs),
        now: Time::ZERO,
    };
    let mut input = Input::Polled(driver.take_in_snapshot(&history, None));
    drop(history);
    while driver.step(input) {
        observe(&driver.progress);
        input = Box::pin(driver.next_input()).await;
    }
    observe(&driver.progress);
    driver.progress
}

/// The end of something that was under way.
enum Event {
    Started {
        task: usize,
        /// Unless the start was refused before it had one.
        marker: Option<String>,
        answer: Result<Vec<Run>>,
    },
    Stopped {
        task: usize,
        run: Uuid,
        answer: scaleway::Result<Box<Run>>,
    },
    Polled(Question, scaleway::Result<Arc<Snapshot>>),
    Woken(Time),
    Halted(Halt),
}

struct Driver<'a> {
    platform: &'a Platform,
    work: &'a dyn Work,
    feed: &'a Feed,
    starter: &'a Starter<'a>,
    starts_runs: bool,
    retries: Retries,
    /// A single run's messages may name the job's other unfinished runs. A batch's never do.
    keeps_unrelated_runs: bool,
    progress: Progress,
    /// The starts and stops in flight.
    requests: FuturesUnordered<BoxFuture<'a, Event>>,
    poll: Fuse<BoxFuture<'a, Event>>,
    wakes_at: Option<Time>,
    /// When the newest run of the last list was made.
    listed_until: Option<Timestamp>,
    now: Time,
}

impl Driver<'_> {
    /// False once the engine is done.
    fn step(&mut self, input: Input) -> bool {
        self.now = self.now.max(self.platform.uptime_at(Instant::now()));
        let lag = self.progress.engine.list_lag();
        let effects = self.progress.engine.step(self.now, input);
        if let Some(measured) = self
            .progress
            .engine
            .list_lag()
            .filter(|&measured| Some(measured) != lag)
        {
            self.feed.note_list_lag(measured);
        }
        for effect in effects {
            match effect {
                Effect::Start {
                    task,
                    number,
                    replicas,
                } => self.start(task, number, replicas),
                Effect::Stop { task, run, reason } => self.stop(task, run, reason),
                Effect::Poll(question) => self.poll(question),
                Effect::WakeAt(time) => self.wakes_at = Some(time),
                Effect::Done => return false,
            }
        }
        true
    }

    fn start(&mut self, task: usize, number: u32, replicas: usize) {
        let (starter, work) = (self.starter, self.work);
        let start = async move {
            let mut text = None;
            let answer = async {
                let job = starter.job().await?;
                let (marker, inputs) = work.prepare_start(task, &job)?;
                text = Some(marker.to_string());
                starter
                    .send((task, number), &job, &marker, &inputs, replicas)
                    .await
            };
            let answer = answer.await;
            Event::Started {
                task,
                marker: text,
                answer,
            }
        };
        self.requests.push(start.boxed());
    }

    fn stop(&mut self, task: usize, run: Uuid, reason: StopReason) {
        tracing::info!(%run, ?reason, "stopping a run");
        let client = self
            .platform
            .client
            .with_clock(self.platform.clock().unhalted())
            .ignoring_outages();
        let stop = async move {
            let answer = stop(&client, run, reason).await.map(Box::new);
            Event::Stopped { task, run, answer }
        };
        self.requests.push(stop.boxed());
    }

    fn poll(&mut self, question: Question) {
        let created_at = |&id: &Uuid| {
            (
                id,
                self.progress
                    .runs
                    .get(&id)
                    .and_then(|known| known.run.created_at),
            )
        };
        let answer = self.feed.poll(Request {
            new_since: Vec::from_iter(question.lists.then_some(self.listed_until)),
            pending: question.pending.iter().map(created_at).collect(),
            unlisted: question.unlisted.iter().copied().collect(),
            doubted: question.doubted.iter().copied().collect(),
        });
        self.poll = answer
            .map(|answer| Event::Polled(question, answer))
            .boxed()
            .fuse();
    }

    async fn next_input(&mut self) -> Input {
        let platform = self.platform;
        let wakes_at = self
            .wakes_at
            .and_then(|time| Some((time, platform.instant_at(time)?)));
        let alarm = async {
            let Some((time, instant)) = wakes_at else {
                return future::pending().await;
            };
            sleep_until(instant).await;
            Event::Woken(time)
        };
        let event = tokio::select! {
            biased;
            halt = platform.clock().halted(), if self.progress.halt.is_none() => Event::Halted(halt),
            Some(event) = self.requests.next() => event,
            event = &mut self.poll => event,
            event = alarm => event,
        };
        self.take_in(event)
    }

    fn take_in(&mut self, event: Event) -> Input {
        match event {
            Event::Started {
                task,
                marker,
                answer,
            } => {
                let answer = self.take_in_start(task, answer);
                if matches!(answer, Ok(_) | Err(StartFailure::Lost)) {
                    self.progress.last_marker = marker;
                }
                Input::Started { task, answer }
            }
            Event::Stopped {
                task,
                answer: Ok(run),
                ..
            } => {
                let run = self.sight(*run, false).run;
                Input::Stopped { task, run }
            }
            Event::Stopped {
                task,
                run,
                answer: Err(error),
            } => {
                tracing::info!("a stop failed: {}", scaleway::chain(&error));
                // A stop is refused if the run has just ended, or has not been queued yet.
                let may_pass = error.is(Kind::Other) || error.is(Kind::NotFound);
                self.progress.refused_stop = Some(error);
                Input::StopFailed {
                    task,
                    run,
                    may_pass,
                }
            }
            Event::Polled(question, Ok(snapshot)) => {
                self.progress.failed_poll = None;
                Input::Polled(self.take_in_snapshot(&snapshot, Some(&question)))
            }
            Event::Polled(_, Err(error)) => {
                tracing::warn!("a poll failed: {}", scaleway::chain(&error));
                self.progress.failed_poll = Some(error);
                Input::PollFailed
            }
            Event::Woken(time) => {
                (self.wakes_at, self.now) = (None, self.now.max(time));
                Input::Tick
            }
            Event::Halted(halt) => {
                self.progress.halt = Some(halt);
                self.interruption()
            }
        }
    }

    /// Ctrl-C reaches every resource of the process at once, and their stops share the rate limit.
    fn interruption(&self) -> Input {
        let count = self.platform.claimed::<Started>().len();
        let within = if self.starts_runs {
            time_to_stop(count)
        } else {
            Duration::ZERO
        };
        Input::Interrupted {
            may_stop_runs: !self.platform.is_claimed(&HungUp),
            within: self.platform.clock().unscaled(within),
        }
    }

    fn take_in_start(
        &mut self,
        task: usize,
        answer: Result<Vec<Run>>,
    ) -> Result<Vec<engine::Run>, StartFailure> {
        match answer {
            Ok(runs) => {
                self.progress.start_errors.remove(&task);
                // A list that hides markers may have shown them first.
                for run in &runs {
                    if let Entry::Occupied(known) = self.progress.runs.entry(run.id)
                        && known.get().role == Role::Unrelated
                    {
                        known.remove();
                    }
                }
                Ok(runs
                    .into_iter()
                    .map(|run| self.sight(run, false).run)
                    .collect())
            }
            Err(error) => {
                tracing::warn!("a start failed: {}", scaleway::chain(&error));
                let failure = start::failure(&error);
                if let (StartFailure::Lost, Error::Platform(lost)) = (failure, &error) {
                    self.progress
                        .lost_starts
                        .extend(lost.api().map(|api| (task, api.clone())));
                }
                self.progress.start_errors.insert(task, error);
                Err(failure)
            }
        }
    }

    /// With no `question`, it is the history.
    fn take_in_snapshot(&mut self, snapshot: &Snapshot, question: Option<&Question>) -> Poll {
        self.retries = self
            .retries
            .learn_from(&snapshot.listed)
            .learn_from(&snapshot.read);
        let mut poll = Poll {
            missing: snapshot.missing.clone(),
            markers: self.feed.note_listed(&snapshot.listed),
            sent_at: snapshot.server_time.map(server_time),
            list_lag: self.feed.list_lag(),
            ..Poll::default()
        };
        // The snapshot may hold what others have asked for, with gaps.
        let (is_history, lists) = (
            question.is_none(),
            question.is_none_or(|question| question.lists),
        );
        if lists {
            self.listed_until = self
                .listed_until
                .max(history::newest_time(&snapshot.listed));
            poll.newest = self.listed_until.map(server_time);
        }
        for run in &snapshot.listed {
            if lists || self.progress.runs.contains_key(&run.id) {
                poll.listed.push(self.sight(run.clone(), is_history));
            }
        }
        for run in &snapshot.read {
            if is_history || self.progress.runs.contains_key(&run.id) {
                poll.read.push(self.sight(run.clone(), is_history));
            }
        }
        poll
    }

    /// Keeps the run if the engine may name it, and gives what the engine is told of it.
    fn sight(&mut self, run: Run, is_history: bool) -> Sighting {
        let mut run = self.feed.with_marker(run);
        let (role, start) = match self.progress.runs.get(&run.id) {
            Some(known) => {
                run.created_at = run.created_at.or(known.run.created_at);
                run.updated_at = run.updated_at.or(known.run.updated_at);
                (known.role, known.start)
            }
            None => self.recognise(&run, is_history),
        };
        let mut seen = for_engine(&run, start, self.retries, self.work.success_exit_codes());
        let takes_over =
            self.starts_runs && matches!(role, Role::Same(_)) && !matches!(start, Start::Sent(_));
        if takes_over && seen.is_going() && !custody::take_over(self.platform, &run) {
            seen.state = State::Stopping;
        }
        let may_be_named = !run.has_ended() || seen.may_be_retried || !self.starts_runs;
        match self.progress.runs.entry(run.id) {
            // A list may lag behind the answer to a start or a stop.
            Entry::Occupied(known) if run.updated_at < known.get().run.updated_at => {}
            Entry::Occupied(known) => known.into_mut().run = self.work.slim(run),
            Entry::Vacant(_)
                if role == Role::Unrelated && !(self.keeps_unrelated_runs && may_be_named) => {}
            Entry::Vacant(place) => {
                place.insert(Box::new(Known {
                    role,
                    start,
                    was_going: run.is_going(),
                    run: self.work.slim(run),
                }));
            }
        }
        Sighting { run: seen, role }
    }

    fn recognise(&self, run: &Run, is_history: bool) -> (Role, Start) {
        if let Some((task, number)) = self.starter.start_of(run) {
            return (Role::Same(task), Start::Sent(number));
        }
        let role = self.work.role(run, is_history);
        match start_of(run) {
            Start::Foreign(marker) if self.work.is_inherited(run) => {
                (role, Start::Inherited(marker))
            }
            start => (role, start),
        }
    }
}

async fn stop(client: &Client, run: Uuid, reason: StopReason) -> scaleway::Result<Run> {
    if reason.spares_begun_run() {
        let now = client.run(run).await?;
        if now.has_begun() || !now.is_going() {
            return Ok(now);
        }
    }
    client.stop(run).await
}
