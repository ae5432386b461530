//! Looking again and again for something that Scaleway does in its own time.

use std::time::Duration;

use scaleway::Clock;
use tokio::time::Instant;

use super::check::Doubt;
use crate::platform::During;

/// How long a list is given to show what has been made.
pub const LISTING: Duration = Duration::from_secs(45);

/// Paces the looks: often at first, and then less so. Its limit is real time, as the server's delays are.
pub struct Wait<'a> {
    clock: &'a Clock,
    began: Instant,
    limit: Duration,
    shortest_pause: Duration,
    longest_pause: Duration,
    has_paused: bool,
}

impl<'a> Wait<'a> {
    pub fn up_to(limit: Duration, clock: &'a Clock) -> Self {
        Self {
            clock,
            began: Instant::now(),
            limit,
            shortest_pause: Duration::from_millis(100),
            longest_pause: Duration::from_secs(2),
            has_paused: false,
        }
    }

    /// For a state that may show for only a second.
    pub fn closely(self) -> Self {
        Self {
            shortest_pause: Duration::from_millis(10),
            longest_pause: Duration::from_millis(400),
            ..self
        }
    }

    /// Pauses until the next look. False once the limit has passed.
    ///
    /// # Errors
    /// If the clock halts.
    pub async fn pause(&mut self) -> Result<bool, Doubt> {
        let waited = self.began.elapsed();
        if waited >= self.limit {
            return Ok(false);
        }
        let pause = self.clock.unscaled(waited) / 8;
        let pause = pause.clamp(self.shortest_pause, self.longest_pause);
        self.clock.sleep(pause).await.during("wait for Scaleway")?;
        self.has_paused = true;
        Ok(true)
    }

    /// How long it has taken, unless the first look was enough.
    pub fn delay(&self) -> Option<Duration> {
        self.has_paused.then(|| self.began.elapsed())
    }
}

/// As in `8.2 s`.
pub fn seconds(duration: Duration) -> String {
    format!("{:.1} s", duration.as_secs_f64())
}
