//! Waiting that can be cancelled, bounded and sped up.

use std::{future, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::GoDuration;

/// Why a wait ended early.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    /// The clock's token was cancelled, as by Ctrl-C.
    #[error("interrupted")]
    Cancelled,
    /// The clock's deadline, which was set this far off, has passed.
    #[error("timed out after {}", GoDuration(*.0))]
    TimedOut(Duration),
}

/// Every pause goes through a clock. It follows tokio's time, which tests can pause.
#[derive(Clone)]
pub struct Clock {
    cancel: CancellationToken,
    deadline: Option<Deadline>,
    /// Divides pauses, but not deadlines, for tests that drive a separate process.
    speed: u32,
}

#[derive(Clone, Copy)]
struct Deadline {
    at: Instant,
    /// How far off it was when it was set.
    limit: Duration,
}

impl Clock {
    pub(crate) fn new(speed: u32) -> Self {
        Self {
            cancel: CancellationToken::new(),
            deadline: None,
            speed: speed.max(1),
        }
    }

    /// The same clock, halted by `cancel` instead of its former token.
    pub fn cancelled_by(&self, cancel: &CancellationToken) -> Self {
        Self {
            cancel: cancel.clone(),
            ..self.clone()
        }
    }

    /// The same clock, with its deadline `limit` from now, even if the former one was sooner.
    pub fn within(&self, limit: Duration) -> Self {
        Self {
            deadline: Instant::now()
                .checked_add(limit)
                .map(|at| Deadline { at, limit }),
            ..self.clone()
        }
    }

    /// A clock for cleaning up, which runs for `limit` even if this one has halted.
    pub fn for_cleanup(&self, limit: Duration) -> Self {
        self.unhalted().within(limit)
    }

    /// A clock that never halts, for requests that their caller ends by dropping them.
    pub fn unhalted(&self) -> Self {
        Self::new(self.speed)
    }

    /// Looks at the clock without waiting.
    ///
    /// # Errors
    /// If it has halted.
    pub fn check(&self) -> Result<(), Halt> {
        if self.cancel.is_cancelled() {
            return Err(Halt::Cancelled);
        }
        match self.deadline {
            Some(Deadline { at, limit }) if Instant::now() >= at => Err(Halt::TimedOut(limit)),
            _ => Ok(()),
        }
    }

    /// Waits until the clock halts, which may be never.
    pub async fn halted(&self) -> Halt {
        let timed_out = async {
            let Some(Deadline { at, limit }) = self.deadline else {
                return future::pending().await;
            };
            sleep_until(at).await;
            Halt::TimedOut(limit)
        };
        let halt = self.cancel.run_until_cancelled(timed_out).await;
        halt.unwrap_or(Halt::Cancelled)
    }

    /// Waits for `work`.
    ///
    /// # Errors
    /// If the clock halts first, or has already. `work` is then dropped.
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

    /// How long a time that has really passed counts for on this clock.
    pub fn unscaled(&self, passed: Duration) -> Duration {
        passed.saturating_mul(self.speed)
    }

    /// Pauses for the [scaled](Self::scaled) time.
    ///
    /// # Errors
    /// If the clock halts first, or has already.
    pub async fn sleep(&self, pause: Duration) -> Result<(), Halt> {
        self.race(sleep(self.scaled(pause))).await
    }
}
