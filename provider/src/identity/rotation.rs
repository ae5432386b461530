//! When a key is due to be replaced. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use scaleway::iam::ApiKey;
use serde::{Deserialize, Serialize};

use crate::platform::job_key::Life;

/// How old a key was at a refresh. The plan goes by this and not by the clock, so that the apply's own plan agrees
/// with it. This is part of private state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Age {
    seconds: u64,
    /// `None` if the key never expires.
    seconds_in_all: Option<u64>,
    /// Whether `status` would call it `expiring`.
    is_ending: bool,
}

/// `None` if the key never expires.
pub fn life_of(key: &ApiKey) -> Option<Life> {
    Life::new(
        key.created_at.unwrap_or(Timestamp::UNIX_EPOCH),
        key.expires_at?,
    )
}

impl Age {
    pub fn of(key: &ApiKey, now: Timestamp) -> Self {
        let made_at = key.created_at.unwrap_or(Timestamp::UNIX_EPOCH);
        let life = life_of(key);
        Self {
            seconds: made_at
                .duration_until(now)
                .as_secs()
                .try_into()
                .unwrap_or(0),
            seconds_in_all: life.map(|life| life.length().as_secs()),
            is_ending: life.is_some_and(|life| life.is_ending(now)),
        }
    }

    /// Whether the key was made to live for so long, give or take the time that making it may have taken.
    pub fn lives_for(self, lifetime: Duration) -> bool {
        self.seconds_in_all
            .is_some_and(|seconds| seconds.abs_diff(lifetime.as_secs()) < 600)
    }

    /// A key that is ending is always due, so that an apply answers `expiring`.
    pub fn is_due(self, rotate_after: Option<Duration>) -> bool {
        let half = self.seconds_in_all.map(|seconds| seconds / 2);
        let limit = rotate_after.map(|limit| limit.as_secs()).or(half);
        self.is_ending || limit.is_some_and(|limit| self.seconds >= limit)
    }
}
