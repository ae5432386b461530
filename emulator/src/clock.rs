//! Wall-clock time that follows tokio's clock.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const TICK: Duration = Duration::from_micros(1);

/// A clock with the API's precision of a microsecond, which never gives the same reading twice.
pub struct Clock {
    /// `None` once it has been stopped.
    started: Option<Instant>,
    origin: Timestamp,
    last: Timestamp,
}

impl Clock {
    pub fn starting_at(origin: Timestamp) -> Self {
        let origin = whole_microseconds(origin);
        Self {
            started: Some(Instant::now()),
            origin,
            last: origin,
        }
    }

    /// From now on it moves only by a tick for each reading.
    pub fn stop(&mut self) {
        self.started = None;
    }

    /// Moves on to `time` at once, unless that has passed.
    pub fn skip_to(&mut self, time: Timestamp) {
        let skipped = Duration::try_from(self.read().duration_until(time));
        self.origin = after(self.origin, skipped.unwrap_or_default());
    }

    pub fn read(&mut self) -> Timestamp {
        let elapsed = self.started.map(|it| it.elapsed()).unwrap_or_default();
        let now = whole_microseconds(after(self.origin, elapsed));
        if now > self.last {
            self.last = now;
        } else {
            // Time is paused. The origin moves too, so that a sleep of one second still puts
            // a whole second between two readings.
            self.origin = after(self.origin, TICK);
            self.last = after(self.last, TICK);
        }
        self.last
    }
}

/// `time + duration`, saturating.
pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// `time - duration`, saturating.
pub fn before(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_sub(duration).unwrap_or(Timestamp::MIN)
}

fn whole_microseconds(time: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)
}
