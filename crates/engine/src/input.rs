//! What happens to an engine.

use std::time::Duration;

use uuid::Uuid;

use crate::{Run, ServerTime};

/// One event. The first must be [`Input::Polled`], with the job's history as far as it matters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The answer to the latest poll.
    Polled(Poll),
    /// The latest poll has failed.
    PollFailed,
    /// The answer to the task's start.
    Started {
        /// Its number.
        task: usize,
        /// The runs that the answer shows, or why there are none.
        answer: Result<Vec<Run>, StartFailure>,
    },
    /// The answer to a stop.
    Stopped {
        /// The number of the task.
        task: usize,
        /// The run as it is now.
        run: Run,
    },
    /// A stop has failed.
    StopFailed {
        /// The number of the task.
        task: usize,
        /// The run, which may still be going.
        run: Uuid,
        /// Whether another try may succeed, as when the run was not yet queued.
        may_pass: bool,
    },
    /// The time that was asked for has come.
    Tick,
    /// Ctrl-C, or the time limit of the whole.
    Interrupted {
        /// False if the runs are to go on, whatever [`Wanted`](crate::Wanted) says.
        may_stop_runs: bool,
        /// How long the engine may still take.
        within: Duration,
    },
}

/// Why a start has no runs to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StartFailure {
    /// It may have taken effect.
    Lost,
    /// The quota has refused it.
    OverQuota,
    /// Something about this task was refused.
    Refused,
    /// It failed in a way in which the start of any task would.
    Denied,
    /// It was interrupted before it went out.
    NeverSent,
}

/// What a poll has found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poll {
    /// The runs that the job's list shows.
    pub listed: Vec<Sighting>,
    /// Those that were read by their ids.
    pub read: Vec<Sighting>,
    /// Those that answer 404.
    pub missing: Vec<Uuid>,
    /// When the job's newest listed run was made, whoever's it is.
    pub newest: Option<ServerTime>,
    /// What the list says of markers.
    pub markers: Markers,
    /// The server's time when the poll was sent.
    pub sent_at: Option<ServerTime>,
    /// How far the list lags, if another engine of this process has measured that.
    pub list_lag: Option<Duration>,
}

/// Whether lists show markers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Markers {
    /// No run that is known to have one has been listed.
    #[default]
    Unknown,
    /// One was listed without it.
    Hidden,
    /// One was listed with it.
    Shown,
}

/// A run, and what it is to the tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sighting {
    /// As it was seen.
    pub run: Run,
    /// It must be the same in each sighting of the run.
    pub role: Role,
}

/// What a run is to the task with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It does the task's work.
    Same(usize),
    /// It has the task's key and does other work, so the task can neither count it nor run beside it.
    Clashing(usize),
    /// It does an earlier version of the task, which has to end first.
    Outdated(usize),
    /// Nothing, but for being a run of the same job.
    Unrelated,
}
