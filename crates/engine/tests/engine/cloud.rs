//! A model of one job's runs at Scaleway.

use std::time::Duration;

use engine::{Ending, State, Time};

/// How Scaleway behaves throughout one history.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    pub queue: Duration,
    pub program: Duration,
    /// How long a stop, a refusal by the quota, and the gap before a retry take.
    pub moment: Duration,
    /// The list shows the runs as they were this long ago.
    pub lag: Duration,
    pub quota: usize,
    /// Whether a start that does not fit the quota is refused whole.
    pub quota_refuses_start: bool,
    pub retry: Retry,
    /// A bit for each program that begins, in turn: whether it fails.
    pub failing: u64,
    pub hides_markers: bool,
    /// The server's clock at the start, in microseconds.
    pub epoch: i64,
}

/// How a run that has failed gets its one retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Retry {
    None,
    SameRun,
    NewRun,
}

/// Which work a run does. Only the model knows, where lists hide markers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Marker {
    pub process: usize,
    pub task: usize,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Status {
    pub since: Time,
    pub state: State,
    pub began_at: Option<Time>,
    pub attempt: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CloudRun {
    /// `None` for a schedule's.
    pub marker: Option<Marker>,
    /// The first attempt of its replica, which is itself unless it is a retry.
    pub root: usize,
    /// Oldest first.
    pub statuses: Vec<Status>,
    /// What becomes of it next by itself, and when.
    next: Option<(Time, Step)>,
    /// Unless the quota turns it away.
    pub is_admitted: bool,
    pub stopped_by: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Begin,
    End(Ending),
    Retry,
}

impl CloudRun {
    pub fn created_at(&self) -> Time {
        self.statuses[0].since
    }

    pub fn now(&self) -> Status {
        *self.statuses.last().unwrap()
    }

    pub fn at(&self, time: Time) -> Option<Status> {
        self.statuses
            .iter()
            .rfind(|status| status.since <= time)
            .copied()
    }

    pub fn ended_at(&self) -> Option<Time> {
        matches!(self.now().state, State::Ended(_)).then_some(self.now().since)
    }

    /// Whether nothing more will come of it.
    pub fn is_over(&self) -> bool {
        self.next.is_none()
    }

    fn enter(&mut self, state: State, since: Time, next: Option<(Time, Step)>) {
        let began_at = self
            .now()
            .began_at
            .or((state == State::Running).then_some(since));
        let status = Status {
            since,
            state,
            began_at,
            ..self.now()
        };
        self.statuses.push(status);
        self.next = next;
    }
}

/// A run is known by its index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cloud {
    pub runs: Vec<CloudRun>,
    programs_begun: u32,
}

impl Cloud {
    /// Gives the new runs, or `None` if the quota refuses the start.
    pub fn start(
        &mut self,
        platform: &Platform,
        now: Time,
        marker: Option<Marker>,
        replicas: usize,
    ) -> Option<Vec<usize>> {
        let is_admitted = |run: &&CloudRun| {
            run.next
                .is_some_and(|(_, step)| step != Step::End(Ending::OverQuota))
        };
        let room = platform
            .quota
            .saturating_sub(self.runs.iter().filter(is_admitted).count());
        if platform.quota_refuses_start && replicas > room {
            return None;
        }
        let first = self.runs.len();
        for replica in 0..replicas {
            let next = match replica < room {
                true => (now + platform.queue, Step::Begin),
                false => (now + platform.moment, Step::End(Ending::OverQuota)),
            };
            self.add(marker, first + replica, now, 1, next);
        }
        Some((first..self.runs.len()).collect())
    }

    fn add(
        &mut self,
        marker: Option<Marker>,
        root: usize,
        since: Time,
        attempt: u8,
        next: (Time, Step),
    ) {
        let queued = Status {
            since,
            state: State::Queued,
            began_at: None,
            attempt,
        };
        self.runs.push(CloudRun {
            marker,
            root,
            statuses: vec![queued],
            next: Some(next),
            is_admitted: next.1 == Step::Begin,
            stopped_by: None,
        });
    }

    /// False if the stop is refused.
    pub fn stop(&mut self, platform: &Platform, now: Time, run: usize, by: usize) -> bool {
        let run = &mut self.runs[run];
        if matches!(run.now().state, State::Queued | State::Running) {
            run.enter(
                State::Stopping,
                now,
                Some((now + platform.moment, Step::End(Ending::Cancelled))),
            );
            run.stopped_by = Some(by);
        }
        run.now().state == State::Stopping
    }

    pub fn next_event(&self) -> Option<Time> {
        self.runs.iter().filter_map(|run| Some(run.next?.0)).min()
    }

    /// Takes the steps that are due. Programs fail only while `may_fail`.
    pub fn advance(&mut self, platform: &Platform, now: Time, may_fail: bool) {
        for index in 0..self.runs.len() {
            let run = &mut self.runs[index];
            match run.next {
                Some((due, Step::Begin)) if due <= now => {
                    let fails = may_fail && platform.failing >> (self.programs_begun % 64) & 1 == 1;
                    let ending = if fails {
                        Ending::Failed
                    } else {
                        Ending::Succeeded
                    };
                    self.programs_begun += 1;
                    run.enter(
                        State::Running,
                        now,
                        Some((now + platform.program, Step::End(ending))),
                    );
                }
                Some((due, Step::End(ending))) if due <= now => {
                    let is_retried = ending == Ending::Failed
                        && platform.retry != Retry::None
                        && run.now().attempt == 1;
                    run.enter(
                        State::Ended(ending),
                        now,
                        is_retried.then_some((now + platform.moment, Step::Retry)),
                    );
                }
                Some((due, Step::Retry)) if due <= now => {
                    let begin = (now + platform.queue, Step::Begin);
                    if platform.retry == Retry::SameRun {
                        run.enter(State::Queued, now, Some(begin));
                        run.statuses.last_mut().unwrap().attempt = 2;
                    } else {
                        run.next = None;
                        let (marker, root) = (run.marker, run.root);
                        self.add(marker, root, now, 2, begin);
                    }
                }
                _ => {}
            }
        }
    }

    /// The last attempt of the replica that `run` is of.
    pub fn last_attempt(&self, run: usize) -> &CloudRun {
        self.runs
            .iter()
            .rfind(|each| each.root == self.runs[run].root)
            .unwrap()
    }
}
