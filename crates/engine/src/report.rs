//! What came of a task.

use uuid::Uuid;

use crate::Start;

/// A task as it stands. It is final once the engine is done.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Report {
    /// `None` if it is not over, or was never started.
    pub outcome: Option<Outcome>,
    /// The runs that it counts on, in the order of their ranks. A retry stands for the run that failed.
    pub elected: Vec<Elected>,
    /// All its runs that may still change, with the outdated ones that it waits for.
    pub pending: Vec<Uuid>,
    /// The runs of other work that keep an exclusive task waiting.
    pub blockers: Vec<Uuid>,
    /// Its own duplicates that may still be going, although they were to be stopped.
    pub unstopped: Vec<Uuid>,
    /// Whether a duplicate of its own was stopped before it began, by itself or by the process that it follows.
    pub has_stopped_duplicate: bool,
    /// Whether a start may have made runs that were never seen.
    pub has_unconfirmed_start: bool,
    /// Whether the quota has refused its last start, or a run of that.
    pub is_over_quota: bool,
    /// Set if its work began twice.
    pub double: Option<Double>,
    /// A run of other work that has been going beside its exclusive one.
    pub overlap: Option<Uuid>,
}

/// How a task has ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// The goal is reached.
    Done,
    /// An elected run has failed or vanished.
    Failed,
    /// Somebody has cancelled an elected run.
    Cancelled,
    /// This run has the task's key, and does other work.
    Clash(Uuid),
    /// Its start surely made no run.
    StartRefused,
    /// Its start was lost as often as it is sent, and no list shows a run.
    StartUnconfirmed,
    /// Its start was lost, and these runs show no marker, so any may be its own.
    StartAmbiguous(Vec<Uuid>),
    /// The answer to its start had fewer runs than were asked for.
    TooFewReplicas,
    /// It gave way to this run, and the stop came after its program had begun.
    GaveWayTooLate(Uuid),
    /// It gave way too often.
    NoTurn,
    /// It was not waited for to its end.
    GivenUp(GiveUp),
}

/// Why a task was not waited for to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GiveUp {
    /// The engine was interrupted.
    Interrupted,
    /// It has passed its limit.
    Overdue,
    /// Too many polls have failed.
    LostSight,
    /// Its runs were to be stopped, and that is refused.
    StopRefused,
}

/// Why an engine starts no more tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DrainReason {
    /// It was interrupted.
    Interrupted,
    /// Too many polls have failed.
    LostSight,
    /// A start failed as any other would.
    Denied,
    /// Somebody has cancelled a task.
    Cancelled,
    /// As many tasks have failed as may.
    TooManyFailures,
    /// The quota has turned every run away for too long.
    OverQuota,
    /// Lists show no markers, so no later process could find a run of shared work.
    MarkersHidden,
}

/// A run that a task counts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Elected {
    /// Its last attempt.
    pub run: Uuid,
    /// What made it.
    pub start: Start,
    /// How it stands.
    pub verdict: Verdict,
}

/// How the attempts of one replica stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// They may yet succeed.
    Pending,
    /// The last has succeeded.
    Succeeded,
    /// The last has ended otherwise.
    Failed,
    /// The last has answered 404 for so long that its outcome is unknown.
    Vanished,
}

/// Two runs of one work whose programs both began, neither being a try after the other's failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Double {
    /// The earlier first.
    pub runs: [Uuid; 2],
    /// Whether this engine has started either.
    pub is_own: bool,
}
