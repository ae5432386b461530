//! How many runs go at once, when the quota allows fewer than were asked for.

use std::time::Duration;

use crate::{Time, Wanted};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pace {
    /// How many may go now.
    pub limit: usize,
    /// Nothing is started before this.
    pub resumes_at: Time,
    next_pause: Duration,
    /// When the limit is next raised, if no run ends first.
    grows_at: Time,
    /// Since when the quota has let no run begin.
    shut_out_since: Option<Time>,
}

impl Pace {
    pub fn new(wanted: &Wanted) -> Self {
        Self {
            limit: wanted.max_concurrent,
            resumes_at: Time::ZERO,
            next_pause: wanted.timing.quota_pause,
            grows_at: Time::ZERO,
            shut_out_since: None,
        }
    }

    /// The quota has refused a run. It may have room for `room` at once. `is_shut_out` says that only others can make more.
    pub fn slow_down(&mut self, room: usize, is_shut_out: bool, now: Time) {
        self.limit = self.limit.min(room).max(1);
        self.shut_out_since = is_shut_out.then(|| self.shut_out_since.unwrap_or(now));
        if now >= self.resumes_at {
            self.resumes_at = now + self.next_pause;
            self.next_pause = LONGEST_PAUSE.min(2 * self.next_pause);
        }
        self.grows_at = self.resumes_at + LONGEST_PAUSE;
    }

    /// Whether the next try would come too late.
    pub fn is_out_of_patience(&self, wanted: &Wanted) -> bool {
        let limit = self.shut_out_since.zip(wanted.quota_patience);
        limit.is_some_and(|(since, patience)| self.resumes_at > since + patience)
    }

    /// The quota has let a run begin.
    pub fn note_beginning(&mut self) {
        self.shut_out_since = None;
    }

    /// A run has had its turn. Once the quota has been quiet for a while, each lets one more go at once.
    pub fn note_end(&mut self, now: Time, wanted: &Wanted) {
        self.shut_out_since = None;
        self.next_pause = wanted.timing.quota_pause;
        if now >= self.resumes_at + LONGEST_PAUSE {
            self.grow(now, wanted);
        }
    }

    /// So does each quiet minute, since the runs of others may have made room while its own go on.
    pub fn note_time(&mut self, now: Time, wanted: &Wanted) {
        if now >= self.grows_at {
            self.grow(now, wanted);
        }
    }

    fn grow(&mut self, now: Time, wanted: &Wanted) {
        if self.limit < wanted.max_concurrent {
            self.limit += 1;
            self.grows_at = now + LONGEST_PAUSE;
        }
    }
}
