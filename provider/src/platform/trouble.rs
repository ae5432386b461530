//! What can be wrong with a job itself, whatever its runs do. No I/O.
//!
//! A job's note stores those that an apply has ended, so their form must stay readable.

use std::time::Duration;

use jiff::{Timestamp, fmt::serde::timestamp::second};
use serde::{Deserialize, Serialize};

use super::job_key::Life;

/// Many an apply is halfway for less than this. Those would crowd the real troubles out of the note.
pub const BRIEF: Duration = Duration::from_mins(1);

/// A state of a job that is a problem once it has lasted long enough.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trouble {
    /// It has been paused since then.
    Paused(#[serde(with = "second::required")] Timestamp),
    /// An apply has been halfway since then.
    Unfinished(#[serde(with = "second::required")] Timestamp),
    /// It has a key with this life.
    Expiring(Life),
}

/// A trouble that an apply has ended. No run shows it, so a monitor could not tell of it otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    #[serde(flatten)]
    pub trouble: Trouble,
    #[serde(with = "second::required")]
    pub at: Timestamp,
}
