//! The server's clock, as the `Date` header of its answers shows it.

use http::{HeaderMap, header::DATE};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

/// The latest `Date`, with the moment at which it came.
#[derive(Default)]
pub struct ServerTime(Mutex<Option<(Timestamp, Instant)>>);

impl ServerTime {
    fn latest(&self) -> MutexGuard<'_, Option<(Timestamp, Instant)>> {
        self.0.lock()
    }

    /// Takes in an answer's headers. A `Date` that is missing or malformed changes nothing.
    pub fn learn(&self, headers: &HeaderMap) {
        if let Some(text) = headers.get(DATE)
            && let Ok(date) = DateTimeParser::new().parse_timestamp(text.as_bytes())
        {
            *self.latest() = Some((date, Instant::now()));
        }
    }

    pub fn now(&self) -> Option<Timestamp> {
        let (date, came_at) = (*self.latest())?;
        date.checked_add(came_at.elapsed()).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_runs_on_from_the_last_date_that_could_be_read() {
        let time = ServerTime::default();
        assert_eq!(time.now(), None);
        for text in ["Sat, 31 Jan 2026 08:00:00 GMT", "soon"] {
            time.learn(&HeaderMap::from_iter([(DATE, text.parse().unwrap())]));
            tokio::time::sleep(Duration::from_secs(30)).await;
        }
        assert_eq!(time.now(), "2026-01-31T08:01:00Z".parse().ok());
    }
}
