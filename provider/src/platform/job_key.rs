//! The key of an identity, as a job has it. No I/O.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{Timestamp, fmt::serde::timestamp::second};
use serde::{Deserialize, Serialize};

pub const ACCESS_KEY: &str = "SCW_ACCESS_KEY";
pub const SECRET_KEY: &str = "SCW_SECRET_KEY";
pub const PROJECT: &str = "SCW_DEFAULT_PROJECT_ID";
pub const ORGANIZATION: &str = "SCW_DEFAULT_ORGANIZATION_ID";
pub const REGION: &str = "SCW_DEFAULT_REGION";
pub const S3_ACCESS_KEY: &str = "AWS_ACCESS_KEY_ID";
pub const S3_SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";
pub const S3_ENDPOINT: &str = "AWS_ENDPOINT_URL";
pub const S3_REGION: &str = "AWS_REGION";

/// How long before its expiry a key counts as expiring, unless that is more than a quarter of its life.
const NOTICE: Duration = Duration::from_hours(7 * 24);

/// What a job's note says of its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JobKey {
    /// Whether the job also has the variables that S3 clients read.
    pub has_s3: bool,
    /// `None` if the key never expires.
    pub life: Option<Life>,
}

impl JobKey {
    /// The plain variables that come with it.
    pub fn variables(self) -> &'static [&'static str] {
        const ALL: [&str; 7] = [
            ACCESS_KEY,
            PROJECT,
            ORGANIZATION,
            REGION,
            S3_ACCESS_KEY,
            S3_ENDPOINT,
            S3_REGION,
        ];
        if self.has_s3 { &ALL } else { &ALL[..4] }
    }

    /// The variables that get the secret key by reference.
    pub fn secrets(self) -> &'static [&'static str] {
        match self.has_s3 {
            true => &[SECRET_KEY, S3_SECRET_KEY],
            false => &[SECRET_KEY],
        }
    }
}

/// When a key was made, and when it expires. As text it is `<from>/<until>`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Life {
    #[serde(with = "second::required")]
    from: Timestamp,
    #[serde(with = "second::required")]
    until: Timestamp,
}

impl Life {
    /// In whole seconds, as a note has room for.
    pub fn new(from: Timestamp, until: Timestamp) -> Option<Self> {
        Self::from_seconds([from.as_second(), until.as_second()])
    }

    pub(super) fn from_seconds([from, until]: [i64; 2]) -> Option<Self> {
        Some(Self {
            from: Timestamp::from_second(from).ok()?,
            until: Timestamp::from_second(until).ok()?,
        })
    }

    pub(super) fn seconds(self) -> [i64; 2] {
        [self.from.as_second(), self.until.as_second()]
    }

    pub fn expires_at(self) -> Timestamp {
        self.until
    }

    pub fn length(self) -> Duration {
        Duration::try_from(self.from.duration_until(self.until)).unwrap_or_default()
    }

    /// Whether the key expires soon after `now`, or has expired.
    pub fn is_ending(self, now: Timestamp) -> bool {
        let left = Duration::try_from(now.duration_until(self.until)).unwrap_or_default();
        left <= NOTICE.min(self.length() / 4)
    }
}

impl fmt::Display for Life {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.from, self.until)
    }
}

impl FromStr for Life {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (from, until) = text.split_once('/').ok_or(())?;
        Self::new(from.parse().map_err(drop)?, until.parse().map_err(drop)?).ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_ending_for_seven_days_or_a_quarter_of_its_life() {
        for (life, from) in [
            (
                "2026-01-01T00:00:00Z/2026-04-01T00:00:00Z",
                "2026-03-25T00:00:00Z",
            ),
            (
                "2026-01-01T00:00:00Z/2026-01-09T00:00:00Z",
                "2026-01-07T00:00:00Z",
            ),
        ] {
            let (life, from): (Life, Timestamp) = (life.parse().unwrap(), from.parse().unwrap());
            assert!(!life.is_ending(from - Duration::from_secs(1)));
            assert!(life.is_ending(from));
            assert!(life.is_ending(Timestamp::MAX));
            assert_eq!(life.to_string().parse(), Ok(life));
        }
    }
}
