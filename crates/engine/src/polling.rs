//! When to poll, and how far the job's list can be trusted.

use std::time::Duration;

use crate::{Time, Timing};

/// How many polls in a row may fail, each after the client's own retries. Giving up on a run risks running it twice.
const OUTAGE_POLLS: u32 = 20;
/// After this many, a list that is only a check is done without.
const CHECK_POLLS: u32 = 3;
/// A start relies on the last list only while that is at most this old.
const FRESH: Duration = Duration::from_secs(2);
/// For how long after a start or a stop polls are quick, and for how long while a run has not been listed.
const QUICK_FOR: Duration = Duration::from_secs(2);
const QUICK_WHILE_UNLISTED_FOR: Duration = Duration::from_secs(7);

/// A poll that has not been answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InFlight {
    pub sent_at: Time,
    pub lists: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Polling {
    pub in_flight: Option<InFlight>,
    /// When the last poll that was answered was sent.
    polled_at: Time,
    /// When the last poll was answered, or failed.
    answered_at: Time,
    failures_in_a_row: u32,
    /// When the engine began, or last sent a start or a run's first stop.
    pub active_at: Time,
    /// When the last list that was answered was asked for.
    listed_at: Time,
    /// A list has to be asked for at this time or later, to show every run that matters.
    check_from: Time,
    /// How long lists took to show the run that they have shown last, with a margin.
    pub list_lag: Option<Duration>,
}

impl Polling {
    /// For an engine whose history was asked for at `now`.
    pub fn new(now: Time) -> Self {
        Self {
            in_flight: Some(InFlight {
                sent_at: now,
                lists: true,
            }),
            polled_at: now,
            answered_at: now,
            failures_in_a_row: 0,
            active_at: now,
            listed_at: now,
            check_from: now,
            list_lag: None,
        }
    }

    pub fn note_answer(&mut self, poll: InFlight, now: Time) {
        self.answered_at = now;
        self.polled_at = poll.sent_at;
        self.failures_in_a_row = 0;
        if poll.lists {
            self.listed_at = poll.sent_at;
        }
    }

    /// Counts a failure, and tells whether the outage has lasted for too long.
    pub fn note_failure(&mut self, now: Time) -> bool {
        self.answered_at = now;
        self.failures_in_a_row += 1;
        self.failures_in_a_row > OUTAGE_POLLS
    }

    /// A list shows a run that was started at `sent_at`. Gives how long other runs of that time may stay hidden.
    pub fn note_listed(&mut self, sent_at: Time, now: Time, timing: &Timing) -> Duration {
        let lag = timing.listing_limit.min((now - sent_at) * 5 / 4);
        self.list_lag = Some(lag);
        lag
    }

    pub fn polled_at(&self) -> Time {
        self.polled_at
    }

    pub fn check_again_from(&mut self, time: Time) {
        self.check_from = self.check_from.max(time);
    }

    /// Whether the last list would have shown every run that matters.
    pub fn has_caught_up(&self) -> bool {
        self.listed_at >= self.check_from
    }

    /// Whether a check could be made now, and would be the last.
    pub fn is_check_due(&self, now: Time) -> bool {
        !self.has_caught_up() && now >= self.check_from && !self.has_just_failed()
    }

    pub fn has_just_failed(&self) -> bool {
        self.failures_in_a_row > 0
    }

    pub fn is_list_failing(&self) -> bool {
        self.failures_in_a_row >= CHECK_POLLS
    }

    pub fn is_list_fresh(&self, now: Time) -> bool {
        now <= self.listed_at + FRESH
    }

    /// The next poll is at a multiple of its interval. Each interval divides the longer ones, so the polls of all
    /// engines in a process fall together, and can share a request.
    pub fn next_poll(&self, has_unlisted: bool, is_urgent: bool, timing: &Timing) -> Time {
        let idle = self.answered_at.saturating_sub(self.active_at);
        let seconds = match idle.as_secs() {
            _ if idle < QUICK_FOR || (has_unlisted && idle < QUICK_WHILE_UNLISTED_FOR) => 0,
            _ if is_urgent && self.failures_in_a_row == 0 => 1,
            ..60 => 1,
            _ if self.failures_in_a_row < 5 => 4,
            _ => 32,
        };
        let interval = timing
            .quick_poll
            .max(Duration::from_secs(seconds))
            .as_nanos();
        Time::from_nanos_u128((self.answered_at.as_nanos() / interval + 1) * interval)
    }
}
