//! Single rules with their exact times, which the model leaves open.

mod backing_out;
mod elections;
mod giving_up;
mod pace;
mod polls;
mod retries;
mod starts;

use std::time::Duration;

use engine::{
    DrainReason, Effect, Ending, Engine, GiveUp, Goal, Input, Markers, Outcome, Poll, Question,
    Report, Role, Run, ServerTime, Sighting, Start, StartFailure, State, StopReason, Verdict,
    Wanted,
};

use crate::process::{id, index};

const SUCCEEDED: State = State::Ended(Ending::Succeeded);
const FAILED: State = State::Ended(Ending::Failed);
const CANCELLED: State = State::Ended(Ending::Cancelled);
const OVER_QUOTA: State = State::Ended(Ending::OverQuota);

fn server_time(millis: u64) -> ServerTime {
    ServerTime(1_000_000_000 + 1000 * millis as i64)
}

fn only(goal: Goal) -> Wanted {
    Wanted {
        goal,
        ..Wanted::default()
    }
}

fn keyed() -> Wanted {
    Wanted {
        is_shared: true,
        needs_markers: true,
        ..Wanted::default()
    }
}

fn exclusive() -> Wanted {
    Wanted {
        is_exclusive: true,
        ..Wanted::default()
    }
}

fn batch(tasks: usize, max_concurrent: usize) -> Wanted {
    Wanted {
        tasks,
        max_concurrent,
        ..keyed()
    }
}

/// One engine, and runs that do only what the test says. Every time is in milliseconds, and a run is known by its index.
#[derive(Default)]
struct Script {
    engine: Option<Engine>,
    now: u64,
    runs: Vec<Sighting>,
    /// How old a run has to be for lists to show it.
    lag: u64,
    /// What lists show of a run, whatever has become of it.
    stale: Option<Sighting>,
    /// If set, polls also read the runs that could wait for the list.
    reads_unlisted: bool,
    markers: Markers,
    missing: Vec<usize>,
    are_polls_failing: bool,
    /// How the next starts fail, the first last.
    start_failures: Vec<StartFailure>,
    /// If set, starts are left in flight.
    holds_starts: bool,
    /// If set, stops are refused, and this says whether another try may pass.
    refuses_stops: Option<bool>,
    wakes_at: Option<u64>,

    polls: Vec<(u64, Question)>,
    /// Each with its task and its replicas.
    starts: Vec<(u64, usize, usize)>,
    stops: Vec<(u64, usize, StopReason)>,
    done_at: Option<u64>,
}

impl Script {
    fn of(wanted: Wanted) -> Self {
        Self::default().begin(wanted)
    }

    fn with_lag(lag: u64) -> Self {
        Self {
            lag,
            ..Self::default()
        }
    }

    fn begin(mut self, wanted: Wanted) -> Self {
        self.engine = Some(Engine::new(wanted, Duration::from_millis(self.now)));
        self.give(self.answer(&Question {
            lists: true,
            ..Question::default()
        }));
        self
    }

    fn engine(&self) -> &Engine {
        self.engine.as_ref().unwrap()
    }

    fn report(&self) -> Report {
        self.engine().report(0)
    }

    fn outcome(&self) -> Option<Outcome> {
        self.report().outcome
    }

    /// Adds a run that is queued from now on.
    fn add(&mut self, start: Start, role: Role) -> usize {
        let run = Run {
            id: id(self.runs.len()),
            start,
            created_at: server_time(self.now),
            updated_at: server_time(self.now),
            retries: 2,
            ..Run::default()
        };
        self.runs.push(Sighting { run, role });
        self.runs.len() - 1
    }

    /// Another process's run of the first task.
    fn add_copy(&mut self) -> usize {
        self.add(Start::Foreign(self.runs.len() as u64), Role::Same(0))
    }

    fn set(&mut self, run: usize, state: State) -> &mut Run {
        let (run, now) = (&mut self.runs[run].run, server_time(self.now));
        let has_begun = [State::Running, SUCCEEDED, FAILED].contains(&state);
        run.state = state;
        run.updated_at = now;
        run.began_at = run.began_at.or(has_begun.then_some(now));
        run.ended_at = matches!(state, State::Ended(_)).then_some(now);
        run.may_be_retried = false;
        run
    }

    fn until(&mut self, end: u64) -> &mut Self {
        while let Some(time) = self
            .wakes_at
            .take_if(|time| *time <= end && self.done_at.is_none())
        {
            self.now = time;
            self.give(Input::Tick);
        }
        self.now = end;
        self
    }

    fn interrupt(&mut self, may_stop_runs: bool) {
        self.give(Input::Interrupted {
            may_stop_runs,
            within: Duration::from_secs(8),
        });
    }

    fn give(&mut self, input: Input) {
        assert!(
            self.polls.len() < 5000 && self.starts.len() + self.stops.len() < 5000,
            "it never rests"
        );
        let mut answers = Vec::new();
        for effect in self
            .engine
            .as_mut()
            .unwrap()
            .step(Duration::from_millis(self.now), input)
        {
            match effect {
                Effect::Start {
                    task,
                    number,
                    replicas,
                } => answers.extend(self.start(task, number, replicas)),
                Effect::Stop { task, run, reason } => {
                    answers.push(self.stop(task, index(run), reason))
                }
                Effect::Poll(question) => {
                    answers.push(self.answer(&question));
                    self.polls.push((self.now, question));
                }
                Effect::WakeAt(time) => {
                    assert!(
                        time > Duration::from_millis(self.now),
                        "it asks for the past"
                    );
                    self.wakes_at = Some(time.as_micros().div_ceil(1000) as u64);
                }
                Effect::Done => self.done_at = Some(self.now),
            }
        }
        for answer in answers {
            if self.done_at.is_none() {
                self.give(answer);
            }
        }
    }

    fn start(&mut self, task: usize, number: u32, replicas: usize) -> Option<Input> {
        self.starts.push((self.now, task, replicas));
        if self.holds_starts {
            return None;
        }
        let answer = match self.start_failures.pop() {
            Some(failure) => Err(failure),
            None => {
                let made: Vec<_> = (0..replicas)
                    .map(|_| self.add(Start::Sent(number), Role::Same(task)))
                    .collect();
                Ok(made.into_iter().map(|run| self.runs[run].run).collect())
            }
        };
        Some(Input::Started { task, answer })
    }

    fn stop(&mut self, task: usize, run: usize, reason: StopReason) -> Input {
        self.stops.push((self.now, run, reason));
        if let Some(may_pass) = self.refuses_stops {
            return Input::StopFailed {
                task,
                run: id(run),
                may_pass,
            };
        }
        let now = self.runs[run].run;
        if now.is_going() && !(reason.spares_begun_run() && now.began_at.is_some()) {
            self.set(run, State::Stopping);
        }
        Input::Stopped {
            task,
            run: self.runs[run].run,
        }
    }

    fn answer(&self, question: &Question) -> Input {
        if self.are_polls_failing {
            return Input::PollFailed;
        }
        let exists = |run: &Sighting| !self.missing.contains(&index(run.run.id));
        let is_old = |run: &Sighting| {
            server_time(self.now).since(run.run.created_at) >= Duration::from_millis(self.lag)
        };
        let is_listed = |run: &Sighting| question.lists && is_old(run) && exists(run);
        let is_read = |run: &Sighting| {
            question.doubted.contains(&run.run.id)
                || (self.reads_unlisted && question.unlisted.contains(&run.run.id))
                || (question.pending.contains(&run.run.id) && !is_listed(run))
        };
        let as_listed = |run: Sighting| {
            self.stale
                .filter(|old| old.run.id == run.run.id)
                .unwrap_or(run)
        };
        let listed = self.runs.iter().copied().filter(is_listed);
        let listed: Vec<_> = listed.map(as_listed).collect();
        let (read, missing): (Vec<_>, Vec<_>) =
            self.runs.iter().copied().filter(is_read).partition(exists);
        Input::Polled(Poll {
            newest: listed.iter().map(|each| each.run.created_at).max(),
            listed,
            read,
            missing: missing.iter().map(|each| each.run.id).collect(),
            markers: self.markers,
            sent_at: Some(server_time(self.now)),
            list_lag: None,
        })
    }

    /// The times of the polls after `since`.
    fn poll_times(&self, since: u64) -> Vec<u64> {
        self.polls
            .iter()
            .map(|poll| poll.0)
            .filter(|&time| time > since)
            .collect()
    }

    fn list_times(&self, since: u64) -> Vec<u64> {
        let lists = self
            .polls
            .iter()
            .filter(|(time, question)| *time > since && question.lists);
        lists.map(|poll| poll.0).collect()
    }

    fn start_times(&self) -> Vec<u64> {
        self.starts.iter().map(|start| start.0).collect()
    }
}

/// The times from `first` to `last`.
fn every(step: usize, first: u64, last: u64) -> Vec<u64> {
    (first..=last).step_by(step).collect()
}

/// Ours is run 1. Another's was made just before, and both are listed after a second.
fn behind(start: Start, role: Role, wanted: Wanted) -> Script {
    let mut script = Script {
        markers: Markers::Shown,
        ..Script::with_lag(1000)
    };
    script.add(start, role);
    script.begin(wanted)
}
