//! How often to poll, and for how long to ride out an outage.

use std::time::Duration;

use scaleway::{Clock, Halt};

/// How many polls in a row may fail, each after the client's own retries.
const OUTAGE_POLLS: u32 = 20;

/// The pace of one series of polls.
#[derive(Default)]
pub struct Polling {
    /// The sum of the pauses so far.
    waited: Duration,
    failures_in_a_row: u32,
}

impl Polling {
    /// The pause before the next poll: a second at most in the first minute, and then up to 30.
    pub fn next_pause(&self) -> Duration {
        let quick = (self.waited / 4).clamp(Duration::from_millis(200), Duration::from_secs(1));
        let slow = self.waited.saturating_sub(Duration::from_secs(60)) / 10;
        slow.clamp(quick, Duration::from_secs(30))
    }

    /// Pauses, which makes later pauses longer.
    ///
    /// # Errors
    /// If the clock halts first.
    pub async fn sleep(&mut self, clock: &Clock, pause: Duration) -> Result<(), Halt> {
        clock.sleep(pause).await?;
        self.waited += pause;
        Ok(())
    }

    /// Counts a poll that was answered.
    pub fn note_answer(&mut self) {
        self.failures_in_a_row = 0;
    }

    /// Counts a poll that failed, and tells whether to go on. Giving up on a run risks running it
    /// twice, so even an odd refusal is ridden out.
    pub fn rides_out(&mut self, error: &scaleway::Error) -> bool {
        tracing::warn!("a poll failed: {error}");
        self.failures_in_a_row += 1;
        self.failures_in_a_row <= OUTAGE_POLLS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_stay_within_a_second_for_a_minute_and_never_pass_thirty() {
        for (waited_secs, pause_millis) in [
            (0, 200),
            (2, 500),
            (60, 1000),
            (160, 10_000),
            (9000, 30_000),
        ] {
            let polling = Polling {
                waited: Duration::from_secs(waited_secs),
                ..Polling::default()
            };
            assert_eq!(polling.next_pause(), Duration::from_millis(pause_millis));
        }
    }
}
