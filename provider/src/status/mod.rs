//! Whether jobs run as their schedules say. The command `status` and its data source both come through [`check`].
//!
//! A run does not say what started it. So `gather` reads a job's `timetable`s and enough of its `past`,
//! `matching` gives runs to firings, and `judge` finds the problems.

mod changes;
mod gather;
mod judge;
mod matching;
mod messages;
mod past;
mod strip;
pub mod terraform;
#[cfg(test)]
mod tests;
mod timetable;
pub mod words;

use std::time::Duration;

use jiff::Timestamp;
use scaleway::{Id, runs::Run};
use uuid::Uuid;

pub use self::{
    changes::Changes,
    gather::{Job, check, follow, overview},
    messages::NoJob,
    strip::{Mark, SLICES, Usage},
    timetable::Timetable,
};

/// The defaults of the command and of the data source.
pub const DEFAULT_SINCE: &str = "24h";
pub const DEFAULT_GRACE: &str = "10m";

/// How jobs are judged.
#[derive(Clone, Copy)]
pub struct Criteria {
    /// How far back the strip and the usage go, and the failures of runs that no schedule started.
    pub since: Duration,
    /// How long after its time a firing may still get its run.
    pub grace: Duration,
    /// How long a job may be paused. With none, for ever.
    pub max_pause: Option<Duration>,
}

/// How one job is doing.
pub struct JobStatus {
    pub id: Id,
    pub name: String,
    /// When it was looked at, by the server's clock.
    pub at: Timestamp,
    pub timetables: Vec<Timetable>,
    pub paused_since: Option<Timestamp>,
    pub problems: Vec<Problem>,
    /// For each schedule, its latest overlap within [`Criteria::since`] that is over. It is no problem any more.
    pub past_overlaps: Vec<Problem>,
    /// Its runs over [`Criteria::since`], oldest first.
    pub strip: [Mark; SLICES],
    pub usage: Usage,
}

impl JobStatus {
    /// The full id of the problem's run.
    pub fn run_id(&self, problem: &Problem) -> Option<Id> {
        let region = self.id.region.clone();
        problem.run.map(|uuid| Id { region, uuid })
    }
}

/// A job's schedules and its last run.
pub struct Overview {
    pub id: Id,
    pub name: String,
    pub at: Timestamp,
    pub timetables: Vec<Timetable>,
    pub paused_since: Option<Timestamp>,
    pub last_run: Option<Run>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Failed,
    Missed,
    Overlap,
    Stuck,
    /// The job has been paused for too long.
    Paused,
    /// An apply stopped halfway, and has left the job's schedule off.
    Unfinished,
    /// The times of a schedule cannot be worked out, so a missed firing would go unnoticed.
    Unchecked,
    /// The key of the job's identity expires soon, or has expired.
    Expiring,
    /// A pipeline's last runs were all cancelled.
    Skipped,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Missed => "missed",
            Self::Overlap => "overlap",
            Self::Stuck => "stuck",
            Self::Paused => "paused",
            Self::Unfinished => "unfinished",
            Self::Unchecked => "unchecked",
            Self::Expiring => "expiring",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub kind: Kind,
    /// The name of the trigger. `None` for the job's own schedule, and for a run that no schedule started.
    pub trigger: Option<String>,
    /// `None` unless the problem is one of a run. Of two that overlap, the older.
    pub run: Option<Uuid>,
    /// When that run was made, the firing was due, the key expires, or the job came to be so.
    pub at: Timestamp,
    /// The key of the batch's task that has failed.
    pub task: Option<String>,
    /// Why the run has failed, in a few words.
    pub ending: Option<String>,
    /// Whether the run's program has begun, so that it may have a log.
    pub has_begun: bool,
    /// For a failure that is no schedule's, the work that it is of.
    piece: Option<past::Piece>,
}

impl Problem {
    /// One that is no run's.
    fn without_run(kind: Kind, timetable: Option<&Timetable>, at: Timestamp) -> Self {
        Self {
            kind,
            trigger: timetable.and_then(|timetable| timetable.trigger.clone()),
            run: None,
            at,
            task: None,
            ending: None,
            has_begun: false,
            piece: None,
        }
    }

    /// Whether it is of the same run or firing. What else is known of that may have changed.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.kind, self.run, self.at) == (other.kind, other.run, other.at)
            && (self.run.is_some() || self.trigger == other.trigger)
    }

    /// Whether it is the same trouble with the same schedule or work, if of another run or firing.
    fn is_like(&self, other: &Self) -> bool {
        (self.kind, &self.trigger, &self.piece) == (other.kind, &other.trigger, &other.piece)
    }
}

/// Whether there are jobs, and none has a problem. No job at all is more likely a wrong project than health.
pub fn is_healthy(jobs: &[JobStatus]) -> bool {
    !jobs.is_empty() && jobs.iter().all(|job| job.problems.is_empty())
}

/// The earliest firing of any of the `timetables` after `now`.
pub fn next_firing(timetables: &[Timetable], now: Timestamp) -> Option<Timestamp> {
    timetables
        .iter()
        .filter_map(|timetable| timetable.next_after(now))
        .min()
}

/// `time - duration`, or else the earliest time that there is.
fn before(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_sub(duration).unwrap_or(Timestamp::MIN)
}

/// `time + duration`, or else the latest time that there is.
fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}
