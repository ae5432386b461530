//! Waiting that can be cancelled, bounded and sped up.

use std::{future, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::GoDuration;

/// Why a wait ended early.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    #[error("interrupted")]
    Cancelled,
    #[error("timed out after {}", GoDuration(*.0))]
    TimedOut(Duration),
}

/// Every pause goes through a clock. It follows tokio's time, which tests can pause.
#[derive(Clone)]
pub struct Clock {
    cancel: CancellationToken,
    /// When it falls, and how long that was from the start.
    deadline: Option<(Instant, Duration)>,
    /// Divides pauses, but not deadlines, for tests that drive a separate process.
    speed: u32,
}

impl Clock {
    pub(super) fn new(speed: u32) -> Self {
        Self {
            cancel: CancellationToken::new(),
            deadline: None,
            speed: speed.max(1),
        }
    }

    pub fn cancelled_by(&self, cancel: &CancellationToken) -> Self {
        Self {
            cancel: cancel.clone(),
            ..self.clone()
        }
    }

    /// The same clock, with its deadline `limit` from now.
    pub fn within(&self, limit: Duration) -> Self {
        Self {
            deadline: Instant::now().checked_add(limit).map(|at| (at, limit)),
            ..self.clone()
        }
    }

    /// A clock for cleaning up, which runs for `limit` even if this one has halted.
    pub fn for_cleanup(&self, limit: Duration) -> Self {
        Self::new(self.speed).within(limit)
    }

    pub fn check(&self) -> Result<(), Halt> {
        match self.deadline {
            _ if self.cancel.is_cancelled() => Err(Halt::Cancelled),
            Some((at, limit)) if Instant::now() >= at => Err(Halt::TimedOut(limit)),
            _ => Ok(()),
        }
    }

    pub(super) async fn halted(&self) -> Halt {
        let timed_out = async {
            let Some((at, limit)) = self.deadline else {
                return future::pending().await;
            };
            sleep_until(at).await;
            Halt::TimedOut(limit)
        };
        (self.cancel.run_until_cancelled(timed_out).await).unwrap_or(Halt::Cancelled)
    }

    /// Waits for `work`, unless the clock halts first.
    pub async fn race<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            halt = self.halted() => Err(halt),
            done = work => Ok(done),
        }
    }

    /// How long a pause really lasts on this clock.
    pub fn scaled(&self, pause: Duration) -> Duration {
        pause / self.speed
    }

    pub async fn sleep(&self, pause: Duration) -> Result<(), Halt> {
        self.race(sleep(self.scaled(pause))).await
    }
}
