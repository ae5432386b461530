//! How many tasks go at once, when a quota allows fewer than were asked for.

use std::time::Duration;

use scaleway::Clock;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How long a quota may turn every run away, unless the whole batch has a limit.
pub const PATIENCE: Duration = Duration::from_mins(15);

pub struct Pace {
    max_concurrent: usize,
    /// How many may go now.
    limit: usize,
    /// Nothing is started before this.
    resumes_at: Instant,
    next_pause: Duration,
    /// Since when a quota has let no run begin.
    shut_out_since: Option<Instant>,
}

impl Pace {
    pub fn new(max_concurrent: usize) -> Self {
        Self {
            max_concurrent,
            limit: max_concurrent,
            resumes_at: Instant::now(),
            next_pause: FIRST_PAUSE,
            shut_out_since: None,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn is_paused(&self) -> bool {
        Instant::now() < self.resumes_at
    }

    /// A quota has turned a run away, while `going` others were not known to have been.
    pub fn slow_down(&mut self, going: usize, clock: &Clock) {
        self.limit = self.limit.min(going).max(1);
        if going == 0 {
            self.shut_out_since.get_or_insert_with(Instant::now);
        }
        if !self.is_paused() {
            self.resumes_at = Instant::now() + clock.scaled(self.next_pause);
            self.next_pause = LONGEST_PAUSE.min(2 * self.next_pause);
        }
    }

    pub fn is_out_of_patience(&self, clock: &Clock) -> bool {
        self.shut_out_since
            .is_some_and(|since| clock.unscaled(since.elapsed()) > PATIENCE)
    }

    /// A task has had its turn. Once the quota has been quiet for a while, each lets one more go at once.
    pub fn note_end(&mut self, clock: &Clock) {
        self.shut_out_since = None;
        self.next_pause = FIRST_PAUSE;
        if clock.unscaled(self.resumes_at.elapsed()) > LONGEST_PAUSE {
            self.limit = self.max_concurrent.min(self.limit + 1);
        }
    }
}
