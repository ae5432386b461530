//! What polls have shown of one run.

use std::time::Duration;

use crate::{Run, ServerTime, State, StopReason, Time, Timing};

/// Allows for the server's time being known only to the second.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// How sure its state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Unfinished,
    /// It has shown a failure since then, and a retry may yet show.
    AwaitingRetry(Time),
    /// It has answered 404 since then.
    Missing(Time),
    /// It has ended for good.
    Ended,
    /// It has been missing for so long that its outcome is unknown.
    Vanished,
}

/// The circumstances in which runs were seen.
#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub now: Time,
    /// When the request went out.
    pub sent_at: Time,
    /// The same by the server's clock.
    pub server_time: Option<ServerTime>,
    /// When the engine's history was asked for, by the server's clock.
    pub outset: Option<ServerTime>,
    /// How long a retry takes to show, if the answer would show one.
    pub retry_shows_after: Option<Duration>,
    pub timing: &'a Timing,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tracked {
    /// As it was last seen.
    pub run: Run,
    pub phase: Phase,
    /// Whether it was seen going. The failure of any other is old news, and no reason not to start.
    pub was_seen_going: bool,
    /// Whether it has been read by its id. A list may show a state that it has long left.
    pub was_read: bool,
    /// Whether it has the task's key and does other work.
    pub is_clashing: bool,
    /// Whether it is here only because it looked like the retry of a given run.
    pub is_presumed_retry: bool,
    /// When its start was sent, until a list has shown it.
    pub unlisted_since: Option<Time>,
    /// Why this engine has asked it to stop, if it has.
    pub stop_reason: Option<StopReason>,
    pub is_stop_in_flight: bool,
}

impl AsRef<Run> for Tracked {
    fn as_ref(&self) -> &Run {
        &self.run
    }
}

impl Tracked {
    pub fn new(run: Run, observation: Observation<'_>) -> Self {
        let mut tracked = Self {
            run,
            phase: first_phase(&run, observation.now),
            was_seen_going: false,
            was_read: false,
            is_clashing: false,
            is_presumed_retry: false,
            unlisted_since: None,
            stop_reason: None,
            is_stop_in_flight: false,
        };
        tracked.observe(run, observation);
        tracked
    }

    /// Whether it may still change.
    pub fn is_pending(&self) -> bool {
        !matches!(self.phase, Phase::Ended | Phase::Vanished)
    }

    /// Whether a stop can reach it.
    pub fn is_going(&self) -> bool {
        self.phase == Phase::Unfinished && self.run.is_going()
    }

    pub fn awaits_retry(&self) -> bool {
        matches!(self.phase, Phase::AwaitingRetry(_))
    }

    /// Takes in a sighting, unless it is older than the last: a list may lag behind the answer to a start or a stop.
    pub fn observe(&mut self, run: Run, observation: Observation<'_>) {
        if run.updated_at < self.run.updated_at {
            return;
        }
        if run != self.run || matches!(self.phase, Phase::Missing(_) | Phase::Vanished) {
            self.run = run;
            self.phase = first_phase(&run, observation.now);
        }
        // A list that lags may have shown it going after its end.
        let is_old_news = run.ended_at.is_some() && run.ended_at < observation.outset;
        self.was_seen_going = (self.was_seen_going || run.is_going()) && !is_old_news;
        if let (Phase::AwaitingRetry(since), Some(delay)) =
            (self.phase, observation.retry_shows_after)
        {
            let age = observation
                .server_time
                .map(|time| time.since(run.updated_at));
            if observation.sent_at >= since + delay || age >= Some(delay + CLOCK_SLACK) {
                self.phase = Phase::Ended;
            }
        }
    }

    /// Takes in a 404.
    pub fn observe_missing(&mut self, observation: Observation<'_>) {
        self.phase = match self.phase {
            Phase::Missing(since)
                if observation.sent_at >= since + observation.timing.missing_limit =>
            {
                Phase::Vanished
            }
            Phase::Unfinished | Phase::AwaitingRetry(_) => Phase::Missing(observation.now),
            phase => phase,
        };
    }
}

fn first_phase(run: &Run, now: Time) -> Phase {
    match run.state {
        State::Ended(_) if run.may_be_retried => Phase::AwaitingRetry(now),
        State::Ended(_) => Phase::Ended,
        _ => Phase::Unfinished,
    }
}

/// Takes a sighting into `runs`, which stay in the order of their ranks. Gives the run, and whether it is new there.
pub fn track<'a>(
    runs: &'a mut Vec<Tracked>,
    run: Run,
    observation: Observation<'_>,
) -> (&'a mut Tracked, bool) {
    if let Some(index) = runs.iter().rposition(|known| known.run.id == run.id) {
        runs[index].observe(run, observation);
        return (&mut runs[index], false);
    }
    let index = runs.partition_point(|known| known.run.rank() < run.rank());
    // Most tasks have one run, and a batch may have 10,000 tasks.
    runs.reserve_exact(1);
    runs.insert(index, Tracked::new(run, observation));
    (&mut runs[index], true)
}
